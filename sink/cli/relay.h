/* A call's stdio. gVisor makes a descriptor that it is given non-blocking, ignores its offset, and takes any
 * terminal among the three for all of them. So it never gets one of our caller's: it gets pipes, which we
 * relay. */
#pragma once

#include <poll.h>

#include "base/buf.h"

#define STDIO_COUNT 3

struct relay {
    int from, to; /* each is -1 once it is of no more use */
    bool holds;   /* what is read is kept, and not passed on */

    struct buf bytes;
    size_t written;
    size_t cut_at, dropped; /* where the middle of what is held is missing, and how much of it */
};

struct relays {
    struct relay each[STDIO_COUNT];
    int theirs[STDIO_COUNT]; /* for the call */
    size_t hold_limit;       /* for stdout and stderr together; 0 if they are not held */
    int unread;              /* the pipe through which a file is the call's input, or -1 */
    bool records_input;
    struct buf input; /* what has been read of stdin, up to a little past what can be stored */
    bool merges;      /* stderr goes where stdout does */
    bool keeps_ends;  /* past the limit, the middle is dropped */
    bool has_overflowed;
    bool is_terminal; /* the call has our terminal, and nothing is relayed */
};

#define RELAYS_NONE                                                                                          \
    {                                                                                                        \
        .unread = -1, .each = {{.from = -1, .to = -1}, {.from = -1, .to = -1}, {.from = -1, .to = -1}},      \
        .theirs = {                                                                                          \
            -1,                                                                                              \
            -1,                                                                                              \
            -1                                                                                               \
        }                                                                                                    \
    }

int relays_open(struct relays *relays, size_t hold_limit);
/* Once runsc has them. */
void relays_close_theirs(struct relays *relays);
void relays_prepare(const struct relays *relays, struct pollfd polled[static STDIO_COUNT]);
void relays_advance(struct relays *relays, const struct pollfd polled[static STDIO_COUNT]);
/* The call has ended: takes what it has printed so far, and gives back the input that it has not read. What
 * its background processes go on to print is left to a child, which passes it on or, if output is held, drops
 * it. */
void relays_finish(struct relays *relays);
void relays_done(struct relays *relays);
