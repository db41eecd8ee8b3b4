/* A pod's exec probes. Rules judge each as they do any exec, but it is no tool call: it is not stored as one,
 * and has no part in a declared call. */
#pragma once

#include "worker/context.h"

/* `request` is as link/call.h describes. */
bool probes_include(const struct worker_sandbox *sandbox, const json_t *request);
/* Has the supervisor put their hashes where the wrapper finds them. */
void probes_publish(const struct worker_sandbox *sandbox);
