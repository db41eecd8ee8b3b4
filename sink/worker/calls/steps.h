/* What a client says of its call, step by step: see link/call.h. */
#pragma once

#include "worker/context.h"

void steps_handle(struct worker_sandbox *sandbox, struct message *message, json_t *request);
