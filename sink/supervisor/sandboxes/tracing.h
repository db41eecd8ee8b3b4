/* Runs `runsc trace`, to give a sandbox our session or to list its processes. The runs take turns, a few at a
 * time. The action `attach` is here too. */
#pragma once

#include "supervisor/sandboxes/sandbox.h"

/* These only note the wish. */
void tracing_want_attach(struct supervised *sandbox);
void tracing_want_listing(struct supervised *sandbox);
/* Starts what is wanted, as far as there is room. */
void tracing_start_tasks(struct supervisor *supervisor);
void tracing_cancel(struct supervised *sandbox);
/* The sandbox for which the process `peer` is our own `runsc trace create`. */
struct supervised *tracing_attacher_of(const struct supervisor *supervisor, pid_t peer);
