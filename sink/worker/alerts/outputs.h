/* Runs the senders for the worker's setup. */
#pragma once

#include "worker/context.h"

/* Has them follow the current setup. One may be stuck on a stalled disk, so the old ones are stopped off the
 * loop. */
int worker_outputs_update(struct worker *worker, struct error *error);
/* Once the loop has stopped. */
void worker_outputs_stop(struct worker *worker, int64_t grace);
