/* Receives many packets with one syscall. One batch serves every connection in turn. */
#pragma once

#include <sys/socket.h>

#include "base/str.h"

#define BATCH_PACKETS 64

struct batch {
    char *memory;
    struct mmsghdr *messages, own_messages[BATCH_PACKETS];
    struct iovec slots[BATCH_PACKETS];
    unsigned count;
};

/* `messages`, if given, is where the kernel is to write each packet's length. The batch must not move. */
int batch_init(struct batch *batch, struct mmsghdr *messages);
/* Afterwards every length is 0. */
void batch_clear(struct batch *batch);
void batch_done(struct batch *batch);
/* Fills the batch with up to `most` packets, or none. Returns true once the peer has closed and all that it
 * sent has been received. */
bool batch_receive(struct batch *batch, int fd, unsigned most);

/* Missing if it was past PACKET_SIZE_LIMIT. */
static inline struct str batch_packet(const struct batch *batch, unsigned i)
{
    if (batch->messages[i].msg_hdr.msg_flags & MSG_TRUNC)
        return STR_NONE;
    return (struct str){batch->slots[i].iov_base, batch->messages[i].msg_len};
}
