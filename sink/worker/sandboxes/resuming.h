/* What a new worker takes from the store and the ledger, before the supervisor names any sandbox. */
#pragma once

#include "worker/context.h"

/* Takes up the sandboxes that the store has as still running. */
int resuming_run(struct worker *worker, struct error *error);
