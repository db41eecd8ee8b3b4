/* Memory that the supervisor holds open and never reads, through which each sandbox's secret values outlast a
 * worker and an upgrade. After a header that says where they start, it has runs of secrets/holdings.h's
 * lines, each after a line with its sandbox's token. */
#pragma once

#include "worker/context.h"

/* Reads what the last worker left. */
void vault_open(struct worker *worker, int fd);
/* Gives the sandbox what it had, and keeps its holdings from now on. */
void vault_restore(struct worker_sandbox *sandbox);
/* Every sandbox that still exists has been restored. */
void vault_sync(struct worker *worker);
/* Gives back the memory of those that have ended. */
void vault_tick(struct worker *worker);
void vault_done(struct worker *worker);
