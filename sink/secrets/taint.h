/* Processes that hold a secret. A taint passes to children, and to whoever holds the other end of a pipe,
 * FIFO, socket pair or terminal that a tainted process can write to. It ends with the process. */
#pragma once

#include "track/sandbox.h"

void taint_process(struct sandbox *sandbox, struct group *group);
/* For each event of a process, while the sandbox may have tainted ones. */
void taint_observe(const struct event *event);
/* Charges each unended call with the tainted processes that could hand it a secret now. Returns whether a
 * container's first process is one. */
bool taint_charge_calls(struct sandbox *sandbox);
