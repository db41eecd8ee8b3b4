/* The steps from SIGUSR2 to PHASE_UPGRADING. Until then the worker goes on as usual, so nothing that goes
 * wrong here costs any sight. */
#pragma once

#include "supervisor/context.h"

void upgrade_request(struct supervisor *supervisor);
/* The worker has flushed the store, or has been replaced. */
void upgrade_store_flushed(struct supervisor *supervisor);
/* Once a second. */
void upgrade_tick(struct supervisor *supervisor);
void upgrade_cancel(struct supervisor *supervisor);
