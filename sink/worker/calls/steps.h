/* Takes in each step of a call that link/call.h describes, and names the processes that `kill-call` is to
 * end. */
#pragma once

#include "worker/context.h"

void calls_handle_step(struct worker_sandbox *sandbox, struct message *message, json_t *request);
void calls_handle_pid_list(struct worker_sandbox *sandbox, struct message *message, json_t *request);
