/* A connection shakes hands, then waits here until its first packet shows, by the kernel's word, which
 * process it is. That packet is only peeked at, and is the worker's to read. */
#pragma once

#include "supervisor/context.h"

/* One that has not yet been matched to a sandbox. */
struct connection {
    TAILQ_ENTRY(connection) link;
    struct supervisor *supervisor;
    uv_poll_t poll;
    int fd;
    pid_t peer;
    enum { AWAITING_HANDSHAKE, AWAITING_PACKET, AWAITING_STATE_FILE, AWAITING_SWEEP } state;
    int64_t deadline;
    uint64_t awaited_sweep, session_version;
    uint64_t made_for; /* the name key of the sandbox that the runsc which connected was making, or 0 */
};

void admission_start(struct supervisor *supervisor);
/* Takes the descriptor. */
struct connection *admission_add(struct supervisor *supervisor, int fd, bool shook_hands);
/* Goes on with the connections that were waiting for a sweep, which found these. */
void admission_after_sweep(struct supervisor *supervisor, const struct buf *identities);
void admission_tick(struct supervisor *supervisor);
/* Takes in what has already been sent, and closes the rest. */
void admission_stop(struct supervisor *supervisor);
