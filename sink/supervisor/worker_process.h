/* Keeps one worker running. */
#pragma once

#include "supervisor/context.h"

int worker_process_start(struct supervisor *supervisor, struct error *error);
/* Replaces one that is stuck or has gone. */
void worker_process_tick(struct supervisor *supervisor);
void worker_process_kill(struct supervisor *supervisor);
