/* The control socket: one JSON request and one JSON reply on each connection, for root and our own user. */
#pragma once

#include "supervisor/context.h"

void control_start(struct supervisor *supervisor);
/* Goes on with the requests that were waiting for a sweep. */
void control_after_sweep(struct supervisor *supervisor);
/* Sends away clients that have asked for nothing. */
void control_tick(struct supervisor *supervisor);
void control_stop(struct supervisor *supervisor);
