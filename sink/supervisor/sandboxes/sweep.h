/* Finds the sandboxes that nobody is watching. A thread reads the roots, and what it finds is only a hint:
 * the loop reads each of those state files again. */
#pragma once

#include "supervisor/sandboxes/sandbox.h"

/* Asks for a sweep that starts after now. It is over once sweeps.finished reaches the result. */
uint64_t sweep_request(struct supervisor *supervisor);
/* The same, but it takes even a sandbox whose first packet may be on its way. */
uint64_t sweep_request_eagerly(struct supervisor *supervisor);
/* Asks for one if it is due. */
void sweep_tick(struct supervisor *supervisor);
