/* Listens in the daemon's place, and writes each connection to a trace file, less its environments. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "base/io.h"
#include "cli/commands.h"
#include "decode/point.h"
#include "ingest/batch.h"
#include "ingest/socket.h"
#include "ingest/trace_file.h"

#define CONNECTION_LIMIT 400

enum { SIGNALS, LISTENER, FIRST_CONNECTION };

struct studio {
    const char *folder;
    struct pollfd polled[FIRST_CONNECTION + CONNECTION_LIMIT];
    struct take {
        bool shook_hands;
        int file;
    } takes[FIRST_CONNECTION + CONNECTION_LIMIT];
    size_t count;
    struct batch batch;
    struct arena arena;
    struct error *error;
};

static void studio_done(struct studio *studio)
{
    for (size_t i = 0; i < studio->count; i++) {
        closep(&studio->polled[i].fd);
        if (i >= FIRST_CONNECTION)
            closep(&studio->takes[i].file);
    }
    batch_done(&studio->batch);
    arena_done(&studio->arena);
}

/* Named for the container, as far as that name is harmless, and never over an older file. */
static int create_file(struct studio *studio, struct str first_packet)
{
    struct point point;
    char name[65] = "", path[PATH_MAX];
    if (first_packet.ptr && point_decode(first_packet, &studio->arena, &(enum arch){ARCH_HOST}, &point) == 0)
        str_copy(name, sizeof name, point.container);
    name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")] = '\0';
    for (unsigned attempt = 1;; attempt++) {
        int len = snprintf(path, sizeof path - 32, "%s/%s", studio->folder,
                           name[0] && name[0] != '-' ? name : "sandbox");
        snprintf(path + MIN((size_t)len, sizeof path - 33), 32, attempt > 1 ? ".%u.trace" : ".trace",
                 attempt);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0)
            log_info("recording %s", path);
        if (fd >= 0 || errno != EEXIST)
            return fd >= 0 ? fd : error_errno(studio->error, errno, "%s", path);
    }
}

/* Returns 1 once the connection is finished with. */
static int take_packets(struct studio *studio, int fd, struct take *take)
{
    CLEANUP(buf_done) struct buf out = {.limit = 128 * MIB}, stripped = {0};
    bool at_end = batch_receive(&studio->batch, fd, take->shook_hands ? BATCH_PACKETS : 1);
    for (unsigned i = 0; i < studio->batch.count; i++) {
        struct str packet = batch_packet(&studio->batch, i);
        arena_reset(&studio->arena);
        if (!take->shook_hands) {
            take->shook_hands = handshake_is_valid(packet);
            return !take->shook_hands ||
                   send(fd, handshake_reply().ptr, handshake_reply().len, MSG_NOSIGNAL) < 0;
        }
        if (take->file < 0) {
            TRY(take->file = create_file(studio, packet));
            trace_add_header(&out);
        }
        buf_clear(&stripped);
        out.failed |= point_strip_environment(packet, &studio->arena, &stripped) < 0;
        trace_add_record(&out, buf_str(&stripped));
    }
    int r = out.failed ? -ENOMEM : write_all(take->file, buf_str(&out));
    return r < 0 ? error_errno(studio->error, r, "cannot write a trace") : at_end;
}

static int serve(struct studio *studio)
{
    for (bool stopping = false; !stopping || studio->count > FIRST_CONNECTION;) {
        if (poll(studio->polled, studio->count, -1) < 0 && errno != EINTR)
            return error_errno(studio->error, errno, "poll");
        stopping |= studio->polled[SIGNALS].revents != 0;
        for (size_t i = studio->count; i-- > FIRST_CONNECTION;) {
            if (stopping)
                shutdown(studio->polled[i].fd, SHUT_RD);
            int finished =
                studio->polled[i].revents ? take_packets(studio, studio->polled[i].fd, &studio->takes[i]) : 0;
            TRY(finished);
            if (!finished)
                continue;
            closep(&studio->polled[i].fd);
            closep(&studio->takes[i].file);
            studio->polled[i] = studio->polled[--studio->count];
            studio->takes[i] = studio->takes[studio->count];
        }
        CLEANUP(closep)
        int fd = studio->polled[LISTENER].revents
                     ? accept4(studio->polled[LISTENER].fd, NULL, NULL, SOCK_CLOEXEC)
                     : -1;
        if (fd >= 0 && !stopping && studio->count < COUNT(studio->polled)) {
            studio->takes[studio->count] = (struct take){.file = -1};
            studio->polled[studio->count++] = (struct pollfd){steal_fd(&fd), POLLIN};
        }
    }
    return 0;
}

int command_record(struct invocation *invocation)
{
    const char *socket = invocation->config->socket;
    CLEANUP(studio_done)
    struct studio studio = {invocation->operands.count ? invocation->operands.items[0] : ".",
                            .arena.limit = POINT_MEMORY_LIMIT, .error = invocation->error};
    char inside[PATH_MAX];
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    snprintf(inside, sizeof inside, "%s/.", studio.folder);
    int r = make_parent_folders(inside, 0700);
    if (r < 0 || (r = make_parent_folders(socket, 0755)) < 0 || (r = batch_init(&studio.batch)) < 0)
        return error_errno(invocation->error, r, "cannot record into %s", studio.folder);
    studio.polled[studio.count++] = (struct pollfd){signalfd(-1, &endings, SFD_CLOEXEC), POLLIN};
    studio.polled[studio.count++] = (struct pollfd){socket_listen(socket, invocation->error), POLLIN};
    TRY(studio.polled[LISTENER].fd);
    log_info("recording what connects to %s, and checking no rules; stop with Ctrl-C", socket);
    r = serve(&studio);
    unlink(socket);
    return r;
}
