#include "ingest/batch.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "ingest/socket.h"
#include "ingest/trace_file.h"

/* Slots are address space, not memory, until touched. The odd stride spreads them over the cache's sets. */
#define SLOT_STRIDE (PACKET_SIZE_LIMIT + 192)
#define MEMORY_SIZE (BATCH_PACKETS * SLOT_STRIDE)
/* Pages that a larger packet touched are given back. */
#define USUAL_PACKET_SIZE (16 * KIB)

int batch_init(struct batch *batch, struct mmsghdr *messages)
{
    char *memory =
        mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return -errno;
    (void)madvise(memory, MEMORY_SIZE, MADV_NOHUGEPAGE);
    *batch = (struct batch){.memory = memory, .messages = messages ? messages : batch->own_messages};
    for (unsigned i = 0; i < BATCH_PACKETS; i++) {
        batch->slots[i] = (struct iovec){memory + i * SLOT_STRIDE, PACKET_SIZE_LIMIT};
        batch->messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &batch->slots[i], .msg_iovlen = 1}};
    }
    return 0;
}

void batch_done(struct batch *batch)
{
    if (batch->memory)
        munmap(batch->memory, MEMORY_SIZE);
}

void batch_clear(struct batch *batch)
{
    unsigned largest = 0;
    for (unsigned i = 0; i < batch->count; i++) {
        largest = MAX(largest, batch->messages[i].msg_len);
        batch->messages[i].msg_len = 0;
    }
    batch->count = 0;
    if (largest > USUAL_PACKET_SIZE)
        (void)madvise(batch->memory, MEMORY_SIZE, MADV_DONTNEED);
}

bool batch_receive(struct batch *batch, int fd, unsigned most)
{
    batch_clear(batch);

    int count = recvmmsg(fd, batch->messages, most, MSG_DONTWAIT, NULL), queued = 0;
    batch->count = (unsigned)MAX(count, 0);
    if (count < 0) /* ECONNRESET is reported once, ahead of what is still queued */
        return errno != EAGAIN && errno != EINTR && errno != ECONNRESET && errno != ENOMEM;
    /* End of file reads as empty packets, which a hostile peer can also send. */
    if (batch->messages[count - 1].msg_len || !socket_peer_has_closed(fd) ||
        ioctl(fd, FIONREAD, &queued) < 0 || queued)
        return false;
    while (batch->count && !batch->messages[batch->count - 1].msg_len)
        batch->count--;
    return true;
}
