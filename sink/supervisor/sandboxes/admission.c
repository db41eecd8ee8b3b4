#include "supervisor/sandboxes/admission.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/io.h"
#include "base/pidfd.h"
#include "ingest/handshake.h"
#include "ingest/socket.h"
#include "runsc/command_line.h"
#include "runsc/container.h"
#include "supervisor/sandboxes/registry.h"
#include "supervisor/sandboxes/sweep.h"
#include "supervisor/sandboxes/tracing.h"

#define ACCEPTS_PER_TURN 32
/* Kept free for state files, runsc and the worker. */
#define RESERVED_DESCRIPTORS 64
#define STATE_FILE_TIMEOUT (250 * MILLISECOND)
#define STATE_FILE_RETRY_MS 2
#define VIOLATION_INTERVAL (100 * MILLISECOND)

/* The body may release the connection. */
#define FOR_EACH_CONNECTION(each, supervisor)                                                                \
    for (struct connection * (each) = TAILQ_FIRST(&(supervisor)->connections), *next_;                       \
         (each) && (next_ = TAILQ_NEXT((each), link), true); (each) = next_)

static void on_readable(uv_poll_t *poll, int status, int events);

/* Returns its descriptor. */
static int release(struct connection *connection)
{
    TAILQ_REMOVE(&connection->supervisor->connections, connection, link);
    connection->supervisor->connection_count--;
    uv_close((uv_handle_t *)&connection->poll, free_handle_data);
    return connection->fd;
}

static int64_t random_token(void)
{
    uint64_t bits;
    randombytes_buf(&bits, sizeof bits);
    return (int64_t)(bits >> 1 | 1);
}

/* It is reported as a sandbox with no name and no events. */
static void turn_away(struct connection *connection, const char *why)
{
    struct supervisor *supervisor = connection->supervisor;
    int64_t now = clock_steady(), token = random_token();
    close(release(connection));
    if (now < supervisor->next_violation) {
        counter_add(&supervisor->counters->violations[VIOLATION_HANDSHAKE], 1);
        return;
    }
    supervisor->next_violation = now + VIOLATION_INTERVAL;
    log_warning("closed a connection from process %d: %s", connection->peer, why);
    channel_send(worker_channel(supervisor), &MESSAGE(TO_WORKER_SANDBOX, token, 0));
    channel_send(worker_channel(supervisor), &MESSAGE(TO_WORKER_VIOLATION, token, VIOLATION_HANDSHAKE));
    channel_send(worker_channel(supervisor), &MESSAGE(TO_WORKER_ENDED, token, 0));
}

static void hand_to(struct supervised *sandbox, struct connection *connection)
{
    sandbox->tracing.outdated = connection->session_version != connection->supervisor->session_version;
    bool is_silent = connection->made_for && recv(connection->fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT) < 0;
    supervised_add_stream(sandbox,
                          (struct stream){.fd = release(connection), .gap = NO_GAP, .is_silent = is_silent});
}

/* Takes the pidfd, and the identity if there is one. */
static void admit(struct connection *connection, pid_t sender, int pidfd, struct identity *identity)
{
    struct supervisor *supervisor = connection->supervisor;
    struct supervised *sandbox = NULL;
    /* If the sender has let go of the connection, it may have died, and another taken its pid. */
    if (socket_peer_has_closed(connection->fd)) {
        identity = NULL;
        closep(&pidfd);
    }
    if (sender == 0)
        log_warning("a sandbox is in another pid namespace, so it cannot be identified or killed; run "
                    "sandwatch in the host's");
    if (identity)
        sandbox = supervised_find(supervisor, identity->token);
    if (identity && !sandbox)
        sandbox = supervised_find_named(supervisor, identity->root, identity->id);
    if (!sandbox || sandbox->pid != sender || sandbox->ended)
        sandbox = registry_add(supervisor, identity ? identity->token : random_token(), sender,
                               steal_fd(&pidfd), identity);
    closep(&pidfd);
    if (sandbox)
        hand_to(sandbox, connection);
    else
        close(release(connection));
}

/* `hints` is what a sweep found, or NULL. */
static int find_identity(const struct supervisor *supervisor, pid_t sender, const struct buf *hints,
                         struct identity *ret)
{
    int r = identity_of_pid(&supervisor->config->runsc_roots, sender, ret);
    if (r != -ENOENT)
        return r;
    const struct supervised *known = supervised_find_process(supervisor, sender);
    const struct identity *hint = known && known->identity.id ? &known->identity : NULL;
    for (size_t i = 0; hints && !hint && i < BUF_COUNT(hints, struct identity); i++)
        if (BUF_ITEMS(hints, struct identity)[i].pid == sender)
            hint = &BUF_ITEMS(hints, struct identity)[i];
    return hint ? identity_load(hint->root, hint->id, sender, ret) : -ENOENT;
}

static void on_retry(uv_timer_t *timer);

/* Returns false if there is no more to wait for. */
static bool wait_for_identity(struct connection *connection, int cause)
{
    struct supervisor *supervisor = connection->supervisor;
    if (supervisor->phase >= PHASE_DRAINING || connection->state == AWAITING_SWEEP ||
        socket_peer_has_closed(connection->fd))
        return false;
    uv_poll_stop(&connection->poll);
    if (cause != -EAGAIN) {
        connection->state = AWAITING_SWEEP;
        connection->awaited_sweep = sweep_request(supervisor);
        return true;
    }
    if (connection->state != AWAITING_STATE_FILE) {
        connection->state = AWAITING_STATE_FILE;
        connection->deadline = clock_steady() + STATE_FILE_TIMEOUT;
    }
    uv_timer_start(&supervisor->retry_timer, on_retry, STATE_FILE_RETRY_MS, 0);
    return clock_steady() < connection->deadline;
}

static void identify(struct connection *connection, const struct buf *hints)
{
    CLEANUP(identity_done) struct identity identity = {0};
    struct ucred sender;
    int r = socket_peek_sender(connection->fd, &sender);
    if (r == -EAGAIN) {
        connection->state = AWAITING_PACKET;
        uv_poll_start(&connection->poll, UV_READABLE, on_readable);
        return;
    }
    if (r <= 0) {
        close(release(connection));
        return;
    }
    /* Pinned first: if it is alive after the state file has been checked, the pid was its own throughout. */
    CLEANUP(closep) int pidfd = sender.pid > 0 ? pidfd_pin(sender.pid) : -1;
    r = pidfd < 0 ? -ESRCH : find_identity(connection->supervisor, sender.pid, hints, &identity);
    if (r == 0 || pidfd < 0 || !wait_for_identity(connection, r))
        admit(connection, sender.pid, steal_fd(&pidfd), r == 0 ? &identity : NULL);
}

static void on_retry(uv_timer_t *timer)
{
    FOR_EACH_CONNECTION (connection, (struct supervisor *)timer->data)
        if (connection->state == AWAITING_STATE_FILE)
            identify(connection, NULL);
}

/* Roots are compared by their real paths. 0 if there is no such folder. */
static uint64_t real_name_key(const char *root, const char *id)
{
    char real[PATH_MAX];
    return realpath(root, real) ? supervised_name_key(real, id) : 0;
}

/* The runsc that connects is waiting for our handshake, so its pid is still its own. */
static uint64_t name_of_sandbox_being_made(pid_t runsc)
{
    CLEANUP(buf_done) struct buf text = {.limit = 64 * KIB}, words = {0};
    CLEANUP(command_line_done) struct command_line line = {0};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/cmdline", runsc);
    if (read_file(path, &text) < 0)
        return 0;
    for (struct str rest = buf_str(&text), word; str_split(&rest, '\0', &word);)
        BUF_PUSH(&words, word.ptr);
    size_t count = BUF_COUNT(&words, char *);
    BUF_PUSH(&words, (char *){NULL});
    if (count < 2 || words.failed)
        return 0;
    command_line_parse(BUF_ITEMS(&words, char *) + 1, &line);
    return command_line_makes_sandbox(&line)
               ? real_name_key(line.root ? line.root : container_usual_root(path),
                               BUF_ITEMS(&words, char *)[count - 1])
               : 0;
}

/* One that was restored from a checkpoint sends nothing while it is idle. */
static void admit_silent(struct supervisor *supervisor, const struct identity *hint)
{
    bool has_started = hint->status == CONTAINER_RUNNING || hint->status == CONTAINER_PAUSED;
    uint64_t name = has_started && supervisor->connection_count ? real_name_key(hint->root, hint->id) : 0;
    FOR_EACH_CONNECTION (connection, supervisor) {
        if (!name || connection->made_for != name || connection->state != AWAITING_PACKET ||
            socket_peer_has_closed(connection->fd))
            continue;
        CLEANUP(closep) int pidfd = pidfd_pin(hint->pid);
        CLEANUP(identity_done) struct identity identity = {0};
        if (pidfd >= 0 && identity_load(hint->root, hint->id, hint->pid, &identity) == 0 &&
            identity.token == hint->token)
            admit(connection, hint->pid, steal_fd(&pidfd), &identity);
        return;
    }
}

void admission_after_sweep(struct supervisor *supervisor, const struct buf *identities)
{
    for (size_t i = 0; i < BUF_COUNT(identities, struct identity); i++)
        admit_silent(supervisor, &BUF_ITEMS(identities, const struct identity)[i]);
    FOR_EACH_CONNECTION (connection, supervisor)
        if (connection->state == AWAITING_SWEEP && supervisor->sweeps.finished >= connection->awaited_sweep)
            identify(connection, identities);
}

static void shake_hands(struct connection *connection)
{
    char packet[HANDSHAKE_SIZE_LIMIT + 1];
    struct str reply = HANDSHAKE_REPLY;
    ssize_t len = recv(connection->fd, packet, sizeof packet, MSG_DONTWAIT);
    if (len < 0 && errno == EAGAIN)
        return;
    if (len < 0 || (len == 0 && socket_peer_has_closed(connection->fd))) {
        close(release(connection)); /* someone only wanted to know that we are here */
    } else if (!handshake_is_valid((struct str){packet, (size_t)len})) {
        turn_away(connection, "its first packet was not a handshake");
    } else {
        connection->made_for = name_of_sandbox_being_made(connection->peer);
        /* If it has gone, what it queued is still read. */
        send(connection->fd, reply.ptr, reply.len, MSG_DONTWAIT | MSG_NOSIGNAL);
        connection->state = AWAITING_PACKET;
        struct supervised *sandbox = tracing_attacher_of(connection->supervisor, connection->peer);
        if (sandbox) /* an idle sandbox would otherwise stay nameless */
            hand_to(sandbox, connection);
    }
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    if (status < 0)
        uv_poll_start(poll, UV_READABLE, on_readable);
    if (connection->state == AWAITING_HANDSHAKE)
        shake_hands(connection);
    else
        identify(connection, NULL);
}

struct connection *admission_add(struct supervisor *supervisor, int fd, bool shook_hands)
{
    struct ucred peer = {0};
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection || uv_poll_init(&supervisor->loop, &connection->poll, fd) < 0) {
        free(connection);
        close(fd);
        return NULL;
    }
    socket_peer(fd, &peer);
    connection->poll.data = connection;
    connection->supervisor = supervisor;
    connection->fd = fd;
    connection->peer = peer.pid;
    connection->state = shook_hands ? AWAITING_PACKET : AWAITING_HANDSHAKE;
    connection->deadline = clock_steady() + supervisor->config->handshake_deadline;
    connection->session_version = supervisor->session_version;
    TAILQ_INSERT_TAIL(&supervisor->connections, connection, link);
    supervisor->connection_count++;
    uv_poll_start(&connection->poll, UV_READABLE, on_readable);
    return connection;
}

static bool has_room(const struct supervisor *supervisor, size_t connections)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    /* Each takes a connection, a witness, and a pidfd; or in the worker, its links' counters and its journal.
     */
    size_t affordable = (files.rlim_cur - MIN(files.rlim_cur / 2, RESERVED_DESCRIPTORS)) / 4;
    return connections + supervisor->sandboxes.count - supervisor->trace_tasks <
           MIN((size_t)supervisor->config->max_sandboxes, affordable);
}

/* Those that have not shaken hands give way to a new arrival. */
static bool make_room(struct supervisor *supervisor)
{
    struct connection *connection;
    if (has_room(supervisor, supervisor->connection_count))
        return true;
    TAILQ_FOREACH (connection, &supervisor->connections, link)
        if (connection->state == AWAITING_HANDSHAKE &&
            recv(connection->fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT) < 0) {
            turn_away(connection, "it had not shaken hands, and its place was needed");
            return true;
        }
    return false;
}

/* Closing it makes the sandbox fail to start; leaving it queued would hang that sandbox for ever. */
static void refuse(struct supervisor *supervisor, int fd)
{
    closep(&fd);
    counter_add(&supervisor->counters->refused, 1);
    if (supervisor->last_refusal_logged && clock_steady() - supervisor->last_refusal_logged < 10 * SECOND)
        return;
    supervisor->last_refusal_logged = clock_steady();
    log_error("refusing new sandboxes: max_sandboxes or the limit on open files has been reached");
    channel_send(worker_channel(supervisor), &MESSAGE(TO_WORKER_GAP, 0, GAP_UNWATCHED));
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
    size_t staying = 0;
    FOR_EACH_CONNECTION (connection, supervisor) {
        staying += connection->state != AWAITING_HANDSHAKE;
        silent += connection->state == AWAITING_PACKET;
        if (connection->state == AWAITING_HANDSHAKE && now > connection->deadline &&
            recv(connection->fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT) < 0)
            turn_away(connection, "it did not shake hands in time");
    }
    counter_set(&supervisor->counters->silent, silent);
    counter_set(&supervisor->counters->full, !has_room(supervisor, staying));
}

void admission_stop(struct supervisor *supervisor)
{
    if (supervisor->listener_poll.data)
        uv_poll_stop(&supervisor->listener_poll);
    closep(&supervisor->listener);
    for (struct connection *connection; (connection = TAILQ_FIRST(&supervisor->connections));) {
        if (connection->state != AWAITING_HANDSHAKE)
            identify(connection, NULL);
        if (connection == TAILQ_FIRST(&supervisor->connections))
            close(release(connection));
    }
}
