/* The store's writer: a thread that applies jobs, so that no one else waits for the disk.
 *
 * 1. An accepted job is committed within a second while the disk works, and is kept and retried while it
 *    does not. Jobs are lost only by being refused, which the submitter knows and records as a gap.
 * 2. There are two lanes, each bounded. Vital jobs never wait behind events, nor are they refused for them.
 * Events are applied in order; so are vital jobs, except that on a full disk the grave ones go first.
 * 3. Events wait while the file is over its size, the disk is full, or a reader keeps the WAL from being
 * reused.
 * 4. An alert that is never committed is counted, by the next worker or the next start, in a gap.
 * 5. A corrupt file is renamed, never written to again, and the generation changes. */
#pragma once

#include "kinds/gap.h"
#include "store/retention.h"

struct store;

/* The caller holds store_file_lock. With `blocking`, submitting waits for room, as suits a replay. If the
 * counters show that an earlier worker had the file, this waits only briefly for it, and succeeds without. */
int store_open(const char *path, bool blocking, struct counters *counters, struct store **ret,
               struct error *error);
/* Commits what it can. Fails if jobs had to be abandoned. */
int store_close(struct store *store);
DEFINE_CLEANUP(struct store *, store_close)

void store_set_limits(struct store *store, const struct store_limits *limits);
const char *store_path(const struct store *store);
bool store_was_reached(const struct store *store);
uint32_t store_generation(const struct store *store);
int64_t store_new_sandbox_key(struct store *store);
/* Of those that have been committed. */
int64_t store_last_alert_place(const struct store *store);

/* What one submitter has queued. While the disk is not keeping up, those with the most are refused first. */
struct share {
    int64_t sequence;
    size_t memory;
};

/* Takes the job's contents whether or not it is accepted. `share` may be NULL. Returns a commit sequence, or
 * -ENOBUFS.
 */
int64_t store_submit(struct store *store, enum lane lane, struct job *job, struct share *share);
/* Call it now and then: a writer that is stuck in the kernel cannot say so itself. */
void store_check_progress(struct store *store);
/* Who should be slowed, to let a working writer catch up. */
enum congestion { SLOW_NOBODY, SLOW_HEAVY_SENDERS, SLOW_EVERYONE };
enum congestion store_congestion(struct store *store);
/* Waits for a vital job's commit, but not past `deadline` on the steady clock. */
void store_await(struct store *store, int64_t sequence, int64_t deadline);
int64_t store_last_sequence(struct store *store);
/* Every job up to this commit sequence, in both lanes, has been committed. */
int64_t store_committed_sequence(struct store *store);
/* Calls `listener`, on the writer's thread, after each commit of a vital job. */
void store_on_commit(struct store *store, void (*listener)(void *context), void *context);
/* Records a gap that concerns no one sandbox. `alerts` of the lost are in the counters' unstored_alerts. */
void store_host_gap(struct store *store, enum gap_cause cause, int64_t lost, int64_t alerts);
