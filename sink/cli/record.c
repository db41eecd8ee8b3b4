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
#include "ingest/handshake.h"
#include "ingest/socket.h"
#include "ingest/trace_file.h"

#define CONNECTION_LIMIT 400

enum { SIGNALS, LISTENER, FIRST_CONNECTION };

struct recording {
    const char *folder;
    struct pollfd polled[FIRST_CONNECTION + CONNECTION_LIMIT];
    struct recorded {
        bool shook_hands;
        int file;
    } recorded[FIRST_CONNECTION + CONNECTION_LIMIT];
    size_t count;
    struct batch batch;
    struct arena arena;
    struct error *error;
};

static void recording_done(struct recording *recording)
{
    for (size_t i = 0; i < recording->count; i++) {
        closep(&recording->polled[i].fd);
        if (i >= FIRST_CONNECTION)
            closep(&recording->recorded[i].file);
    }
    batch_done(&recording->batch);
    arena_done(&recording->arena);
}

/* Named for the container, as far as that name is harmless, and never over an older file. */
static int create_file(struct recording *recording, struct str first_packet)
{
    struct point point;
    char name[65] = "", path[PATH_MAX];
    if (first_packet.ptr &&
        point_decode(first_packet, &recording->arena, &(enum arch){ARCH_HOST}, &point) == 0)
        str_copy(name, sizeof name, point.container);
    name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")] = '\0';
    for (unsigned attempt = 1;; attempt++) {
        int len = snprintf(path, sizeof path - 32, "%s/%s", recording->folder,
                           name[0] && name[0] != '-' ? name : "sandbox");
        snprintf(path + MIN((size_t)len, sizeof path - 33), 32, attempt > 1 ? ".%u.trace" : ".trace",
                 attempt);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0)
            log_info("recording %s", path);
        if (fd >= 0 || errno != EEXIST)
            return fd >= 0 ? fd : error_errno(recording->error, errno, "%s", path);
    }
}

/* Returns 1 once the connection is finished with. */
static int take_packets(struct recording *recording, int fd, struct recorded *recorded)
{
    CLEANUP(buf_done) struct buf out = {.limit = 128 * MIB}, stripped = {0};
    bool at_end = batch_receive(&recording->batch, fd, recorded->shook_hands ? BATCH_PACKETS : 1);
    for (unsigned i = 0; i < recording->batch.count; i++) {
        struct str packet = batch_packet(&recording->batch, i);
        arena_reset(&recording->arena);
        if (!recorded->shook_hands) {
            recorded->shook_hands = handshake_is_valid(packet);
            return !recorded->shook_hands ||
                   send(fd, HANDSHAKE_REPLY.ptr, HANDSHAKE_REPLY.len, MSG_NOSIGNAL) < 0;
        }
        if (recorded->file < 0) {
            TRY(recorded->file = create_file(recording, packet));
            trace_add_header(&out);
        }
        buf_clear(&stripped);
        out.failed |= point_strip_environment(packet, &recording->arena, &stripped) < 0;
        trace_add_record(&out, buf_str(&stripped));
    }
    int r = out.failed ? -ENOMEM : write_all(recorded->file, buf_str(&out));
    return r < 0 ? error_errno(recording->error, r, "cannot write a trace") : at_end;
}

static int serve(struct recording *recording)
{
    for (bool stopping = false; !stopping || recording->count > FIRST_CONNECTION;) {
        if (poll(recording->polled, recording->count, -1) < 0 && errno != EINTR)
            return error_errno(recording->error, errno, "poll");
        stopping |= recording->polled[SIGNALS].revents != 0;
        for (size_t i = recording->count; i-- > FIRST_CONNECTION;) {
            if (stopping)
                shutdown(recording->polled[i].fd, SHUT_RD);
            int finished = recording->polled[i].revents
                               ? take_packets(recording, recording->polled[i].fd, &recording->recorded[i])
                               : 0;
            TRY(finished);
            if (!finished)
                continue;
            closep(&recording->polled[i].fd);
            closep(&recording->recorded[i].file);
            recording->polled[i] = recording->polled[--recording->count];
            recording->recorded[i] = recording->recorded[recording->count];
        }
        CLEANUP(closep)
        int fd = recording->polled[LISTENER].revents
                     ? accept4(recording->polled[LISTENER].fd, NULL, NULL, SOCK_CLOEXEC)
                     : -1;
        if (fd >= 0 && !stopping && recording->count < COUNT(recording->polled)) {
            recording->recorded[recording->count] = (struct recorded){.file = -1};
            recording->polled[recording->count++] = (struct pollfd){.fd = steal_fd(&fd), .events = POLLIN};
        }
    }
    return 0;
}

int command_record(struct invocation *invocation)
{
    const char *socket = invocation->config->socket;
    CLEANUP(recording_done)
    struct recording recording = {.folder = invocation->operands.count ? invocation->operands.items[0] : ".",
                                  .arena.limit = POINT_MEMORY_LIMIT,
                                  .error = invocation->error};
    char inside[PATH_MAX];
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    snprintf(inside, sizeof inside, "%s/.", recording.folder);
    int r = make_parent_folders(inside, 0700);
    if (r < 0 || (r = make_parent_folders(socket, 0755)) < 0 || (r = batch_init(&recording.batch, NULL)) < 0)
        return error_errno(invocation->error, r, "cannot record into %s", recording.folder);
    recording.polled[recording.count++] =
        (struct pollfd){.fd = signalfd(-1, &endings, SFD_CLOEXEC), .events = POLLIN};
    recording.polled[recording.count++] =
        (struct pollfd){.fd = socket_listen(socket, invocation->error), .events = POLLIN};
    TRY(recording.polled[LISTENER].fd);
    log_info("recording what connects to %s, and checking no rules; stop with Ctrl-C", socket);
    r = serve(&recording);
    unlink(socket);
    return r;
}
