#include "baseline/baseline.h"

/* One sandbox alone makes nothing normal. */
#define LEAST_NORMAL 2
#define HALVING_POINT 1000

/* The score of what no sandbox has done, in a large baseline. */
static const int64_t weights[ANOMALY_KIND_COUNT] = {
    [ANOMALY_RARE_PROGRAM] = 40,        [ANOMALY_RARE_DESTINATION] = 50,  [ANOMALY_UNUSUAL_TOOL] = 80,
    [ANOMALY_HIDDEN_PROGRAM] = 90,      [ANOMALY_MISPLACED_PROGRAM] = 70, [ANOMALY_DETACHED_PROGRAM] = 80,
    [ANOMALY_DISGUISED_PROGRAM] = 90,   [ANOMALY_DECODED_PROGRAM] = 80,   [ANOMALY_OPEN_LISTENER] = 60,
    [ANOMALY_RAW_SOCKET] = 70,          [ANOMALY_NEW_ROOT] = 70,          [ANOMALY_SYSTEM_WRITE] = 70,
    [ANOMALY_HIDDEN_WRITE] = 60,        [ANOMALY_MANY_PROCESSES] = 50,    [ANOMALY_MANY_PORTS] = 60,
    [ANOMALY_MANY_FILES_REPLACED] = 90,
};

struct habit habit_of(enum anomaly_kind kind, struct str name)
{
    struct habit habit = {.kind = kind};
    for (size_t i = 0; i < MIN(name.len, BEHAVIOUR_NAME_LIMIT); i++) {
        bool is_plain = name.ptr[i] >= ' ' && name.ptr[i] <= '~' && !strchr("\"\\", name.ptr[i]);
        habit.name[i] = (char)(is_plain ? name.ptr[i] : '?');
    }
    return habit;
}

uint64_t habit_key(const struct habit *habit)
{
    return hash_join(habit->kind, hash_text(str_of(habit->name)));
}

struct counts *baseline_novelties(struct baseline *baseline, enum anomaly_kind kind)
{
    return kind <= ANOMALY_RARE_DESTINATION ? &baseline->novelties[kind - ANOMALY_RARE_PROGRAM] : NULL;
}

bool baseline_is_judging(const struct baseline *baseline)
{
    return baseline->sandboxes >= SANDBOXES_TO_JUDGE ||
           (baseline->sandboxes >= SANDBOXES_TO_JUDGE_BY_CALLS && baseline->calls >= CALLS_TO_JUDGE);
}

static uint32_t many(const struct baseline *baseline)
{
    return MAX(10, baseline->sandboxes / 50);
}

static bool is_common(const struct baseline *baseline, const struct tally *tally)
{
    return tally->counts.learned >= LEAST_NORMAL ||
           tally->counts.learned + tally->counts.flagged >= many(baseline);
}

/* Whether the next sandbox would surprise us by bringing a new name. The first always brings some. */
static bool is_steady(const struct baseline *baseline, const struct counts *novelties)
{
    return novelties->learned <= 2 + baseline->sandboxes / 100 && novelties->flagged < many(baseline);
}

bool baseline_finds_rare(struct baseline *baseline, const struct habit *habit)
{
    const struct tally *tally = map_get(&baseline->tallies, habit_key(habit));
    const struct counts *novelties = baseline_novelties(baseline, habit->kind);
    if (!baseline_is_judging(baseline) || (novelties && !is_steady(baseline, novelties)))
        return false;
    return !tally || !(tally->is_accepted || is_common(baseline, tally));
}

uint32_t baseline_count(const struct baseline *baseline, const struct habit *habit)
{
    const struct tally *tally = map_get(&baseline->tallies, habit_key(habit));
    return tally ? tally->counts.learned + tally->counts.flagged : 0;
}

int64_t baseline_score(const struct baseline *baseline, const struct habit *habit)
{
    int64_t all = baseline->sandboxes + 2, others = all - baseline_count(baseline, habit) - 1;
    return MAX(weights[habit->kind] * others / all, 1);
}

static void change_count(uint32_t *count, int change)
{
    *count = change < 0 && !*count ? 0 : *count + (uint32_t)change;
}

void counts_change(struct counts *counts, bool was_flagged, int change)
{
    change_count(was_flagged ? &counts->flagged : &counts->learned, change);
}

static bool discard_if_rarer(void *value, void *least)
{
    struct tally *tally = value;
    bool goes = !tally->is_accepted && tally->counts.learned + tally->counts.flagged < *(uint32_t *)least;
    if (goes)
        free(tally);
    return goes;
}

/* At the limit, the rarest make room. NULL if all have been accepted. */
static struct tally *tally_of(struct baseline *baseline, const struct habit *habit)
{
    bool is_new = !map_get(&baseline->tallies, habit_key(habit));
    for (uint32_t least = LEAST_NORMAL;
         is_new && baseline->tallies.count >= TALLY_LIMIT && least < 2 * HALVING_POINT; least *= 2)
        map_prune(&baseline->tallies, discard_if_rarer, &least);
    struct tally *tally = map_get_or_add(&baseline->tallies, habit_key(habit), sizeof *tally, TALLY_LIMIT);
    if (tally)
        tally->habit = *habit;
    baseline->is_unsaved = true;
    return tally;
}

void baseline_count_habit(struct baseline *baseline, const struct habit *habit, bool was_flagged, int change)
{
    struct tally *tally = tally_of(baseline, habit);
    if (tally)
        counts_change(&tally->counts, was_flagged, change);
    if (tally && discard_if_rarer(tally, &(uint32_t){1}))
        map_remove(&baseline->tallies, habit_key(habit));
}

static void halve(struct counts *counts)
{
    *counts = (struct counts){.learned = counts->learned / 2, .flagged = counts->flagged / 2};
}

void baseline_count_sandbox(struct baseline *baseline, int change)
{
    struct tally *tally;
    change_count(&baseline->sandboxes, change);
    baseline->is_unsaved = true;
    if (baseline->sandboxes < HALVING_POINT)
        return;
    baseline->sandboxes /= 2;
    baseline->flagged_sandboxes /= 2;
    baseline->calls /= 2;
    for (size_t i = 0; i < COUNT(baseline->novelties); i++)
        halve(&baseline->novelties[i]);
    MAP_FOREACH (tally, &baseline->tallies)
        halve(&tally->counts);
    map_prune(&baseline->tallies, discard_if_rarer, &(uint32_t){1});
}

int baseline_accept(struct baseline *baseline, const struct habit *habit)
{
    struct tally *tally = tally_of(baseline, habit);
    if (!tally)
        return -ENOSPC;
    tally->is_accepted = true;
    return 0;
}

static const char *standing_of(struct baseline *baseline, const struct tally *tally)
{
    const struct counts *novelties = baseline_novelties(baseline, tally->habit.kind);
    if (tally->is_accepted)
        return "accepted";
    if (is_common(baseline, tally))
        return "common";
    return novelties && !is_steady(baseline, novelties) ? "varies" : "rare";
}

static json_t *counts_to_json(struct counts counts)
{
    return json_pack("{sI,sI}", "learned", (json_int_t)counts.learned, "flagged", (json_int_t)counts.flagged);
}

static struct counts counts_in(const json_t *json)
{
    return (struct counts){.learned = (uint32_t)json_int_at(json, "learned"),
                           .flagged = (uint32_t)json_int_at(json, "flagged")};
}

json_t *baseline_to_json(struct baseline *baseline)
{
    json_t *rows = json_array();
    const struct tally *tally;
    MAP_FOREACH (tally, &baseline->tallies) {
        json_t *row = counts_to_json(tally->counts);
        json_object_update_new(row,
                               json_pack("{ss,ss,ss}", "kind", anomaly_kind_names[tally->habit.kind], "name",
                                         tally->habit.name, "standing", standing_of(baseline, tally)));
        json_array_append_new(rows, row);
    }
    return json_pack("{ss,sI,sI,sI,sI,so,so,so}", "state",
                     baseline_is_judging(baseline) ? "judging" : "learning", "sandboxes",
                     (json_int_t)baseline->sandboxes, "flagged", (json_int_t)baseline->flagged_sandboxes,
                     "calls", (json_int_t)baseline->calls, "used_ns", (json_int_t)baseline->used,
                     "new_programs", counts_to_json(baseline->novelties[0]), "new_destinations",
                     counts_to_json(baseline->novelties[1]), "behaviours", rows);
}

void baseline_read_json(struct baseline *baseline, const json_t *json)
{
    const json_t *row;
    size_t i;
    baseline->sandboxes = (uint32_t)json_int_at(json, "sandboxes");
    baseline->flagged_sandboxes = (uint32_t)json_int_at(json, "flagged");
    baseline->calls = json_int_at(json, "calls");
    baseline->used = json_int_at(json, "used_ns");
    baseline->novelties[0] = counts_in(json_at(json, "new_programs"));
    baseline->novelties[1] = counts_in(json_at(json, "new_destinations"));
    json_array_foreach (json_at(json, "behaviours"), i, row) {
        int kind = str_index(json_str_at(row, "kind"), anomaly_kind_names, ANOMALY_KIND_COUNT);
        if (kind < PROFILE_KIND_COUNT)
            continue;
        struct habit habit = habit_of((enum anomaly_kind)kind, json_str_at(row, "name"));
        struct tally *tally = tally_of(baseline, &habit);
        if (!tally)
            break;
        tally->counts = counts_in(row);
        tally->is_accepted = str_is(json_str_at(row, "standing"), "accepted");
    }
    baseline->is_unsaved = false;
}

struct baseline *baselines_find(const struct baselines *baselines, struct str name)
{
    return map_get(&baselines->by_name, hash_text(name));
}

static uint64_t namespace_of(const struct baseline *baseline)
{
    return hash_text(str_of(strchrnul(baseline->name, '@')));
}

static struct baseline *most_dispensable(const struct baselines *baselines)
{
    CLEANUP(map_done) struct map held = {0};
    struct baseline *baseline, *chosen = NULL;
    uintptr_t most = 0;
    MAP_FOREACH (baseline, &baselines->by_name)
        (void)map_put_number(&held, namespace_of(baseline),
                             map_get_number(&held, namespace_of(baseline)) + 1);
    MAP_FOREACH (baseline, &baselines->by_name) {
        uintptr_t count = map_get_number(&held, namespace_of(baseline));
        if (!chosen || count > most || (count == most && baseline->used < chosen->used)) {
            chosen = baseline;
            most = count;
        }
    }
    return chosen;
}

struct baseline *baselines_open(struct baselines *baselines, struct str name, int64_t now)
{
    struct baseline *baseline = baselines_find(baselines, name);
    if (!baseline && baselines->by_name.count >= BASELINE_LIMIT)
        baselines_remove(baselines, most_dispensable(baselines));
    if (!baseline &&
        (baseline = map_get_or_add(&baselines->by_name, hash_text(name), sizeof *baseline, SIZE_MAX))) {
        str_copy(baseline->name, sizeof baseline->name, name);
        baseline->serial = ++baselines->last_serial;
        baseline->is_unsaved = true;
    }
    if (baseline)
        baseline->used = now;
    return baseline;
}

void baselines_remove(struct baselines *baselines, struct baseline *baseline)
{
    if (!baselines->removed)
        baselines->removed = json_array();
    if (json_array_size(baselines->removed) < BASELINE_LIMIT)
        json_array_append_new(baselines->removed, json_text(str_of(baseline->name)));
    map_remove(&baselines->by_name, hash_text(str_of(baseline->name)));
    map_free_values(&baseline->tallies);
    free(baseline);
}

void baselines_done(struct baselines *baselines)
{
    struct baseline *baseline;
    MAP_FOREACH (baseline, &baselines->by_name)
        map_free_values(&baseline->tallies);
    map_free_values(&baselines->by_name);
    json_decref(STEAL(baselines->removed));
}
