/* Profiles: what a workload normally does. A departure from one is an anomaly. */
#pragma once

#include "config/config.h"
#include "track/sandbox.h"
#include "workload/selector.h"

#define PROFILE_LIMIT 1024
#define PROFILE_PATTERN_LIMIT 4096
/* New things reported for one sandbox, of each kind. */
#define ANOMALY_LIMIT 256
/* Stands for the parent of a container's first process. */
#define NO_PARENT "(start)"

/* The kinds up to this have a list of patterns; the rest have a ceiling. */
#define LAST_LISTED_KIND ANOMALY_LISTEN
extern const char *const profile_keys[PROFILE_KIND_COUNT];

struct profile {
    const char *name;
    const struct yaml *definition;
    struct selector selector;
    const struct yaml *lists[LAST_LISTED_KIND + 1]; /* NULL leaves that kind unchecked */
    int64_t max_processes, max_rate, runs;
    int64_t learned_until; /* `runs` counts the sandboxes that had started by then */
};

struct profiles {
    struct arena arena;
    struct profile *items;
    size_t count;
};

int profiles_load(struct profiles *profiles, const struct strings *paths, struct files *files,
                  struct error *error);
void profiles_done(struct profiles *profiles);
/* The one whose selector fits best, or NULL. */
const struct profile *profiles_select(const struct profiles *profiles, const struct sandbox *sandbox,
                                      const struct container *container);

/* One thing that an event shows its workload to do. Learning and checking share this view. */
struct observation {
    enum anomaly_kind kind;
    struct str subject, parent;
    const struct endpoint *end; /* these two are of a socket */
    struct str names;
    char room[PATH_MAX + 8];
};

bool observe(const struct event *event, struct observation *ret);
bool profile_expects(const struct profile *profile, const struct observation *seen);

/* Counts, by the second, the events that are always stored. */
struct pace {
    int64_t second, count;
};

int64_t pace_count(struct pace *pace, const struct event *event);

/* What has been reported for one sandbox. */
struct conformance {
    struct map reported;
    uint16_t reported_of_kind[PROFILE_KIND_COUNT];
    struct pace pace;
    bool repeats; /* as profiles_check was last told */
};

/* Emits an anomaly to the sandbox's handler if the event is a new departure; with `repeats`, if it is any. */
void profiles_check(const struct profiles *profiles, struct conformance *conformance,
                    const struct event *event, bool repeats);
void conformance_done(struct conformance *conformance);
