/* The set of sandboxes: each one's arrival, verification and end. */
#pragma once

#include "supervisor/sandbox.h"

/* Takes the pidfd, and the identity if there is one. */
struct supervised *roster_add(struct supervisor *supervisor, int64_t token, pid_t pid, int pidfd,
                              struct identity *identity);
/* Takes the identity of a sandbox that had none. */
void roster_verify(struct supervised *sandbox, struct identity *identity);
/* Frees it if it has ended and nothing is left to do. */
void roster_settle(struct supervised *sandbox);
/* Renews sessions, reports blindness that has lasted, settles, and counts. */
void roster_tick(struct supervisor *supervisor);
void roster_done(struct supervisor *supervisor);
