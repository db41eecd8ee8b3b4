/* The set of sandboxes: each one's arrival, verification and end. */
#pragma once

#include "supervisor/sandboxes/sandbox.h"

/* Takes the pidfd, and the identity if there is one. */
struct supervised *registry_add(struct supervisor *supervisor, int64_t token, pid_t pid, int pidfd,
                                struct identity *identity);
/* Takes the identity of a sandbox that had none. */
void registry_verify(struct supervised *sandbox, struct identity *identity);
/* Frees it if it has ended and nothing is left to do. */
void registry_settle(struct supervised *sandbox);
/* Renews sessions, reports blindness that has lasted, settles, and counts. */
void registry_tick(struct supervisor *supervisor);
void registry_done(struct supervisor *supervisor);
