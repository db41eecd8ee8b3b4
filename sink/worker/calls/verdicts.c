#include "worker/calls/verdicts.h"

#include "query/filter.h"
#include "secrets/taint.h"
#include "store/calls.h"
#include "track/declared.h"
#include "worker/calls/recent.h"
#include "worker/calls/screening.h"
#include "worker/clock.h"
#include "worker/sandboxes/facts.h"
#include "worker/sandboxes/witness.h"

enum stage { AWAITS_POINTS, AWAITS_SECRETS };

static bool is_of_sandbox(const struct barrier *barrier)
{
    return json_at(barrier->request, "sandbox") && !json_at(barrier->request, "call");
}

static struct worker_sandbox *sandbox_of(const struct barrier *barrier, const struct recent_call *recent)
{
    return map_get(&barrier->worker->sandboxes, (uint64_t)recent->token);
}

/* Appends the recent calls that the request names, newest first. */
static void find_calls(const struct barrier *barrier, struct buf *found)
{
    int64_t key = json_int_at(barrier->request, "key");
    struct str id = json_str_at(barrier->request, "call");
    if (id.len)
        FOR_EACH_NAMESAKE(recent, barrier->worker, id)
    if (!key || recent->call->key == key)
        BUF_PUSH(found, recent);
}

#define FOR_EACH_FOUND(recent, found)                                                                        \
    for (struct recent_call **each_ = BUF_ITEMS((found), struct recent_call *), *(recent);                   \
         each_ &&                                                                                            \
         each_ < BUF_ITEMS((found), struct recent_call *) + BUF_COUNT((found), struct recent_call *) &&      \
         ((recent) = *each_);                                                                                \
         each_++)

static bool names_sandbox(const struct barrier *barrier, const char *id, int64_t key)
{
    struct str name = json_str_at(barrier->request, "sandbox");
    return name.len &&
           (str_is(name, id) || (key && key == json_int_at(json_array_get(barrier->stored, 0), "sandbox")));
}

/* An id can be used again, and then means its newest sandbox; but one that only claims the id counts too. */
static bool has_live_namesake(const struct barrier *barrier)
{
    const struct worker_sandbox *sandbox;
    MAP_FOREACH (sandbox, &barrier->worker->sandboxes)
        if (sandbox->piped.tracked.verified && names_sandbox(barrier, sandbox->piped.tracked.id, 0))
            return true;
    return false;
}

/* A verdict in the making. */
struct gathering {
    const struct barrier *barrier;
    struct judged judged;
    struct map calls;     /* by sandbox and key, those that the store has no say on */
    struct map sandboxes; /* by key, those that have been looked at */
};

static void gathering_done(struct gathering *gathering)
{
    judged_done(&gathering->judged);
    map_done(&gathering->calls);
    map_done(&gathering->sandboxes);
}

static void add_call(struct gathering *gathering, int64_t sandbox_key, const struct call *call)
{
    verdict_add_call(&gathering->judged.verdict, call);
    (void)map_put_number(&gathering->calls, hash_join((uint64_t)sandbox_key, (uint64_t)call->key), 1);
}

static void add_obstacles(struct verdict *verdict, struct worker_sandbox *sandbox)
{
    const struct holdings *holdings = &sandbox->piped.holdings;
    bool is_ending = sandbox->is_killed || sandbox->acting & 1u << ACTION_KILL;
    const bool present[OBSTACLE_COUNT] = {
        [OBSTACLE_VALUES_UNREAD] = !holdings_are_surveyed(holdings),
        [OBSTACLE_VALUES_OWED] = holdings_are_owed(holdings),
        [OBSTACLE_TOO_MANY_VALUES] = holdings->has_overflowed,
        [OBSTACLE_COPIES_LOST] = sandbox->piped.tracked.milestones & MILESTONE_LOST_COPIES,
        [OBSTACLE_FIRST_PROCESS_TAINTED] = taint_charge_calls(&sandbox->piped.tracked),
        [OBSTACLE_SANDBOX_GONE] = is_ending || (!sandbox->reader && sandbox->at_end),
        [OBSTACLE_UNWATCHED] = !is_ending && !sandbox->reader && !sandbox->at_end,
    };
    for (enum obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++)
        if (present[obstacle])
            verdict_add_obstacle(verdict, obstacle);
}

/* `sandbox` is NULL if it has ended, and then `values` may be too. */
static void add_sandbox(struct gathering *gathering, int64_t key, struct worker_sandbox *sandbox,
                        struct values *values)
{
    struct verdict *verdict = &gathering->judged.verdict;
    if (map_get(&gathering->sandboxes, (uint64_t)key))
        return;
    /* An id can be used again. The end of its earlier sandbox says nothing of the newest call's. */
    bool is_past = !sandbox && gathering->sandboxes.count && !is_of_sandbox(gathering->barrier);
    (void)map_put_number(&gathering->sandboxes, (uint64_t)key, 1);
    if (is_past) {
        if (values && BUF_COUNT(&gathering->judged.holders, struct values *) < JUDGED_SANDBOX_LIMIT / 2)
            (void)judged_add_values(&gathering->judged, values);
        return;
    }
    values = sandbox ? sandbox->piped.holdings.values : values;
    if (sandbox)
        add_obstacles(verdict, sandbox);
    else
        verdict_add_obstacle(verdict, OBSTACLE_SANDBOX_GONE);
    if (!values || values->is_incomplete || judged_add_values(&gathering->judged, values) < 0)
        verdict_add_obstacle(verdict, OBSTACLE_VALUES_GONE);
}

static struct worker_sandbox *sandbox_with_key(const struct worker *worker, int64_t key)
{
    struct worker_sandbox *sandbox;
    MAP_FOREACH (sandbox, &worker->sandboxes)
        if (sandbox->piped.recorder.key == key)
            return sandbox;
    return NULL;
}

static void add_stored(struct gathering *gathering)
{
    const json_t *row;
    size_t i;
    json_array_foreach (gathering->barrier->stored, i, row) {
        int64_t key = json_int_at(row, "sandbox");
        if (map_get(&gathering->calls, hash_join((uint64_t)key, (uint64_t)json_int_at(row, "key"))))
            continue;
        verdict_add_record(&gathering->judged.verdict, json_at(row, "record"));
        struct worker_sandbox *sandbox = map_get(&gathering->sandboxes, (uint64_t)key)
                                             ? NULL
                                             : sandbox_with_key(gathering->barrier->worker, key);
        if (key)
            add_sandbox(gathering, key, sandbox, NULL);
        if (sandbox && !gathering->judged.token)
            gathering->judged.token = sandbox->token;
    }
}

/* Word of its start, or of an action's outcome, is on its way. */
static bool is_worth_awaiting(const struct barrier *barrier, const struct call *call)
{
    const struct config *config = worker_config(barrier->worker);
    int64_t waited = clock_steady() - barrier->began;
    return (call_awaits_pid(call) && waited < config->runsc_deadline) ||
           (call_awaits_outcome(call) && waited < config_answer_deadline(config) - SECOND);
}

/* A sandbox whose stream has closed is either ending, or has been lost from sight. */
static bool is_settling(const struct worker_sandbox *sandbox)
{
    return !sandbox->reader &&
           !(sandbox->piped.tracked.whole->gaps || sandbox->piped.tracked.whole->stopped_by);
}

/* Each returns false if it is too soon. */
static bool add_calls(struct gathering *gathering, const struct buf *found)
{
    FOR_EACH_FOUND(recent, found)
    if (is_worth_awaiting(gathering->barrier, recent->call))
        return false;
    FOR_EACH_FOUND(recent, found)
    {
        add_sandbox(gathering, recent->sandbox_key, sandbox_of(gathering->barrier, recent), recent->values);
        add_call(gathering, recent->sandbox_key, recent->call);
        if (!gathering->judged.call) {
            gathering->judged.call = call_ref(recent->call);
            gathering->judged.token = recent->token;
        }
    }
    add_stored(gathering);
    return true;
}

static bool add_whole_sandboxes(struct gathering *gathering)
{
    const struct barrier *barrier = gathering->barrier;
    bool past_is_over = has_live_namesake(barrier);
    struct worker_sandbox *sandbox;
    const struct call *call;
    MAP_FOREACH (sandbox, &barrier->worker->sandboxes) {
        if (!names_sandbox(barrier, sandbox->piped.tracked.id, sandbox->piped.recorder.key))
            continue;
        if (is_settling(sandbox) || is_worth_awaiting(barrier, sandbox->piped.tracked.whole))
            return false;
        add_sandbox(gathering, sandbox->piped.recorder.key, sandbox, NULL);
        add_call(gathering, sandbox->piped.recorder.key, sandbox->piped.tracked.whole);
        for (size_t i = 0; (call = sandbox_call_at(&sandbox->piped.tracked, i)); i++)
            if (!call_has_ended(call))
                verdict_add_kind(&gathering->judged.verdict, VERDICT_RUNNING);
    }
    if (past_is_over)
        return true;
    FOR_EACH_NAMESAKE(recent, barrier->worker, STR(""))
    if (recent->sandbox_id && names_sandbox(barrier, recent->sandbox_id, recent->sandbox_key)) {
        add_sandbox(gathering, recent->sandbox_key, NULL, NULL);
        add_call(gathering, recent->sandbox_key, recent->call);
    }
    add_stored(gathering);
    return true;
}

/* All that the call did has been judged, so it can end, and its sandbox's rotated files can be read again. */
static void prepare_sandbox(const struct barrier *barrier, struct worker_sandbox *sandbox, struct call *call)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    worker_sandbox_enter(sandbox);
    declared_expire(tracked, clock_steady());
    if (call && call->is_declared && !call_has_ended(call) &&
        json_is_true(json_at(barrier->request, "end"))) {
        pipeline_sandbox_begin(&sandbox->piped, worker_now(sandbox->worker));
        surveys_advance(sandbox);
        taint_charge_calls(tracked);
        declared_end(tracked, call);
    }
    facts_catch_up(sandbox);
    holdings_want_stale(&sandbox->piped.holdings);
    surveys_advance(sandbox);
    worker_sandbox_leave(sandbox);
}

static bool awaits_secrets(const struct barrier *barrier, const struct worker_sandbox *sandbox)
{
    const struct config *config = worker_config(barrier->worker);
    return sandbox && (surveys_are_under_way(sandbox) || facts_wait(sandbox)) &&
           clock_steady() - barrier->began < config_answer_deadline(config) - SECOND;
}

/* Returns false while their secrets are being read. */
static bool prepare(struct barrier *barrier, const struct buf *found)
{
    struct worker_sandbox *stored_in =
        found->len
            ? NULL
            : sandbox_with_key(barrier->worker, json_int_at(json_array_get(barrier->stored, 0), "sandbox"));
    bool is_ready = true;
    if (stored_in && barrier->stage == AWAITS_POINTS)
        prepare_sandbox(barrier, stored_in, NULL);
    FOR_EACH_FOUND(recent, found)
    {
        struct worker_sandbox *sandbox = sandbox_of(barrier, recent);
        if (sandbox && barrier->stage == AWAITS_POINTS &&
            (call_is_active(recent->call) || recent == *BUF_ITEMS(found, struct recent_call *)))
            prepare_sandbox(barrier, sandbox, recent->call);
        is_ready &= !awaits_secrets(barrier, sandbox);
    }
    barrier->stage = AWAITS_SECRETS;
    return is_ready && !awaits_secrets(barrier, stored_in);
}

static bool conclude(struct barrier *barrier)
{
    CLEANUP(gathering_done)
    struct gathering gathering = {.barrier = barrier,
                                  .judged.verdict.audit = worker_config(barrier->worker)->audit};
    CLEANUP(buf_done) struct buf found = {0};
    find_calls(barrier, &found);
    if (!prepare(barrier, &found) ||
        !(is_of_sandbox(barrier) ? add_whole_sandboxes(&gathering) : add_calls(&gathering, &found)))
        return false;
    if (found.failed)
        verdict_add_kind(&gathering.judged.verdict, VERDICT_INCOMPLETE);
    if (str_is(json_str_at(barrier->request, "ask"), "screen"))
        screening_start(barrier, &gathering.judged);
    else
        judged_answer(barrier, &gathering.judged, verdict_to_json(&gathering.judged.verdict));
    return true;
}

/* Its datagrams are judged by a barrier of their own, which is ahead of this one. */
static void await_whole_sandbox(struct barrier *barrier, struct worker_sandbox *sandbox)
{
    if (witness_can_be_read(sandbox)) {
        worker_sandbox_enter(sandbox);
        witness_catch_up(&sandbox->piped);
        witness_settle(sandbox);
        worker_sandbox_leave(sandbox);
    }
    barrier_await_sandbox(barrier, sandbox);
}

static void start(struct barrier *barrier)
{
    CLEANUP(buf_done) struct buf found = {0};
    struct worker_sandbox *sandbox;
    find_calls(barrier, &found);
    FOR_EACH_FOUND(recent, &found)
    {
        sandbox = call_is_active(recent->call) ? sandbox_of(barrier, recent) : NULL;
        if (sandbox && recent->call->is_declared)
            await_whole_sandbox(barrier, sandbox);
        else
            barrier_await_sandbox(barrier, sandbox);
    }
    if (is_of_sandbox(barrier))
        MAP_FOREACH (sandbox,
                     &barrier->worker->sandboxes) /* one that is not verified has no id until it is read */
            if (!sandbox->piped.tracked.id[0] ||
                names_sandbox(barrier, sandbox->piped.tracked.id, sandbox->piped.recorder.key))
                await_whole_sandbox(barrier, sandbox);
    barrier_start(barrier, conclude);
}

static int read_store(const struct barrier *barrier, json_t **ret, struct error *error)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    int64_t key;
    TRY(database_open_reader(store_path(barrier->worker->pipeline.store), &db, error));
    if (!is_of_sandbox(barrier))
        return calls_records_named(db, json_str_at(barrier->request, "call"), ret, error);
    TRY(sandbox_resolve_for_certain(db, str_or(json_str_at(barrier->request, "sandbox"), STR("")).ptr, &key,
                                    error));
    return calls_record_of_sandbox(db, key, ret, error);
}

static void read_off_loop(uv_work_t *work)
{
    struct barrier *barrier = work->data;
    struct error error;
    int r = read_store(barrier, &barrier->stored, &error);
    if (r < 0 && r != -ENOENT) /* it may hold a worse call of that name */
        barrier->stored = json_pack("[{s{ss}}]", "record", "verdict", verdict_names[VERDICT_INCOMPLETE]);
}

static void on_read(uv_work_t *work, int status)
{
    struct barrier *barrier = work->data;
    barrier->worker->lookups--;
    if (barrier->worker->state > WORKER_RUNNING)
        barrier_free(barrier);
    else
        start(barrier);
}

/* Whether the store can have nothing to add. */
static bool is_all_in_memory(const struct barrier *barrier)
{
    CLEANUP(buf_done) struct buf found = {0};
    find_calls(barrier, &found);
    FOR_EACH_FOUND(recent, &found)
    if (json_at(barrier->request, "key") || recent->call->has_unique_id)
        return true;
    return false;
}

void verdicts_begin(struct barrier *barrier)
{
    if (is_all_in_memory(barrier)) {
        start(barrier);
        return;
    }
    barrier->lookup.data = barrier;
    barrier->worker->lookups++;
    uv_queue_work(&barrier->worker->loop, &barrier->lookup, read_off_loop, on_read);
}
