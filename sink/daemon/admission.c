/* A connection shakes hands, then waits here until its first packet shows, by the kernel's word, which
 * process it is. That packet is only peeked at, and is the worker's to read. */
#include <fcntl.h>
#include <sodium.h>
#include <sys/resource.h>

#include "daemon/supervisor.h"
#include "ingest/socket.h"

#define ACCEPTS_PER_TURN 32
/* Kept free for state files, runsc and the worker. */
#define RESERVED_DESCRIPTORS 64
#define STATE_FILE_PATIENCE (250 * MILLISECOND)
#define STATE_FILE_RETRY_MS 2
#define VIOLATION_INTERVAL (100 * MILLISECOND)

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

/* Returns its descriptor. */
static int release(struct newcomer *newcomer)
{
    TAILQ_REMOVE(&newcomer->supervisor->newcomers, newcomer, link);
    newcomer->supervisor->newcomer_count--;
    uv_close((uv_handle_t *)&newcomer->poll, on_closed);
    return newcomer->fd;
}

static int64_t random_token(void)
{
    uint64_t bits;
    randombytes_buf(&bits, sizeof bits);
    return (int64_t)(bits >> 1 | 1);
}

/* It is reported as a sandbox with no name and no events. */
static void turn_away(struct newcomer *newcomer, const char *why)
{
    struct supervisor *supervisor = newcomer->supervisor;
    int64_t now = clock_steady(), token = random_token();
    close(release(newcomer));
    if (now < supervisor->next_violation) {
        counter_add(&supervisor->vitals->violations[VIOLATION_HANDSHAKE], 1);
        return;
    }
    supervisor->next_violation = now + VIOLATION_INTERVAL;
    log_warning("closed a connection from process %d: %s", newcomer->peer, why);
    channel_send(supervisor->channel, &MESSAGE(TO_WORKER_SANDBOX, token, 0));
    channel_send(supervisor->channel, &MESSAGE(TO_WORKER_VIOLATION, token, VIOLATION_HANDSHAKE));
    channel_send(supervisor->channel, &MESSAGE(TO_WORKER_ENDED, token, 0));
}

static void hand_to(struct watch *watch, struct newcomer *newcomer)
{
    watch->outdated = newcomer->session_version != newcomer->supervisor->session_version;
    watch_add_stream(watch, (struct stream){release(newcomer), NO_GAP});
}

static void on_retry(uv_timer_t *timer);

static void identify(struct newcomer *newcomer, pid_t sender)
{
    struct supervisor *supervisor = newcomer->supervisor;
    CLEANUP(identity_done) struct identity identity = {0};
    /* Pinned first: if it is alive after the state file has been checked, the pid was its own throughout. */
    CLEANUP(closep) int pidfd = sender > 0 ? pidfd_pin(sender) : -1;
    int r = pidfd < 0 ? -ENOENT : identity_of_pid(&supervisor->config->runsc_roots, sender, &identity);
    if (r == -EAGAIN && newcomer->state != AWAITING_STATE_FILE) {
        newcomer->state = AWAITING_STATE_FILE;
        newcomer->deadline = clock_steady() + STATE_FILE_PATIENCE;
        uv_poll_stop(&newcomer->poll);
    }
    if (r == -EAGAIN && clock_steady() < newcomer->deadline && supervisor->phase < DRAINING) {
        uv_timer_start(&supervisor->retry_timer, on_retry, STATE_FILE_RETRY_MS, 0);
        return;
    }
    /* If the sender has let go of the connection, it may have died, and another taken its pid. */
    bool verified = r == 0 && !socket_peer_has_closed(newcomer->fd);
    if (!verified && socket_peer_has_closed(newcomer->fd))
        closep(&pidfd);
    if (sender == 0)
        log_warning("a sandbox is in another pid namespace, so it cannot be identified or killed; run "
                    "sandwatch in the host's");
    struct watch *watch = verified ? watch_find(supervisor, identity.token) : NULL;
    if (!watch && verified)
        watch = watch_find_named(supervisor, identity.root, identity.id);
    if (!watch || watch->pid != sender || watch->ended)
        watch = watch_new(supervisor, verified ? identity.token : random_token(), sender, steal_fd(&pidfd),
                          verified ? &identity : NULL);
    if (watch)
        hand_to(watch, newcomer);
    else
        close(release(newcomer));
}

static void peek(struct newcomer *newcomer)
{
    struct ucred sender;
    int r = socket_peek_sender(newcomer->fd, &sender);
    if (r > 0)
        identify(newcomer, sender.pid);
    else if (r != -EAGAIN)
        close(release(newcomer));
}

static void on_retry(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->data;
    for (struct newcomer *newcomer = TAILQ_FIRST(&supervisor->newcomers), *next; newcomer; newcomer = next) {
        next = TAILQ_NEXT(newcomer, link);
        if (newcomer->state == AWAITING_STATE_FILE)
            peek(newcomer);
    }
}

static void shake_hands(struct newcomer *newcomer)
{
    char packet[HANDSHAKE_SIZE_LIMIT + 1];
    struct str reply = handshake_reply();
    ssize_t len = recv(newcomer->fd, packet, sizeof packet, MSG_DONTWAIT);
    if (len < 0 && errno == EAGAIN)
        return;
    if (len < 0 || (len == 0 && socket_peer_has_closed(newcomer->fd))) {
        close(release(newcomer)); /* someone only wanted to know that we are here */
    } else if (!handshake_is_valid((struct str){packet, (size_t)len})) {
        turn_away(newcomer, "its first packet was not a handshake");
    } else {
        send(newcomer->fd, reply.ptr, reply.len,
             MSG_DONTWAIT | MSG_NOSIGNAL); /* if it has gone, what it queued is still read */
        newcomer->state = AWAITING_PACKET;
        struct watch *watch = errand_attaching(newcomer->supervisor, newcomer->peer);
        if (watch) /* an idle sandbox would otherwise stay nameless */
            hand_to(watch, newcomer);
    }
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct newcomer *newcomer = poll->data;
    if (status < 0)
        uv_poll_start(poll, UV_READABLE, on_readable);
    if (newcomer->state == AWAITING_HANDSHAKE)
        shake_hands(newcomer);
    else
        peek(newcomer);
}

struct newcomer *admission_add(struct supervisor *supervisor, int fd, bool shook_hands)
{
    struct ucred peer = {0};
    struct newcomer *newcomer = calloc(1, sizeof *newcomer);
    if (!newcomer || uv_poll_init(&supervisor->loop, &newcomer->poll, fd) < 0) {
        free(newcomer);
        close(fd);
        return NULL;
    }
    socket_peer(fd, &peer);
    newcomer->poll.data = newcomer;
    newcomer->supervisor = supervisor;
    newcomer->fd = fd;
    newcomer->peer = peer.pid;
    newcomer->state = shook_hands ? AWAITING_PACKET : AWAITING_HANDSHAKE;
    newcomer->deadline = clock_steady() + supervisor->config->handshake_deadline;
    newcomer->session_version = supervisor->session_version;
    TAILQ_INSERT_TAIL(&supervisor->newcomers, newcomer, link);
    supervisor->newcomer_count++;
    uv_poll_start(&newcomer->poll, UV_READABLE, on_readable);
    return newcomer;
}

/* Those that have not shaken hands give way to a new arrival. */
static bool make_room(struct supervisor *supervisor)
{
    struct rlimit files = {RLIM_INFINITY, 0};
    struct newcomer *newcomer;
    getrlimit(RLIMIT_NOFILE, &files);
    size_t affordable =
        (files.rlim_cur - MIN(files.rlim_cur / 2, RESERVED_DESCRIPTORS)) / 2; /* a connection and a pidfd */
    if (supervisor->newcomer_count + supervisor->watches.count - supervisor->errands <
        MIN((size_t)supervisor->config->max_sandboxes, affordable))
        return true;
    TAILQ_FOREACH (newcomer, &supervisor->newcomers, link)
        if (newcomer->state == AWAITING_HANDSHAKE &&
            recv(newcomer->fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT) < 0) {
            turn_away(newcomer, "it had not shaken hands, and its place was needed");
            return true;
        }
    return false;
}

/* Closing it makes the sandbox fail to start; leaving it queued would hang that sandbox for ever. */
static void refuse(struct supervisor *supervisor, int fd)
{
    closep(&fd);
    counter_add(&supervisor->vitals->refused, 1);
    if (supervisor->last_refusal_logged && clock_steady() - supervisor->last_refusal_logged < 10 * SECOND)
        return;
    supervisor->last_refusal_logged = clock_steady();
    log_error("refusing new sandboxes: max_sandboxes or the limit on open files has been reached");
    channel_send(supervisor->channel, &MESSAGE(TO_WORKER_GAP, 0, GAP_UNWATCHED));
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(supervisor->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 && errno != EMFILE && errno != ENFILE)
            return;
        if (fd >= 0 && make_room(supervisor)) {
            admission_add(supervisor, fd, false);
        } else if (fd >= 0) {
            refuse(supervisor, fd);
        } else {
            closep(&supervisor->spare_fd);
            fd = accept4(supervisor->listener, NULL, NULL, SOCK_CLOEXEC);
            if (fd >= 0)
                refuse(supervisor, fd);
            supervisor->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
            return;
        }
    }
}

void admission_start(struct supervisor *supervisor)
{
    uv_poll_init(&supervisor->loop, &supervisor->listener_poll, supervisor->listener);
    supervisor->listener_poll.data = supervisor;
    uv_poll_start(&supervisor->listener_poll, UV_READABLE, on_connection);
}

void admission_tick(struct supervisor *supervisor)
{
    int64_t now = clock_steady(), silent = 0;
    for (struct newcomer *newcomer = TAILQ_FIRST(&supervisor->newcomers), *next; newcomer; newcomer = next) {
        next = TAILQ_NEXT(newcomer, link);
        silent += newcomer->state == AWAITING_PACKET;
        if (newcomer->state == AWAITING_HANDSHAKE && now > newcomer->deadline &&
            recv(newcomer->fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT) < 0)
            turn_away(newcomer, "it did not shake hands in time");
    }
    counter_set(&supervisor->vitals->silent, silent);
}

void admission_stop(struct supervisor *supervisor)
{
    if (supervisor->listener_poll.data)
        uv_poll_stop(&supervisor->listener_poll);
    closep(&supervisor->listener);
    for (struct newcomer *newcomer; (newcomer = TAILQ_FIRST(&supervisor->newcomers));) {
        if (newcomer->state != AWAITING_HANDSHAKE)
            peek(newcomer);
        if (newcomer == TAILQ_FIRST(&supervisor->newcomers))
            close(release(newcomer));
    }
}
