/* Plays a recording from many connections at once, as fast as it is taken, and prints the packets sent.
 * Usage: load SOCKET TRACE CONNECTIONS ROUNDS [ROUNDS_PER_SECOND] */
#include <poll.h>
#include <stdio.h>

#include "base/units.h"
#include "decode/point.h"
#include "ingest/handshake.h"
#include "ingest/socket.h"
#include "ingest/trace_file.h"

#define CONNECTION_LIMIT 1024
#define PACKET_LIMIT 100000
#define TIMEOUT_MS 60000

static struct iovec packets[PACKET_LIMIT];
static struct mmsghdr messages[PACKET_LIMIT];
static size_t packet_count;

static int shake_hands(const char *path)
{
    char reply[16];
    CLEANUP(closep) int fd = socket_connect(path);
    TRY(fd);
    if (send(fd, HANDSHAKE_REPLY.ptr, HANDSHAKE_REPLY.len, 0) < 0 ||
        poll(&(struct pollfd){.fd = fd, .events = POLLIN, .revents = 0}, 1, TIMEOUT_MS) <= 0 ||
        recv(fd, reply, sizeof reply, 0) <= 0)
        return -EPROTO;
    return steal_fd(&fd);
}

static int play_round(const char *path, size_t connections)
{
    struct pollfd polled[CONNECTION_LIMIT];
    size_t sent[CONNECTION_LIMIT] = {0};
    for (size_t i = 0; i < connections; i++) {
        polled[i] = (struct pollfd){.fd = shake_hands(path), .events = POLLOUT};
        TRY(polled[i].fd);
    }
    for (size_t open = connections; open;) {
        if (poll(polled, connections, TIMEOUT_MS) <= 0)
            return -ETIMEDOUT;
        for (size_t i = 0; i < connections; i++) {
            if (!polled[i].revents)
                continue;
            int count = sendmmsg(polled[i].fd, messages + sent[i], (unsigned)MIN(packet_count - sent[i], 256),
                                 MSG_DONTWAIT);
            if (count < 0 && errno != EAGAIN)
                return -errno;
            sent[i] += (size_t)MAX(count, 0);
            if (sent[i] == packet_count) {
                closep(&polled[i].fd);
                open--;
            }
        }
    }
    return 0;
}

int main(int argc, char **argv)
{
    static struct arena arena;
    CLEANUP(trace_file_done) struct trace_file trace = {0};
    struct error error;
    struct str packet;
    int64_t connections, rounds, pace = 0, began = clock_steady();
    if (argc < 5 || trace_file_open(&trace, argv[2], &error) < 0 ||
        str_to_int(str_of(argv[3]), &connections) < 0 || connections > CONNECTION_LIMIT ||
        str_to_int(str_of(argv[4]), &rounds) < 0 || (argc > 5 && str_to_int(str_of(argv[5]), &pace) < 0))
        return 2;
    for (; packet_count < PACKET_LIMIT && trace_file_next(&trace, &packet, &error) > 0; packet_count++) {
        packets[packet_count] = (struct iovec){(void *)arena_copy(&arena, packet).ptr, packet.len};
        messages[packet_count].msg_hdr = (struct msghdr){.msg_iov = &packets[packet_count], .msg_iovlen = 1};
    }
    for (int64_t round = 0; round < rounds; round++) {
        int64_t wait = pace ? began + round * SECOND / pace - clock_steady() : 0;
        clock_sleep(MAX(wait, 0));
        if (play_round(argv[1], (size_t)connections) < 0)
            return 1;
    }
    printf("%" PRId64 "\n", (int64_t)packet_count * connections * rounds);
    return 0;
}
