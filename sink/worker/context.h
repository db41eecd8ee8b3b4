/* The worker: the unprivileged process, which parses what sandboxes send. Its loop waits for no disk, network
 * or child. */
#pragma once

#include "deliver/sender.h"
#include "fields/host_names.h"
#include "link/channel.h"
#include "pipeline/journal_file.h"
#include "pipeline/pipeline.h"
#include "worker/sandboxes/ledger.h"
#include "worker/secrets/vault_file.h"
#include "worker/setup.h"

struct worker_sandbox {
    struct pipeline_sandbox piped; /* first, so that the pipeline's callbacks lead back here */
    struct worker *worker;
    int64_t token;

    int64_t last_stored;  /* when an earlier worker last saw it */
    int64_t lost_packets; /* with that worker, and not yet reported */
    struct ledger_entry *ledger_entry;
    struct journal_file journal;
    enum { PAST_AWAITED, PAST_WHOLE, PAST_LACKS_POINTS, PAST_LOST } past; /* as the last worker left it */
    bool claimed; /* the supervisor has named it; else it is only known from the store */
    bool is_killed;
    bool may_be_restored; /* it is new to us, and has yet to show how it began */
    uint64_t events_counted;

    struct stream_reader {
        uv_poll_t poll;
        int fd;
    } * reader;
    struct witness *witness;
    bool at_end; /* of the stream; what is held is still to be fed */
    /* Packets that were received and not yet fed, each after its length. */
    struct buf held;
    size_t held_offset;
    int64_t held_arrival;
    uint64_t received_bytes, judged_bytes;
    /* While it is parked, it is not read. */
    LIST_ENTRY(worker_sandbox) parking;
    int64_t parked_until;
    enum track_want awaited;

    struct {
        unsigned awaited; /* answers */
        int64_t due, next_try, interval;
        int64_t listing_due; /* while its calls wait to learn what runs in it */
    } facts;
    struct {
        int64_t due, waits_spent_until; /* on the steady clock */
        bool has_caught_up;
    } survey;
    int64_t kills; /* of its container or pod lately, once this one has been counted */

    struct buf pending;                  /* of struct pending_alert */
    int64_t counted_until[ACTION_COUNT]; /* against its policy's limit */
    unsigned acting;                     /* a bit for each action that the supervisor has begun */
    bool announcing;                     /* rules are judging a call that has not started */
    struct {
        uint64_t asked, listed; /* counts of stops: a list of pids covers those asked for before it */
        int64_t listing_began;  /* of the latest `runsc trace procfs`, on the steady clock */
        bool has_listing;       /* it worked */
        bool is_uncertain;      /* the latest list may have missed a process */
        bool is_retry;          /* the last try failed since we were too late */
    } stops;

    /* For each action, an offence that came during its rule's cooldown. */
    struct repeat {
        enum { REPEAT_NONE, REPEAT_WAITING, REPEAT_ASKED } state;
        struct match match;
        int64_t not_before;       /* on the steady clock */
        int64_t answered_through; /* the action has already dealt with events up to this time */
    } repeats[ACTION_COUNT];
};

struct worker {
    uv_loop_t loop;
    const struct arguments *arguments;
    struct setup *setup;
    struct reloading {
        uv_work_t work;
        struct setup *compiling, *next;
        int status;
        unsigned superseded; /* before they were compiled */
        struct error error;
        struct buf clients; /* the numbers of those that wait */
    } reloading;
    struct counters *counters;
    struct ledger *ledger;
    struct channel *channel;
    struct pipeline pipeline;
    struct {
        struct baselines baselines;
        int64_t next_load;
        int64_t correction; /* the commit sequence of the operator's last */
        uint32_t cursor;    /* among those to save */
        bool is_loaded;
    } learning;
    struct map policy_limits; /* a struct rate_limit for each name and action */
    struct printer *printer;
    struct http_server *http, *calls_http;
    struct vault vault;
    struct host_names names;
    int64_t next_resolution, next_file_check;

    struct {
        struct senders *running, *retiring;
        struct setup *setup; /* which they are using */
        uv_work_t retirement;
    } senders;

    struct {
        struct watch *pods, *namespaces;
        uv_async_t news;
    } watches;
    struct {
        TAILQ_HEAD(, legacy) all; /* oldest first */
        size_t bytes;
    } legacies;

    struct map sandboxes;
    struct map
        interrupted;      /* the tokens of sandboxes whose points the last worker had taken, and not judged */
    struct map offenders; /* see worker/alerts/offenders.h */
    struct {
        TAILQ_HEAD(, recent_call) all; /* oldest first */
        struct map by_key, by_id;
    } recent;
    TAILQ_HEAD(, barrier) barriers;
    unsigned lookups; /* how much is under way off the loop: verdicts in the store, screenings and a reload */
    struct {
        TAILQ_HEAD(, screening) waiting;
        struct map busy; /* the tokens of sandboxes that have one under way */
        unsigned heavy;
    } screenings;
    struct {
        uv_poll_t poll;
        int fds[2];
        atomic_bool is_closed;
    } http_questions;
    struct batch batch;
    LIST_HEAD(, worker_sandbox) parked;
    uv_timer_t tick, parking_timer;
    uv_check_t after_turn;
    uv_prepare_t before_wait;
    unsigned largest_batch; /* in this turn of the loop */
    bool is_busy;           /* since the last nap */
    int64_t clock_offset;   /* of the wall clock from the steady one */
    int64_t flush_sequence; /* whose commit the supervisor is waiting for, or 0 */
    enum { WORKER_STARTING, WORKER_RUNNING, WORKER_HANDING_OVER, WORKER_ENDING } state;
    struct error failure;
};

static inline const struct config *worker_config(const struct worker *worker)
{
    return &worker->setup->rulebook->config;
}

/* All work on a sandbox's data goes between these two, so that a crash is blamed on the right one. */
static inline void worker_sandbox_enter(const struct worker_sandbox *sandbox)
{
    counter_set(&sandbox->worker->counters->busy_with, sandbox->token);
}

static inline void worker_sandbox_leave(struct worker_sandbox *sandbox)
{
    struct counters *counters = sandbox->worker->counters;
    uint64_t events = sandbox->piped.tracked.events;
    if (events != sandbox->events_counted)
        counter_add(&counters->events, (int64_t)(events - sandbox->events_counted));
    sandbox->events_counted = events;
    vault_flush(&sandbox->worker->vault, sandbox->token, &sandbox->piped.holdings);
    journal_file_flush(&sandbox->journal, &sandbox->piped.tracked);
    if (sandbox->ledger_entry && !sandbox->held.len && !sandbox->piped.deferred_costs.len)
        sandbox->ledger_entry->judged = sandbox->ledger_entry->taken;
    counter_set(&counters->busy_with, 0);
}

/* The supervisor starts another. */
static inline void worker_fail(struct worker *worker, const struct error *why)
{
    worker->failure = *why;
    uv_stop(&worker->loop);
}
