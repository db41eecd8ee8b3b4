/* A server's `begin`. */
#pragma once

#include "worker/calls/barrier.h"

/* For a barrier on the sandbox. Returns the answer. */
json_t *declaring_begin(struct worker_sandbox *sandbox, const struct barrier *barrier);
