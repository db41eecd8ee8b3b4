/* What the store's thread does with the jobs that it has taken. Nothing here is shared, but for the counters.
 *
 * A round is: checkpoint, retention, then one transaction with as many jobs as there is room for. A job
 * leaves `waiting` only once that has been committed, so after any failure the next round simply tries again.
 */
#pragma once

#include "kinds/gap.h"
#include "store/retention.h"
#include "store/space.h"

#define WRITER_RETRY_INTERVAL (250 * MILLISECOND)

/* A loss that concerns no one sandbox. It takes no job, and so cannot be refused. */
struct host_gap {
    int64_t from, to, lost;
    int64_t alerts; /* as a job's */
};

struct writer {
    const char *path;
    bool blocking;
    struct counters *counters;
    _Atomic uint32_t generation;
    counter last_sandbox, last_alert, connections;

    struct job *waiting[LANE_COUNT], *committed[LANE_COUNT];
    struct host_gap gaps[GAP_CAUSE_COUNT];
    bool made_progress; /* in the last round */

    struct statements statements;
    struct retention retention;
    struct space space;
    int64_t last_event, wal_size, next_age_check, next_rebuild;
    bool failing, disk_is_full, essentials_only;
};

void host_gap_merge(struct host_gap *into, const struct host_gap *gap);

/* Set the first three members before. */
void writer_init(struct writer *writer);
int writer_connect(struct writer *writer, struct error *error);
/* Returns how long to wait before the next round, or 0 to wait for work. With NULL limits, nothing is
 * removed. */
int64_t writer_round(struct writer *writer, const struct store_limits *limits);
void writer_done(struct writer *writer);
