/* How many of an image's sandboxes, in one namespace, have shown each behaviour. docs/anomalies.md gives the
 * arithmetic. */
#pragma once

#include "base/map.h"
#include "track/event.h"

#define BASELINE_LIMIT 512
#define BASELINE_NAME_LIMIT 320
/* With names so long, a baseline is under 256 kB both in memory and in the store. */
#define TALLY_LIMIT 1024
#define BEHAVIOUR_NAME_LIMIT 63

#define SANDBOXES_TO_JUDGE 20
#define CALLS_TO_JUDGE 200
#define SANDBOXES_TO_JUDGE_BY_CALLS 5

/* Of sandboxes: those from which something was learned, and those in which it was flagged. */
struct counts {
    uint32_t learned, flagged;
};

/* A kind, and a name of printable ASCII. */
struct habit {
    enum anomaly_kind kind;
    char name[BEHAVIOUR_NAME_LIMIT + 1];
};

struct tally {
    struct habit habit;
    struct counts counts;
    bool is_accepted;
};

struct baseline {
    char name[BASELINE_NAME_LIMIT + 1]; /* REPOSITORY, or REPOSITORY@NAMESPACE */
    uint64_t serial;                    /* tells it from a forerunner of that name */
    int64_t used;
    bool is_unsaved;
    uint32_t sandboxes, flagged_sandboxes;
    int64_t calls;
    struct counts novelties[2]; /* those that brought a new program; a new destination */
    struct map tallies;
};

struct baselines {
    struct map by_name;
    uint64_t last_serial;
    json_t *removed; /* names that the store may still have, or NULL */
};

struct habit habit_of(enum anomaly_kind kind, struct str name);
uint64_t habit_key(const struct habit *habit);
/* NULL for a kind that is judged however much the image's jobs vary. */
struct counts *baseline_novelties(struct baseline *baseline, enum anomaly_kind kind);

bool baseline_is_judging(const struct baseline *baseline);
bool baseline_finds_rare(struct baseline *baseline, const struct habit *habit);
/* How many sandboxes have shown it. */
uint32_t baseline_count(const struct baseline *baseline, const struct habit *habit);
int64_t baseline_score(const struct baseline *baseline, const struct habit *habit);

/* `change` is 1, or -1 to take it back. */
void counts_change(struct counts *counts, bool was_flagged, int change);
void baseline_count_habit(struct baseline *baseline, const struct habit *habit, bool was_flagged, int change);
/* Now and then, this halves every count. */
void baseline_count_sandbox(struct baseline *baseline, int change);
int baseline_accept(struct baseline *baseline, const struct habit *habit);

json_t *baseline_to_json(struct baseline *baseline);
void baseline_read_json(struct baseline *baseline, const json_t *json);

struct baseline *baselines_find(const struct baselines *baselines, struct str name);
/* Finds or makes it. At the limit, the namespace with the most loses the one that it has not used for
 * longest. */
struct baseline *baselines_open(struct baselines *baselines, struct str name, int64_t now);
void baselines_remove(struct baselines *baselines, struct baseline *baseline);
void baselines_done(struct baselines *baselines);
