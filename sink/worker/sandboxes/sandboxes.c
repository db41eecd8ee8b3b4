#include "worker/sandboxes/sandboxes.h"

#include <sys/mman.h>

#include "base/io.h"
#include "secrets/copies.h"
#include "track/declared.h"
#include "track/listing.h"
#include "track/traffic.h"
#include "worker/alerts/outcomes.h"
#include "worker/calls/recent.h"
#include "worker/calls/steps.h"
#include "worker/calls/stops.h"
#include "worker/clock.h"
#include "worker/sandboxes/facts.h"
#include "worker/sandboxes/legacies.h"
#include "worker/sandboxes/past.h"
#include "worker/sandboxes/reader.h"
#include "worker/sandboxes/witness.h"
#include "worker/secrets/vault.h"

struct worker_sandbox *sandboxes_add(struct worker *worker, int64_t token)
{
    struct worker_sandbox *sandbox = calloc(1, sizeof *sandbox);
    CLEANUP(call_unrefp) struct call *whole = call_new(STR(""), &(struct call){.state = CALL_ENDED});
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
    costs_settle(&sandbox->piped.tracked, &sandbox->piped.deferred_costs);
    worker_sandbox_leave(sandbox);
    journal_file_close(&sandbox->journal, &sandbox->piped.tracked);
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
    legacies_leave(sandbox);
    pipeline_sandbox_end(&sandbox->piped, time);
    outcomes_abandon(sandbox);
    sandbox->worker->vault.has_garbage |= sandbox->piped.tracked.verified;
    if (sandbox->piped.holdings.values)
        sandbox->piped.holdings.values->is_incomplete = !holdings_are_whole(&sandbox->piped.holdings);
    journal_file_close(&sandbox->journal, &sandbox->piped.tracked);
    (void)recent_add(sandbox, sandbox->piped.tracked.whole); /* the store will have it soon in any case */
}

static void on_sandbox(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    if (json_at(payload, "id")) {
        str_copy(tracked->id, sizeof tracked->id, json_str_at(payload, "id"));
        tracked->verified = sandbox->piped.asks_questions = sandbox->piped.holdings.can_ask = true;
    }
    if (!sandbox->claimed) {
        past_restore(sandbox, steal_fd(&message->fd), (enum journal_origin)message->number);
        sandbox->may_be_restored = message->number == JOURNAL_IS_NEW;
        outcomes_ask_again(sandbox);
    }
    sandbox->claimed = true;
    if (json_at(payload, "id"))
        facts_need_root(sandbox);
}

static void on_stream(struct worker_sandbox *sandbox, struct message *message, json_t *payload)
{
    if (!json_is_true(json_at(payload, "continues")))
        sandbox->piped.tracked.drop_counter = 0;
    if (message->number >= 0) {
        sandbox->may_be_restored = false;
        note_gap(sandbox, (enum gap_cause)message->number, json_int_at(payload, "from"));
        track_interruption(&sandbox->piped.tracked,
                           past_lacks_points(sandbox, (enum gap_cause)message->number));
    }
    reader_start(sandbox, steal_fd(&message->fd));
    if (json_is_true(json_at(payload, "silent")) && sandbox->may_be_restored) {
        pipeline_sandbox_begin(&sandbox->piped, worker_now(sandbox->worker));
        sandbox->facts.listing_due = clock_steady() + worker_config(sandbox->worker)->runsc_deadline;
        channel_send(sandbox->worker->channel, &MESSAGE(TO_SUPERVISOR_LIST, sandbox->token, 0));
    }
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
        legacies_inherit(sandbox);
    } else if (legacies_may_be_missed(sandbox)) {
        copies_lose(&sandbox->piped.tracked);
    }
    if (sandbox->facts.listing_due) {
        sandbox->facts.listing_due = 0;
        reader_answered(sandbox, WANT_CONTAINER, 0);
    }
    stops_note_listing(sandbox, json_integer_value(payload), dump != MAP_FAILED);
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
        [TO_WORKER_CALL] = steps_handle,       [TO_WORKER_PID_LIST] = stops_handle_pid_list,
    };
    struct worker_sandbox *sandbox = map_get(&worker->sandboxes, (uint64_t)message->token);
    if (!sandbox && message->type == TO_WORKER_SANDBOX && !(sandbox = sandboxes_add(worker, message->token)))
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
    vault_sync(worker);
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
        surveys_advance(sandbox);
        declared_expire(tracked, clock_steady());
        pipeline_sandbox_tick(&sandbox->piped, sandbox->held.len ? sandbox->held_arrival : now);
        outcomes_tick(sandbox);
        facts_tick(sandbox);
        journal_file_repair(&sandbox->journal, tracked);
        worker_sandbox_leave(sandbox);
    }
}

void sandboxes_done(struct worker *worker)
{
    map_prune(&worker->sandboxes, free_sandbox, NULL);
    map_done(&worker->sandboxes);
}
