#include "supervisor/sandboxes/freeze.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/pidfd.h"
#include "supervisor/sandboxes/watched.h"

#define FREEZE_FORMAT 1

struct freeze_record {
    uint64_t format;
    struct mmsghdr sent[THAW + 1][FREEZING_NAMES];
};

static struct freeze_record *map_record(int fd)
{
    struct stat status;
    void *record = fstat(fd, &status) < 0 || status.st_size != sizeof(struct freeze_record)
                       ? MAP_FAILED
                       : mmap(NULL, sizeof(struct freeze_record), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return record == MAP_FAILED ? NULL : record;
}

struct freeze_record *freeze_record_new(struct supervised *sandbox)
{
    CLEANUP(closep)
    int fd =
        watched_open(sandbox->supervisor, sandbox->identity.token, FREEZE_SUFFIX, O_RDWR | O_CREAT | O_EXCL);
    struct freeze_record blank = {.format = FREEZE_FORMAT};
    return fd >= 0 && write(fd, &blank, sizeof blank) == sizeof blank ? map_record(fd) : NULL;
}

int freeze_send(struct freeze_record *record, int socket, enum freezing which, size_t name)
{
    struct str request = control_socket_freezing(which, name);
    struct iovec part = {(void *)request.ptr, request.len};
    if (which == FREEZE) { /* in this order, no thaw seems owed in between */
        record->sent[FREEZE][name].msg_len = 0;
        atomic_signal_fence(memory_order_seq_cst);
        record->sent[THAW][name].msg_len = 0;
    }
    struct mmsghdr *message = &record->sent[which][name];
    message->msg_hdr = (struct msghdr){.msg_iov = &part, .msg_iovlen = 1};
    return sendmmsg(socket, message, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1 ? 0 : -errno;
}

void freeze_record_free(struct freeze_record *record)
{
    if (record)
        munmap(record, sizeof *record);
}

void freeze_undo(struct supervised *sandbox)
{
    CLEANUP(closep)
    int fd = watched_open(sandbox->supervisor, sandbox->identity.token, FREEZE_SUFFIX, O_RDWR);
    struct freeze_record *record = map_record(fd);
    sandbox->owes_thaw = fd < 0 && fd != -ENOENT;
    for (size_t name = 0; record && record->format == FREEZE_FORMAT && name < FREEZING_NAMES; name++) {
        if (!record->sent[FREEZE][name].msg_len || record->sent[THAW][name].msg_len)
            continue;
        CLEANUP(closep) int socket = identity_connect(&sandbox->identity);
        /* While the process lives, no other sandbox can have its address. */
        sandbox->owes_thaw |= !pidfd_has_ended(sandbox->pidfd) && freeze_send(record, socket, THAW, name) < 0;
    }
    freeze_record_free(record);
    if (fd >= 0 && !sandbox->owes_thaw)
        watched_remove(sandbox->supervisor, sandbox->identity.token, FREEZE_SUFFIX);
}
