/* The store's writer: a thread that applies jobs, so that no one else waits for the disk.
 *
 * 1. An accepted job is committed within a second while the disk works, and is kept and retried while it
 *    does not. Jobs are lost only by being refused, which the submitter knows and records as a gap.
 * 2. There are two queues, each bounded and each applied in order. Vital jobs (alerts, gaps, outputs' places)
 *    never wait behind events, nor are they refused for them.
 * 3. Events wait while the file is over its size, or while a reader keeps the WAL from being reused.
 * 4. A corrupt file is renamed, never written to again, and the generation changes. */
#pragma once

#include "base/vitals.h"
#include "store/job.h"

struct store_limits {
    int64_t max_age, alert_max_age, max_size; /* 0 is no limit */
};

enum lane { LANE_VITAL, LANE_EVENTS };

struct store;

/* The caller holds database_lock. With `patient`, submitting waits for room, as suits a replay. */
int store_open(const char *path, bool patient, struct vitals *vitals, struct store **ret,
               struct error *error);
/* Commits what it can. Fails if jobs had to be abandoned. */
int store_close(struct store *store);
DEFINE_CLEANUP(struct store *, store_close)

void store_set_limits(struct store *store, const struct store_limits *limits);
const char *store_path(const struct store *store);
uint32_t store_generation(const struct store *store);
int64_t store_new_sandbox_key(struct store *store);
/* Alerts must be submitted in the order of their places. */
int64_t store_new_alert_place(struct store *store);
int64_t store_last_alert_place(const struct store *store);

/* Takes the job's contents whether or not it is accepted. Returns a ticket, or -ENOBUFS. */
int64_t store_submit(struct store *store, enum lane lane, struct job *job);
/* Who should be slowed, to let a working writer catch up. */
enum congestion { SLOW_NOBODY, SLOW_HEAVY_SENDERS, SLOW_EVERYONE };
enum congestion store_congestion(struct store *store);
/* Waits for a vital job's commit, but not past `deadline` on the steady clock. */
void store_await(struct store *store, int64_t ticket, int64_t deadline);
/* Calls `listener`, on the writer's thread, after each commit of a vital job. */
void store_on_commit(struct store *store, void (*listener)(void *context), void *context);
/* Records a gap that concerns no one sandbox. */
void store_host_gap(struct store *store, enum gap_cause cause, int64_t lost);
