/* The least that any monitor must do: receive each packet with its credentials. It batches, and naps after a
 * small batch, so that it is as cheap as we know how to make it. Usage: bare-reader SOCKET */
#include <sys/epoll.h>

#include "base/units.h"
#include "decode/point.h"
#include "ingest/batch.h"
#include "ingest/handshake.h"
#include "ingest/socket.h"

static struct batch batch;

/* Returns true if there may be more at once. */
static bool receive(int fd)
{
    static char credentials[BATCH_PACKETS][CMSG_SPACE(sizeof(struct ucred))];
    for (size_t i = 0; i < BATCH_PACKETS; i++) {
        batch.messages[i].msg_hdr.msg_control = credentials[i];
        batch.messages[i].msg_hdr.msg_controllen = sizeof credentials[i];
    }
    if (!batch_receive(&batch, fd, BATCH_PACKETS))
        return batch.count == BATCH_PACKETS;
    close(fd);
    return true;
}

int main(int argc, char **argv)
{
    struct epoll_event ready[256];
    struct error error;
    int listener = argc == 2 ? socket_listen(argv[1], &error) : -1, epoll = epoll_create1(0);
    if (listener < 0 || batch_init(&batch, NULL) < 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, listener,
                  &(struct epoll_event){.events = EPOLLIN, .data = {.fd = listener}}) < 0)
        return 1;
    for (int count; (count = epoll_wait(epoll, ready, COUNT(ready), -1)) >= 0;) {
        bool saturated = false;
        for (int i = 0; i < count; i++) {
            if (ready[i].data.fd != listener) {
                saturated |= receive(ready[i].data.fd);
                continue;
            }
            int fd = accept(listener, NULL, NULL);
            send(fd, HANDSHAKE_REPLY.ptr, HANDSHAKE_REPLY.len, 0);
            epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data = {.fd = fd}});
        }
        if (!saturated)
            clock_sleep(MILLISECOND);
    }
    return 1;
}
