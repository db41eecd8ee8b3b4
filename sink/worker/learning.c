#include "worker/learning.h"

#include "link/question.h"
#include "store/baselines.h"

#define SAVES_PER_TICK 4
#define LOAD_INTERVAL (5 * SECOND)
#define STORE_PATIENCE (2 * SECOND)
#define GROUPS_SHOWN 32
#define SANDBOXES_SHOWN 3

/* Learning waits for this, or else it would overwrite what is stored. */
static void load(struct worker *worker)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    struct store *store = worker->pipeline.store;
    struct error error;
    worker->learning.next_load = clock_steady() + LOAD_INTERVAL;
    if (!store_was_reached(store) || worker->counters->store_failing)
        return;
    worker->learning.is_loaded = database_open_reader(store_path(store), &db, &error) == 0 &&
                                 baselines_load(db, &worker->learning.baselines, &error) == 0;
    if (!worker->learning.is_loaded)
        log_warning("cannot load the baselines: %s", error.text);
}

void learning_configure(struct worker *worker)
{
    struct judges *judges = &worker->pipeline.detector.judges;
    bool is_wanted = !worker_config(worker)->no_baselines;
    if (is_wanted && !worker->learning.is_loaded && clock_steady() >= worker->learning.next_load)
        load(worker);
    judges->baselines = is_wanted && worker->learning.is_loaded ? &worker->learning.baselines : NULL;
    judges->why_no_baselines = is_wanted ? "the baselines could not be loaded" : "no_baselines is set";
}

static bool submit(struct worker *worker, struct job *job)
{
    job->rank = RANK_WARNING;
    return store_submit(worker->pipeline.store, LANE_VITAL, job, NULL) >= 0;
}

static bool save_removals(struct worker *worker)
{
    json_t *removed = worker->learning.baselines.removed;
    struct job job = {0};
    for (size_t i = 0; i < json_array_size(removed); i++)
        job_add(&job, REMOVE_BASELINE, CELLS(cell_text(json_str(json_array_get(removed, i)))));
    if (json_array_size(removed) && !submit(worker, &job))
        return false;
    json_array_clear(removed);
    return true;
}

static void save_one(struct worker *worker, struct baseline *baseline)
{
    struct job job = {0};
    baselines_add_row(&job, baseline);
    baseline->is_unsaved = !submit(worker, &job);
}

/* They take turns, so that a busy one does not keep the others waiting. */
static void save(struct worker *worker, unsigned most)
{
    const struct map *all = &worker->learning.baselines.by_name;
    if (!save_removals(worker))
        return;
    for (uint32_t looked = 0; most && looked <= all->count; looked++) {
        struct baseline *baseline = map_next(all, &worker->learning.cursor);
        if (!baseline) {
            worker->learning.cursor = 0;
        } else if (baseline->is_unsaved) {
            save_one(worker, baseline);
            most--;
        }
    }
}

void learning_tick(struct worker *worker)
{
    const struct baseline *baseline;
    int64_t judging = 0, learning = 0;
    learning_configure(worker);
    if (!worker->counters->store_failing)
        save(worker, SAVES_PER_TICK);
    if (worker->pipeline.detector.judges.baselines)
        MAP_FOREACH (baseline, &worker->learning.baselines.by_name)
            ++*(baseline_is_judging(baseline) ? &judging : &learning);
    counter_set(&worker->counters->baselines_judging, judging);
    counter_set(&worker->counters->baselines_learning, learning);
}

static json_t *accept_behaviour(struct worker *worker, struct baseline *baseline, const json_t *request)
{
    int kind = str_index(json_str_at(request, "kind"), anomaly_kind_names, ANOMALY_KIND_COUNT);
    if (kind < PROFILE_KIND_COUNT)
        return failure_new(FAILURE_INVALID, "that is no kind of behaviour that a baseline counts");
    struct habit habit = habit_of((enum anomaly_kind)kind, json_str_at(request, "behaviour"));
    if (baseline_accept(baseline, &habit) < 0)
        return failure_new(FAILURE_TOO_LARGE, "the baseline has reached its limit of %d behaviours",
                           TALLY_LIMIT);
    if (save_removals(worker))
        save_one(worker, baseline);
    return json_pack("{so}", "done",
                     json_sprintf("%s%s%s is now normal for %s", anomaly_kind_names[kind],
                                  habit.name[0] ? " " : "", habit.name, baseline->name));
}

static json_t *correct(struct worker *worker, const json_t *request)
{
    struct str ask = json_str_at(request, "ask"), name = json_str_at(request, "name");
    struct baselines *baselines = worker->pipeline.detector.judges.baselines;

    if (!baselines)
        return failure_new(FAILURE_CONFLICT, "%s", worker->pipeline.detector.judges.why_no_baselines);
    struct baseline *baseline = baselines_find(baselines, name);
    if (!baseline)
        return failure_new(FAILURE_INVALID, "the daemon has no baseline '%.*s'", STR_ARG(name));
    if (str_is(ask, "accept"))
        return accept_behaviour(worker, baseline, request);
    baselines_remove(baselines, baseline);
    save_removals(worker);
    return json_pack("{so}", "done",
                     json_sprintf("%.*s is forgotten, and will be learned afresh", STR_ARG(name)));
}

static bool answer_once_stored(struct barrier *barrier)
{
    struct worker *worker = barrier->worker;
    if (store_committed_sequence(worker->pipeline.store) < worker->learning.correction &&
        clock_steady() - barrier->began < STORE_PATIENCE)
        return false;
    barrier_answer(barrier, STEAL(barrier->stored));
    return true;
}

bool learning_take_question(struct barrier *barrier)
{
    struct worker *worker = barrier->worker;
    struct str ask = json_str_at(barrier->request, "ask");
    if (!barrier->client || !(str_is(ask, "accept") || str_is(ask, "reset")))
        return false;
    barrier->stored = correct(worker, barrier->request);
    worker->learning.correction = store_last_sequence(worker->pipeline.store);
    barrier_start(barrier, answer_once_stored);
    return true;
}

json_t *learning_describe(struct worker *worker)
{
    CLEANUP(map_done) struct map by_judge = {0};
    json_t *groups = json_array();
    const struct worker_sandbox *sandbox;
    MAP_FOREACH (sandbox, &worker->sandboxes) {
        json_t *judge = sandbox->piped.tracked.judge;
        uint64_t key =
            hash_join(hash_text(json_str_at(judge, "profile")), hash_text(json_str_at(judge, "note")));
        json_t *group = map_get(&by_judge, key);
        if (!group && judge && json_array_size(groups) < GROUPS_SHOWN) {
            group = json_pack("{so,sO,si,s[]}", "profile",
                              json_text(str_head(json_str_at(judge, "profile"), BASELINE_NAME_LIMIT)), "note",
                              json_at(judge, "note"), "sandboxes", 0, "ids");
            if (json_array_append_new(groups, group) < 0 || map_put(&by_judge, key, group) < 0)
                break;
        }
        json_integer_set(json_at(group, "sandboxes"), json_int_at(group, "sandboxes") + 1);
        if (group && json_array_size(json_at(group, "ids")) < SANDBOXES_SHOWN)
            json_array_append_new(json_at(group, "ids"),
                                  json_text(str_head(str_of(sandbox->piped.tracked.id), 64)));
    }
    return groups;
}

void learning_done(struct worker *worker)
{
    if (worker->pipeline.store)
        save(worker, BASELINE_LIMIT);
    baselines_done(&worker->learning.baselines);
}
