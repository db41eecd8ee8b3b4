#include "baseline/learner.h"

#include <stdio.h>

#include "secrets/holdings.h"

#define LESSON_LIMIT 16
/* Names of one kind in one lesson. Any others count as one. */
#define NAME_LIMIT 16
#define VARIED_NAME_LIMIT 128
#define MATURE_AGE MINUTE

struct sighting {
    struct habit habit;
    bool was_flagged, is_taught, was_novel;
};

/* What the sandbox has shown one baseline. */
struct lesson {
    char name[BASELINE_NAME_LIMIT + 1];
    uint64_t serial;
    struct map sightings;
    uint8_t names[ANOMALY_KIND_COUNT];
    int64_t calls, calls_taught;
    bool is_taught, was_flagged, is_taught_as_flagged;
    bool has_brought[2]; /* as a baseline's novelties */
};

/* NULL if it has been reset or removed since. */
static struct baseline *baseline_of(const struct lesson *lesson, const struct baselines *baselines)
{
    struct baseline *baseline = baselines ? baselines_find(baselines, str_of(lesson->name)) : NULL;
    return baseline && baseline->serial == lesson->serial ? baseline : NULL;
}

static void teach_sighting(struct lesson *lesson, struct baseline *baseline, struct sighting *sighting,
                           int change)
{
    struct counts *novelties = baseline_novelties(baseline, sighting->habit.kind);
    if (sighting->is_taught == (change > 0))
        return;
    if (novelties && change > 0) {
        bool *has_brought = &lesson->has_brought[novelties - baseline->novelties];
        sighting->was_novel = !*has_brought && !baseline_count(baseline, &sighting->habit);
        *has_brought |= sighting->was_novel;
    }
    if (novelties && sighting->was_novel)
        counts_change(novelties, sighting->was_flagged, change);
    baseline_count_habit(baseline, &sighting->habit, sighting->was_flagged, change);
    sighting->is_taught = change > 0;
}

static void teach(struct lesson *lesson, struct baseline *baseline)
{
    struct sighting *sighting;
    if (!lesson->is_taught)
        baseline_count_sandbox(baseline, 1);
    baseline->flagged_sandboxes += lesson->was_flagged && !lesson->is_taught_as_flagged;
    baseline->calls += lesson->calls - lesson->calls_taught;
    baseline->is_unsaved = lesson->is_taught = true;
    lesson->is_taught_as_flagged = lesson->was_flagged;
    lesson->calls_taught = lesson->calls;
    MAP_FOREACH (sighting, &lesson->sightings)
        teach_sighting(lesson, baseline, sighting, 1);
}

static void take_back(struct lesson *lesson, struct baseline *baseline)
{
    struct sighting *sighting;
    if (!lesson->is_taught)
        return;
    baseline_count_sandbox(baseline, -1);
    baseline->flagged_sandboxes -= lesson->is_taught_as_flagged && baseline->flagged_sandboxes;
    baseline->calls = MAX(baseline->calls - lesson->calls_taught, 0);
    lesson->is_taught = false;
    MAP_FOREACH (sighting, &lesson->sightings)
        teach_sighting(lesson, baseline, sighting, -1);
}

/* One whose start we did not see may have taught already, or raised a warning. */
static void settle_lessons(struct learner *learner, const struct baselines *baselines)
{
    struct lesson *lesson;
    MAP_FOREACH (lesson, &learner->lessons) {
        struct baseline *baseline = baseline_of(lesson, baselines);
        if (baseline && learner->is_suspect)
            take_back(lesson, baseline);
        else if (baseline && learner->is_mature && learner->began)
            teach(lesson, baseline);
    }
}

static void set_judge(struct sandbox *sandbox, const char *profile, const char *note)
{
    if (str_is(json_str_at(sandbox->judge, "note"), note) &&
        str_equal(json_str_at(sandbox->judge, "profile"), str_of(profile)))
        return;
    json_decref(sandbox->judge);
    sandbox->judge =
        json_pack("{so,so}", "profile", json_text(str_of(profile)), "note", json_text(str_of(note)));
}

static void name_baseline(const struct event *event, char name[static BASELINE_NAME_LIMIT + 1])
{
    const struct container *container = event->process->container;
    struct str repository = sandbox_workload(event->sandbox, container)->repository,
               namespace = SANDBOX_FACT(event->sandbox, container, namespace);
    snprintf(name, BASELINE_NAME_LIMIT + 1, "%.*s%s%.*s", STR_ARG(str_head(repository, 255)),
             repository.len && namespace.len ? "@" : "", STR_ARG(repository.len ? namespace : STR("")));
}

/* Also tells the sandbox what judges it. NULL unless that is a baseline's to do. */
static struct lesson *choose_lesson(struct learner *learner, const struct judges *judges,
                                    const struct event *event, struct baseline **ret_baseline)
{
    char name[BASELINE_NAME_LIMIT + 1], note[BASELINE_NAME_LIMIT + 64];
    const struct profile *profile =
        profiles_select(judges->profiles, event->sandbox, event->process->container);
    name_baseline(event, name);
    if (profile || !judges->baselines || !name[0]) {
        const char *why = judges->baselines ? "it has no image" : judges->why_no_baselines;
        set_judge(event->sandbox, profile ? profile->name : NULL, profile ? "a profile" : why);
        return NULL;
    }
    struct baseline *baseline = *ret_baseline = baselines_open(judges->baselines, str_of(name), event->time);
    struct lesson *lesson =
        map_get_or_add(&learner->lessons, hash_text(str_of(name)), sizeof *lesson, LESSON_LIMIT);
    if (!baseline || !lesson) {
        set_judge(event->sandbox, NULL, "it has too many images");
        return NULL;
    }
    if (lesson->serial != baseline->serial) {
        map_free_values(&lesson->sightings);
        *lesson = (struct lesson){.serial = baseline->serial};
        memcpy(lesson->name, name, sizeof name);
    }
    snprintf(note, sizeof note, "the baseline %s was still learning", name);
    set_judge(event->sandbox, baseline_is_judging(baseline) ? name : NULL,
              baseline_is_judging(baseline) ? "a baseline" : note);
    return lesson;
}

static void report(const struct event *event, const struct baseline *baseline,
                   const struct sighting *sighting, struct str value, bool is_repeat)
{
    const struct habit *habit = &sighting->habit;
    char reason[96];
    JSON_AUTO json_t *behaviour = json_pack("{so,ss,ss}", "name", json_text(str_of(baseline->name)), "kind",
                                            anomaly_kind_names[habit->kind], "behaviour", habit->name);
    snprintf(reason, sizeof reason, "%" PRIu32 " of %" PRIu32 " sandboxes of this image did this",
             baseline_count(baseline, habit), baseline->sandboxes);
    sandbox_emit(event->sandbox, &(struct event){.type = EVT_ANOMALY,
                                                 .process = event->process,
                                                 .tid = event->tid,
                                                 .args = {habit->kind, baseline_score(baseline, habit),
                                                          is_repeat, (int64_t)habit_key(habit)},
                                                 .path = value,
                                                 .typed = str_of(reason),
                                                 .behaviour = behaviour});
}

/* A name is a part of the value, and may hold too little of a secret for that to be found in it. */
static struct habit habit_shown(const struct lesson *lesson, struct baseline *baseline,
                                const struct event *event, const struct behaviour *behaviour)
{
    CLEANUP(buf_done) struct buf room = {0};
    bool has_secret =
        !str_equal(holdings_hide(event->sandbox->holdings, behaviour->value, &room), behaviour->value);
    struct habit habit = habit_of(behaviour->kind, has_secret ? STR("(a secret)") : behaviour->name);
    unsigned limit = baseline_novelties(baseline, habit.kind) ? VARIED_NAME_LIMIT : NAME_LIMIT;
    return lesson->names[habit.kind] < limit || map_get(&lesson->sightings, habit_key(&habit))
               ? habit
               : habit_of(habit.kind, STR("(many others)"));
}

/* Returns true if it is new to this sandbox. */
static bool judge(struct lesson *lesson, struct baseline *baseline, const struct event *event,
                  const struct behaviour *behaviour, bool repeats)
{
    struct sighting seen = {.habit = habit_shown(lesson, baseline, event, behaviour)};
    struct sighting *sighting =
        map_get_or_add(&lesson->sightings, habit_key(&seen.habit), sizeof seen, SIZE_MAX);
    bool is_new = sighting && !sighting->habit.kind;
    seen.was_flagged = (is_new || repeats) && baseline_finds_rare(baseline, &seen.habit);
    if (is_new) {
        *sighting = seen;
        lesson->names[seen.habit.kind]++;
        lesson->was_flagged |= seen.was_flagged;
    }
    if (seen.was_flagged && (!sighting || sighting->was_flagged))
        report(event, baseline, &seen, behaviour->value, !is_new);
    return is_new;
}

static bool begins_call(struct learner *learner, const struct event *event)
{
    const struct call *call = event_call(event);
    if (!call || call->started <= learner->last_call || call_is_probe(call))
        return false;
    learner->last_call = call->started;
    learner->calls++;
    return true;
}

static bool comes_of_age(struct learner *learner, const struct event *event)
{
    bool was_mature = learner->is_mature;
    learner->is_mature |=
        event->type == EVT_SANDBOX_END || learner->calls > 1 || event->steady - learner->began > MATURE_AGE;
    return learner->is_mature && !was_mature;
}

static bool turns_to_other_workload(struct learner *learner, const struct event *event)
{
    struct workload *workload = event->process->container->workload;
    if (learner->has_met_process && workload == learner->workload)
        return false;
    workload_unref(learner->workload);
    learner->workload = workload_ref(workload);
    return learner->has_met_process = true;
}

/* Returns true if there is more to teach. */
static bool observe_process(struct learner *learner, const struct judges *judges, const struct event *event,
                            bool is_new_call, bool repeats)
{
    struct behaviours behaviours;
    struct baseline *baseline = NULL;
    bool has_news = turns_to_other_workload(learner, event) || is_new_call;
    behaviours.count = 0;
    if (judges->baselines && (has_news || learner->lessons.count))
        conduct_observe(&learner->conduct, event, &behaviours);
    struct lesson *lesson =
        has_news || behaviours.count ? choose_lesson(learner, judges, event, &baseline) : NULL;
    if (!lesson)
        return false;
    lesson->calls += is_new_call;
    for (size_t i = 0; i < behaviours.count; i++)
        has_news |= judge(lesson, baseline, event, &behaviours.items[i], repeats);
    return has_news;
}

/* A declared call begins with an event that has no process. */
static void count_call_in_every_lesson(struct learner *learner)
{
    struct lesson *lesson;
    MAP_FOREACH (lesson, &learner->lessons)
        lesson->calls++;
}

void learner_observe(struct learner *learner, const struct judges *judges, const struct event *event,
                     bool repeats)
{
    bool is_new_call = begins_call(learner, event), has_news = is_new_call;
    if (event->type == EVT_SANDBOX_START)
        learner->began = MAX(event->steady, 1);
    if (event->process)
        has_news = observe_process(learner, judges, event, is_new_call, repeats);
    else if (is_new_call)
        count_call_in_every_lesson(learner);
    has_news |= comes_of_age(learner, event);
    if (has_news || (learner->is_suspect && learner->began))
        settle_lessons(learner, judges->baselines);
    if (learner->is_suspect)
        learner->began = 0;
}

void learner_done(struct learner *learner)
{
    struct lesson *lesson;
    MAP_FOREACH (lesson, &learner->lessons)
        map_free_values(&lesson->sightings);
    map_free_values(&learner->lessons);
    conduct_done(&learner->conduct);
    workload_unref(learner->workload);
}
