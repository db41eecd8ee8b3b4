/* Reads a sandbox's packet socket, and its links' count of bytes sent. */
#pragma once

#include "worker/context.h"

/* Takes a TO_WORKER_WITNESS. */
void witness_receive(struct worker_sandbox *sandbox, struct message *message, json_t *payload);
/* Its facts say which resolvers are trusted, and which policy applies, so they must have come. */
bool witness_can_be_read(const struct worker_sandbox *sandbox);
/* Takes in every packet so far. A program cannot have had an answer that is not among them. */
void witness_catch_up(struct pipeline_sandbox *piped);
/* Reports the questions that are waiting for an answer, and what has been lost. */
void witness_settle(struct worker_sandbox *sandbox);
void witness_tick(struct worker_sandbox *sandbox);
/* Reports what is still waiting, and lets go of the socket. What is queued on it is left for another worker.
 */
void witness_stop(struct worker_sandbox *sandbox);
