/* The worker's sandboxes: what the supervisor says of each. */
#pragma once

#include "worker/context.h"

/* NULL if memory runs out. */
struct worker_sandbox *sandboxes_add(struct worker *worker, int64_t token);
/* For a message that has a token. */
void sandboxes_handle(struct worker *worker, struct message *message, json_t *payload);
/* Ends those that the supervisor has not named, with a gap of this cause. */
void sandboxes_sync(struct worker *worker, enum gap_cause cause);
void sandboxes_tick(struct worker *worker);
/* Submits what has gathered, and frees them all without ending them. */
void sandboxes_done(struct worker *worker);
