#include "worker/sandboxes/sandboxes.h"

#include <sys/mman.h>

#include "base/io.h"
#include "store/resume.h"
#include "track/listing.h"
#include "track/traffic.h"
#include "worker/alerts/offenders.h"
#include "worker/alerts/outcomes.h"
#include "worker/calls/recent.h"
#include "worker/calls/steps.h"
#include "worker/clock.h"
#include "worker/sandboxes/facts.h"
#include "worker/sandboxes/reader.h"
#include "worker/sandboxes/witness.h"

static struct worker_sandbox *add_sandbox(struct worker *worker, int64_t token)
{
    struct worker_sandbox *sandbox = calloc(1, sizeof *sandbox);
    CLEANUP(call_unrefp) struct call *whole = call_new(STR(""));
    if (!sandbox || !whole || map_put(&worker->sandboxes, (uint64_t)token, sandbox) < 0) {
        free(sandbox);
        return NULL;
    }
    pipeline_sandbox_init(&sandbox->piped, &worker->pipeline, token);
    sandbox->piped.tracked.whole = STEAL(whole);
    sandbox->worker = worker;
    sandbox->token = token;
    return sandbox;
}

static bool free_sandbox(void *value, void *context)
{
    struct worker_sandbox *sandbox = value;
    reader_stop(sandbox);
    witness_stop(sandbox);
    worker_sandbox_leave(sandbox);
    pipeline_sandbox_done(&sandbox->piped);
    if (sandbox->ledger_entry && sandbox->piped.recorder.ended)
        sandbox->ledger_entry->closing_sequence =
            MAX(store_last_sequence(sandbox->worker->pipeline.store), 1);
    outcomes_done(sandbox);
    free(sandbox);
    return true;
}

static void note_gap(struct worker_sandbox *sandbox, enum gap_cause cause, int64_t from)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    int64_t now = worker_now(sandbox->worker), lost = 0;
    /* Whatever came before the last thing that we stored is no part of the gap. */
    if (sandbox->piped.begun && (!from || cause == GAP_STOPPED))
        from = sandbox->last_stored;
    pipeline_sandbox_begin(&sandbox->piped, sandbox->piped.begun ? 0 : MIN(from ? from : now, now));
    /* Queued points that are older than this keep their order, but not their times. */
    tracked->now = MAX(tracked->now, now);
    if (cause == GAP_WORKER_RESTART) {
        lost = sandbox->lost_packets;
        sandbox->lost_packets = 0;
    }
    sandbox_gap(tracked, NULL, cause, from, lost);
}

static void end_sandbox(struct worker_sandbox *sandbox, int64_t time)
{
    if (sandbox->lost_packets)
        note_gap(sandbox, GAP_WORKER_RESTART, 0);
    reader_stop(sandbox);
    pipeline_sandbox_begin(&sandbox->piped, time);
    witness_catch_up(&sandbox->piped);
    witness_stop(sandbox);
    pipeline_sandbox_end(&sandbox->piped, time);
    outcomes_abandon(sandbox);
    (void)recent_add(sandbox, sandbox->piped.tracked.whole); /* the store will have it soon in any case */
}

static void on_sandbox(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    if (!sandbox->claimed)
        outcomes_ask_again(sandbox);
    sandbox->claimed = true;
    if (!json_at(payload, "id"))
        return;
    str_copy(tracked->id, sizeof tracked->id, json_str_at(payload, "id"));
    tracked->verified = sandbox->piped.asks_questions = true;
    facts_need_root(sandbox);
}

static void on_stream(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    if (!json_is_true(json_at(payload, "continues")))
        sandbox->piped.tracked.drop_counter = 0;
    if (message->number >= 0) {
        note_gap(sandbox, (enum gap_cause)message->number, json_int_at(payload, "from"));
        track_interruption(&sandbox->piped.tracked);
    }
    reader_start(sandbox, steal_fd(&message->fd));
}

static void on_gap(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    note_gap(sandbox, (enum gap_cause)message->number, json_integer_value(payload));
}

static void on_violation(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    pipeline_sandbox_begin(&sandbox->piped, worker_now(sandbox->worker));
    sandbox_violation(&sandbox->piped.tracked, (enum violation)message->number);
}

static void on_acting(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    outcomes_acting(sandbox, (enum action)message->number);
}

static void on_outcome(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    outcomes_settle(sandbox, (enum action)message->number, payload);
    if (message->number == ACTION_RESUME) /* so that the same offence is acted on again */
        traffic_forget_destinations(&sandbox->piped.tracked);
}

static void on_container(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    int64_t began = clock_cpu();
    if (!facts_receive(sandbox, message, payload))
        note_gap(sandbox, GAP_INCOMPLETE_FACTS, worker_now(sandbox->worker));
    reader_answered(sandbox, WANT_CONTAINER, clock_cpu() - began);
}

static void on_listing(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    int64_t began = clock_cpu();
    off_t size = message->fd < 0 ? 0 : lseek(message->fd, 0, SEEK_CUR);
    void *dump = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, message->fd, 0) : MAP_FAILED;
    if (dump != MAP_FAILED) {
        track_listing(&sandbox->piped.tracked, (struct str){dump, (size_t)size});
        munmap(dump, (size_t)size);
    }
    reader_answered(sandbox, WANT_PROCESSES, clock_cpu() - began);
}

static void on_ended(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    end_sandbox(sandbox, worker_now(sandbox->worker));
}

void sandboxes_handle(struct worker *worker, struct message *message, json_t *payload)
{
    typedef void handler(struct worker_sandbox * sandbox, struct message * message, json_t * payload);
    static handler *const handlers[MESSAGE_TYPE_COUNT] = {
        [TO_WORKER_SANDBOX] = on_sandbox,      [TO_WORKER_STREAM] = on_stream,
        [TO_WORKER_WITNESS] = witness_receive, [TO_WORKER_GAP] = on_gap,
        [TO_WORKER_VIOLATION] = on_violation,  [TO_WORKER_ACTING] = on_acting,
        [TO_WORKER_OUTCOME] = on_outcome,      [TO_WORKER_CONTAINER] = on_container,
        [TO_WORKER_LISTING] = on_listing,      [TO_WORKER_ENDED] = on_ended,
        [TO_WORKER_CALL] = calls_handle_step,  [TO_WORKER_PID_LIST] = calls_handle_pid_list,
    };
    struct worker_sandbox *sandbox = map_get(&worker->sandboxes, (uint64_t)message->token);
    if (!sandbox && message->type == TO_WORKER_SANDBOX && !(sandbox = add_sandbox(worker, message->token)))
        worker_fail(worker, &(struct error){.text = "out of memory for another sandbox"});
    if (!sandbox || !handlers[message->type])
        return;
    worker_sandbox_enter(sandbox);
    handlers[message->type](sandbox, message, payload);
    worker_sandbox_leave(sandbox);
    if (message->type == TO_WORKER_ENDED)
        free_sandbox(map_remove(&worker->sandboxes, (uint64_t)sandbox->token), NULL);
}

void sandboxes_sync(struct worker *worker, enum gap_cause cause)
{
    CLEANUP(buf_done) struct buf gone = {0};
    struct worker_sandbox *sandbox;
    MAP_FOREACH (sandbox, &worker->sandboxes) {
        worker_sandbox_enter(sandbox);
        if (!sandbox->claimed) { /* it ended while no worker was running, at a time that nobody knows */
            note_gap(sandbox, cause, 0);
            end_sandbox(sandbox, 0);
            BUF_PUSH(&gone, sandbox->token);
        } else if (sandbox->lost_packets) {
            note_gap(sandbox, GAP_WORKER_RESTART, 0);
        }
        worker_sandbox_leave(sandbox);
    }
    for (size_t i = 0; i < BUF_COUNT(&gone, int64_t); i++)
        free_sandbox(map_remove(&worker->sandboxes, (uint64_t)BUF_ITEMS(&gone, int64_t)[i]), NULL);
}

void sandboxes_tick(struct worker *worker)
{
    struct worker_sandbox *sandbox;
    int64_t now = worker_now(worker);
    MAP_FOREACH (sandbox, &worker->sandboxes) {
        struct sandbox *tracked = &sandbox->piped.tracked;
        if (!sandbox->piped.begun || !sandbox->claimed)
            continue;
        worker_sandbox_enter(sandbox);
        if (tracked->verified && sandbox->reader && !sandbox->parked_until &&
            track_wants_listing(tracked, now))
            reader_ask(sandbox, WANT_PROCESSES);
        witness_tick(sandbox);
        pipeline_sandbox_tick(&sandbox->piped, sandbox->held.len ? sandbox->held_arrival : now);
        outcomes_tick(sandbox);
        facts_tick(sandbox);
        worker_sandbox_leave(sandbox);
    }
}

static int resume_one(struct worker *worker, sqlite3 *db, int64_t key, int64_t token, struct error *error)
{
    JSON_AUTO json_t *alerts = NULL;
    /* A replay that was cut short leaves sandboxes with no token. Real ones are positive. */
    struct worker_sandbox *sandbox =
        add_sandbox(worker, token && !map_get(&worker->sandboxes, (uint64_t)token) ? token : -key);
    if (!sandbox)
        return error_errno(error, ENOMEM, "sandboxes");
    sandbox->piped.begun = true;
    worker_sandbox_enter(sandbox);
    int r = resume_sandbox(db, key, &sandbox->piped.recorder, sandbox->token != worker->counters->suspect,
                           &alerts, error);
    sandbox->events_counted = sandbox->piped.tracked.events;
    for (size_t i = 0; sandbox_call_at(&sandbox->piped.tracked, i); i++)
        (void)recent_add(sandbox, sandbox_call_at(&sandbox->piped.tracked, i));
    /* The clock may have been set back since. */
    sandbox->last_stored = sandbox->piped.tracked.now = MIN(sandbox->piped.tracked.now, worker_now(worker));
    for (size_t i = 0; i < json_array_size(alerts); i++)
        outcomes_inherit(sandbox, json_incref(json_at(json_array_get(alerts, i), "alert")), ALREADY_STORED);
    worker_sandbox_leave(sandbox);
    return r;
}

static int reconcile(struct worker *worker, sqlite3 *db, struct ledger_entry *entry, struct error *error)
{
    struct worker_sandbox *sandbox = map_get(&worker->sandboxes, (uint64_t)entry->token);
    int64_t accounted;
    TRY(resume_count_packets(db, entry->key, &accounted, error));
    int64_t lost = MAX(entry->taken - accounted, 0);
    if (!sandbox && !entry->closing_sequence && lost) { /* the store has yet to hear of it */
        sandbox = add_sandbox(worker, entry->token);
        if (sandbox)
            sandbox->piped.recorder.key = entry->key;
    }
    if (sandbox && sandbox->piped.recorder.key == entry->key) {
        sandbox->ledger_entry = entry;
        sandbox->lost_packets = lost;
        entry->closing_sequence = 0;
        return 0;
    }
    if (lost) {
        counter_add(&worker->counters->gaps[GAP_WORKER_RESTART], 1);
        store_host_gap(worker->pipeline.store, GAP_WORKER_RESTART, lost, 0);
    }
    entry->token = 0;
    return 0;
}

/* `db` is NULL if the store cannot be read. */
static void recover_alert(struct worker *worker, sqlite3 *db, const json_t *record)
{
    json_t *alert = json_at(record, "alert");
    int64_t token = json_int_at(record, "token");
    if (db && resume_has_alert(db, json_str_at(alert, "uuid")))
        return;
    struct worker_sandbox *sandbox = map_get(&worker->sandboxes, (uint64_t)token);
    if (!sandbox && !(sandbox = add_sandbox(worker, token)))
        return;
    struct sandbox *tracked = &sandbox->piped.tracked;
    if (!sandbox->piped.recorder.key)
        sandbox->piped.recorder.key = json_int_at(record, "key");
    if (!tracked->id[0]) {
        str_copy(tracked->id, sizeof tracked->id, json_str_at(alert, "sandbox.id"));
        tracked->verified = json_is_true(json_at(alert, "sandbox.verified"));
    }
    outcomes_inherit(sandbox, json_incref(alert), (uint64_t)json_int_at(record, "row"));
}

static void recover_alerts(struct worker *worker)
{
    JSON_AUTO json_t *records = ledger_take_records(worker->ledger);
    DATABASE_AUTO sqlite3 *db = NULL;
    if (json_array_size(records) && store_was_reached(worker->pipeline.store))
        (void)database_open_reader(store_path(worker->pipeline.store), &db, &(struct error){0});
    for (size_t i = 0; i < json_array_size(records); i++)
        recover_alert(worker, db, json_array_get(records, i));
}

static int resume_all(struct worker *worker, struct error *error)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    JSON_AUTO json_t *open = NULL;
    struct ledger_entry *entry;
    struct worker_sandbox *sandbox;
    const json_t *row;
    size_t i;
    if (!store_was_reached(worker->pipeline.store))
        return error_set(error, "it cannot be opened yet");
    TRY(database_open_reader(store_path(worker->pipeline.store), &db, error));
    TRY(resume_list(db, &open, error));
    TRY(offenders_restore(worker, db, error));
    json_array_foreach (open, i, row)
        TRY(resume_one(worker, db, json_int_at(row, "key"), json_int_at(row, "token"), error));
    for (size_t cursor = 0; (entry = ledger_next(worker->ledger, &cursor));)
        TRY(reconcile(worker, db, entry, error));
    MAP_FOREACH (sandbox, &worker->sandboxes) {
        int64_t key = sandbox->piped.recorder.key, accounted;
        if (sandbox->ledger_entry)
            continue;
        TRY(resume_count_packets(db, key, &accounted, error));
        sandbox->ledger_entry = ledger_add(worker->ledger, sandbox->token, key, accounted);
    }
    return 0;
}

int sandboxes_resume(struct worker *worker, struct error *error)
{
    struct ledger_entry *entry;
    struct worker_sandbox *sandbox;
    int r = resume_all(worker, error);
    recover_alerts(worker);
    if (r == 0)
        return 0;
    /* With nothing to set it against, the ledger starts afresh. */
    for (size_t cursor = 0; (entry = ledger_next(worker->ledger, &cursor));)
        entry->token = 0;
    MAP_FOREACH (sandbox, &worker->sandboxes)
        sandbox->ledger_entry = NULL;
    return r;
}

void sandboxes_done(struct worker *worker)
{
    map_prune(&worker->sandboxes, free_sandbox, NULL);
    map_done(&worker->sandboxes);
}
