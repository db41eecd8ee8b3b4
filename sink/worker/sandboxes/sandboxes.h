/* The worker's sandboxes: what the supervisor says of each, and what the last worker left. */
#pragma once

#include "worker/context.h"

/* Takes up the sandboxes that the store has as still running. */
int sandboxes_resume(struct worker *worker, struct error *error);
/* For a message that has a token. */
void sandboxes_handle(struct worker *worker, struct message *message, json_t *payload);
/* Ends those that the supervisor has not named, with a gap of this cause. */
void sandboxes_sync(struct worker *worker, enum gap_cause cause);
void sandboxes_tick(struct worker *worker);
/* Submits what has gathered, and frees them all without ending them. */
void sandboxes_done(struct worker *worker);
