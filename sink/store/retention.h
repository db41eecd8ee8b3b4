/* Keeps the store within its age and size, a little at a time. The work is in proportion to what is removed.
 */
#pragma once

#include "link/counters.h"
#include "store/collector.h"
#include "store/job.h"

struct store_limits {
    int64_t max_age, alert_max_age, max_size; /* 0 is no limit */
};

struct store_usage {
    int64_t total, used; /* bytes of the file */
};

struct retention {
    struct statements *statements;
    struct counters *counters;
    struct store_limits limits;
    int64_t now;
    bool check_age;
    bool removed; /* by the last step, so there may be more to do */

    struct collector collector;
    struct map trims;   /* by sandbox */
    int64_t minor_from; /* each sandbox that ended before this, and has alerts, has a grave one */
};

int store_measure(sqlite3 *db, struct store_usage *ret, struct error *error);
/* A transaction of a few milliseconds. On failure the caller rolls back. */
int retention_step(struct retention *retention, struct error *error);
/* Forgets what it knows of the file. */
void retention_done(struct retention *retention);
