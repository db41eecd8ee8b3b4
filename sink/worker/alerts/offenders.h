/* An engine may start a container or pod again after each kill, as a new sandbox. It is still one offender.
 */
#pragma once

#include "store/database.h"
#include "worker/context.h"

/* The sandbox has been killed. Returns how often its container or pod has been, each within a day of the
 * last. */
int64_t offenders_count_kill(struct worker_sandbox *sandbox);
int offenders_restore(struct worker *worker, sqlite3 *db, struct error *error);
