/* An alert's way out. Its action starts at once; it is printed and queued once the outcome is known.
 * Meanwhile it is in the store, so that a worker's crash cannot leave a kill unexplained.
 *
 * An offence during its rule's cooldown asks for the action again. Only the supervisor knows whether there is
 * anything to do, so the offence becomes an alert of its own only if the action begins. */
#pragma once

#include "worker/context.h"

/* Sets the pipeline's callbacks. */
void outcomes_connect(struct pipeline *pipeline);
void outcomes_acting(struct worker_sandbox *sandbox, enum action action);
void outcomes_settle(struct worker_sandbox *sandbox, enum action action, const json_t *report);
/* Asks for what has been waiting its turn, and settles what no outcome will come for. */
void outcomes_tick(struct worker_sandbox *sandbox);
/* Takes an alert that an earlier worker left waiting. */
void outcomes_inherit(struct worker_sandbox *sandbox, json_t *alert, uint64_t row);
void outcomes_ask_again(struct worker_sandbox *sandbox);
/* The sandbox has ended, and nothing more will be done to it. */
void outcomes_abandon(struct worker_sandbox *sandbox);
void outcomes_done(struct worker_sandbox *sandbox);
