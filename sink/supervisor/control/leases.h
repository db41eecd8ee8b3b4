/* Stops each call whose lease has run out, or has lost its holder. link/call.h describes a lease. */
#pragma once

#include "supervisor/sandboxes/sandbox.h"

void leases_tick(struct supervisor *supervisor);
/* Takes the worker's TO_SUPERVISOR_CALL_OVER. */
void leases_handle_call_over(struct supervised *sandbox, const struct message *message);
