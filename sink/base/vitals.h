/* Counters in memory that the supervisor and its workers share, so that they outlast a worker. The
 * supervisor takes them only as numbers to show or compare. */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

#define VITALS_KINDS 24
#define VITALS_OUTPUTS 64
#define VITALS_DELAY_BUCKETS 12

typedef _Atomic int64_t counter;

struct vitals {
    counter started, worker_beat, supervisor_beat; /* the beats are on the steady clock */
    counter busy_with; /* the token of the sandbox whose packets are being handled */

    counter packets, rejected, dropped, events, stdout_dropped, throttled;
    counter gaps[VITALS_KINDS], violations[VITALS_KINDS], alerts[VITALS_KINDS],
        actions[VITALS_KINDS][VITALS_KINDS];
    counter delay_buckets[VITALS_DELAY_BUCKETS], delay_sum;

    counter watched, unverified, unwatched, silent, refused, listening;
    counter worker_restarts, reloads, reload_failures, rules;

    counter store_failing, store_bytes, store_queue_bytes, store_rows, store_shed;

    counter output_count;
    struct output_vitals {
        counter delivered, failures, set_aside, waiting, paused;
        /* Within the worker, these are guarded by the lock of deliver/. */
        char name[64], last_error[192];
    } outputs[VITALS_OUTPUTS];
};

static inline void counter_add(counter *total, int64_t amount)
{
    atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
}

static inline void counter_set(counter *gauge, int64_t value)
{
    atomic_store_explicit(gauge, value, memory_order_relaxed);
}
