/* Counters in memory that the supervisor and its workers share, so that they outlast a worker. The
 * supervisor takes them only as numbers to show or compare. */
#pragma once

#include <stdatomic.h>

#include "base/buf.h"

#define COUNTERS_KINDS 24
#define COUNTERS_OUTPUTS 64
#define COUNTERS_DELAY_BUCKETS 12

typedef _Atomic int64_t counter;

struct counters {
    counter started, worker_beat, supervisor_beat; /* the beats are on the steady clock */
    counter busy_with; /* the token of the sandbox that the worker is working on */
    counter suspect;   /* the token of one that has crashed workers, and whose past is not to be restored */
    char worker_failure[512]; /* why the worker could not go on */

    counter packets, rejected, dropped, events, stdout_dropped, throttled;
    counter gaps[COUNTERS_KINDS], violations[COUNTERS_KINDS], alerts[COUNTERS_KINDS],
        actions[COUNTERS_KINDS][COUNTERS_KINDS];
    counter delay_buckets[COUNTERS_DELAY_BUCKETS], delay_sum;

    counter watched, unverified, unwatched, silent, refused, listening, full;
    counter worker_missing, worker_unstable, session_stale;
    counter calls, unannounced_execs, baselines_learning, baselines_judging;
    counter worker_restarts, reloads, reload_failures, rules, audit;

    counter store_failing, store_bytes, store_queue_bytes, store_rows, store_shed, last_shed;
    counter unstored_alerts;               /* raised, and neither committed nor recorded as lost */
    counter store_known, last_sandbox_key; /* so that a worker can start while the disk is stalled */

    counter output_count;
    struct output_counters {
        counter delivered, failures, set_aside, waiting, paused;
        /* Within the worker, these are guarded by the lock of deliver/. */
        char name[64], last_error[192];
    } outputs[COUNTERS_OUTPUTS];
};

static inline void counter_add(counter *total, int64_t amount)
{
    atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
}

static inline void counter_set(counter *gauge, int64_t value)
{
    atomic_store_explicit(gauge, value, memory_order_relaxed);
}

int counters_map(int fd, struct counters **ret);
/* Whether the store has had to leave out events in the last few seconds. */
bool counters_is_shedding(const struct counters *counters);
/* A line for each way in which we are blind or cannot store. */
void counters_add_problems(const struct counters *counters, struct buf *out);
