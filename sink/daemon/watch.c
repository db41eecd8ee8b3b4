/* The supervisor's record of each sandbox: its identity, its connections, and whether we can see it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "daemon/supervisor.h"
#include "ingest/socket.h"

/* A sandbox that is exiting closes its connection a moment before it is gone. */
#define DETACHMENT_GRACE (2 * SECOND)
#define ATTACH_RETRY_INTERVAL (5 * SECOND)

static uint64_t name_key(const char *root, const char *id)
{
    return hash_join(hash_text(str_of(root)), hash_text(str_of(id)));
}

struct watch *watch_find(const struct supervisor *supervisor, int64_t token)
{
    return map_get(&supervisor->watches, (uint64_t)token);
}

struct watch *watch_find_named(const struct supervisor *supervisor, const char *root, const char *id)
{
    struct watch *watch = map_get(&supervisor->watches_by_name, name_key(root, id));
    return watch && !watch->ended ? watch : NULL;
}

/* An empty file marks each sandbox that we watch, so that after a full stop we know which to take back. */
static struct formatted marker_name(int64_t token)
{
    struct formatted name;
    snprintf(name.text, sizeof name.text, "%" PRId64, token);
    return name;
}

bool watch_was_ours(const struct supervisor *supervisor, int64_t token)
{
    return faccessat(supervisor->watched_folder, marker_name(token).text, F_OK, 0) == 0;
}

static void set_marker(const struct watch *watch, bool present)
{
    struct formatted name = marker_name(watch->identity.token);
    if (!watch->identity.id)
        return;
    int fd = present
                 ? openat(watch->supervisor->watched_folder, name.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)
                 : -1;
    closep(&fd);
    if (!present)
        unlinkat(watch->supervisor->watched_folder, name.text, 0);
}

/* Until a worker is ready, nothing is said: it is then told everything. */
static struct channel *channel_of(const struct watch *watch)
{
    return watch->supervisor->worker_ready ? watch->supervisor->channel : NULL;
}

static void tell_identity(const struct watch *watch)
{
    const struct identity *identity = &watch->identity;
    channel_send_json(
        channel_of(watch), MESSAGE(TO_WORKER_SANDBOX, watch->token, 0),
        identity->id ? json_pack("{so,sO*}", "id", json_text(str_of(identity->id)), "facts", identity->facts)
                     : NULL);
}

void watch_tell_gap(const struct watch *watch, enum gap_cause cause, int64_t since)
{
    channel_send_json(channel_of(watch), MESSAGE(TO_WORKER_GAP, watch->token, cause), json_integer(since));
}

static void tell_blindness(const struct watch *watch)
{
    watch_tell_gap(watch, watch->blind_cause, watch->blind_since);
}

static void offer_stream(struct watch *watch)
{
    struct stream *stream = &watch->streams[0];
    if (!watch->stream_count || !channel_of(watch))
        return;
    struct message message = {TO_WORKER_STREAM,
                              stream->was_read ? (int32_t)watch->supervisor->absence : stream->gap,
                              watch->token, .fd = stream->fd};
    channel_send_json(channel_of(watch), message,
                      json_pack("{sI,sb}", "from", (json_int_t)(stream->was_read ? 0 : stream->gap_from),
                                "continues", stream->was_read));
    stream->was_read = true;
}

void watch_introduce(struct watch *watch)
{
    tell_identity(watch);
    if (watch->blind_since && watch->blindness_reported)
        tell_blindness(watch);
    if (watch->blind_since && watch->blind_cause == GAP_CUT_OFF && watch->crashes) {
        channel_send(channel_of(watch), &MESSAGE(TO_WORKER_VIOLATION, watch->token, VIOLATION_CRASH));
        watch->crashes = 0;
    }
    offer_stream(watch);
}

static void on_process_ended(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = poll->data;
    uv_poll_stop(poll);
    watch->ended = true;
    errand_cancel(watch);
    for (enum action action = 0; action < ACTION_COUNT; action++)
        if (watch->deeds[action])
            deed_target_ended(watch->deeds[action]);
    watch_settle(watch);
}

static void take_identity(struct watch *watch, struct identity *identity)
{
    struct supervisor *supervisor = watch->supervisor;
    if (uv_poll_init(&supervisor->loop, &watch->exit_poll, watch->pidfd) < 0)
        return;
    watch->polling = true;
    watch->exit_poll.data = watch;
    uv_poll_start(&watch->exit_poll, UV_READABLE, on_process_ended);
    watch->identity = *identity;
    *identity = (struct identity){0};
    /* Without the entry, the sweep finds the watch by its token. */
    (void)map_put(&supervisor->watches_by_name, name_key(watch->identity.root, watch->identity.id), watch);
}

void watch_verify(struct watch *watch, struct identity *identity)
{
    take_identity(watch, identity);
    set_marker(watch, true);
    tell_identity(watch);
}

struct watch *watch_new(struct supervisor *supervisor, int64_t token, pid_t pid, int pidfd,
                        struct identity *identity)
{
    struct watch *watch = watch_find(supervisor, token) ? NULL : calloc(1, sizeof *watch);
    if (!watch || map_put(&supervisor->watches, (uint64_t)token, watch) < 0) {
        free(watch);
        closep(&pidfd);
        return NULL;
    }
    *watch = (struct watch){supervisor, token, .pid = pid, .pidfd = pidfd};
    if (identity)
        take_identity(watch, identity);
    tell_identity(watch);
    return watch;
}

static void remove_stream(struct watch *watch, size_t i)
{
    close(watch->streams[i].fd);
    memmove(watch->streams + i, watch->streams + i + 1, (--watch->stream_count - i) * sizeof *watch->streams);
}

void watch_add_stream(struct watch *watch, struct stream stream)
{
    int queued = 0;
    /* An attach that failed half-way leaves a connection that is closed and empty. */
    for (size_t i = watch->stream_count; i-- > 1;)
        if (socket_peer_has_closed(watch->streams[i].fd) &&
            ioctl(watch->streams[i].fd, FIONREAD, &queued) == 0 && !queued)
            remove_stream(watch, i);
    if (watch->stream_count == WATCH_STREAM_LIMIT) {
        close(stream.fd);
        return;
    }
    if (watch->blind_since)
        stream = (struct stream){stream.fd, (int)watch->blind_cause, watch->blind_since};
    else if (watch->stream_count && stream.gap == NO_GAP)
        stream = (struct stream){stream.fd, GAP_RECONFIGURED, watch->attach_began};
    if (watch->blindness_reported)
        log_info("sandbox %s is being watched", watch->identity.id);
    socket_pass_credentials(stream.fd,
                            false); /* they have told us all they can, and cost time on every packet */
    watch->blind_since = 0;
    watch->blindness_reported = false;
    watch->streams[watch->stream_count++] = stream;
    set_marker(watch, true);
    if (watch->stream_count == 1)
        offer_stream(watch);
}

void watch_go_blind(struct watch *watch, enum gap_cause cause, int64_t since)
{
    watch->blind_since = since;
    watch->blind_cause = cause;
    watch->blindness_reported = false;
}

void watch_drained(struct watch *watch)
{
    if (!watch->stream_count)
        return;
    remove_stream(watch, 0);
    offer_stream(watch);
    if (!watch->stream_count) {
        watch_go_blind(watch, watch->errand == ERRAND_ATTACH ? GAP_RECONFIGURED : GAP_DETACHED, clock_wall());
        watch->ended |= !watch->identity.id;
    }
    watch_settle(watch);
}

void watch_cut_off(struct watch *watch)
{
    log_error("sandbox %s keeps crashing the worker, and is cut off",
              watch->identity.id ? watch->identity.id : "(unverified)");
    while (watch->stream_count)
        remove_stream(watch, 0);
    watch_go_blind(watch, GAP_CUT_OFF, clock_wall());
    watch->blindness_reported = true;
    watch->ended |= !watch->identity.id;
    set_marker(watch, false);
}

bool watch_is_busy(const struct watch *watch)
{
    for (enum action action = 0; action < ACTION_COUNT; action++)
        if (watch->deeds[action])
            return true;
    return watch->errand == ERRAND_ATTACH;
}

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

void watch_free(struct watch *watch)
{
    struct supervisor *supervisor = watch->supervisor;
    errand_cancel(watch);
    for (enum action action = 0; action < ACTION_COUNT; action++)
        if (watch->deeds[action])
            deed_target_ended(watch->deeds[action]);
    while (watch->stream_count)
        remove_stream(watch, 0);
    map_remove(&supervisor->watches, (uint64_t)watch->token);
    if (watch->identity.id &&
        map_get(&supervisor->watches_by_name, name_key(watch->identity.root, watch->identity.id)) == watch)
        map_remove(&supervisor->watches_by_name, name_key(watch->identity.root, watch->identity.id));
    identity_done(&watch->identity);
    if (watch->polling)
        uv_close((uv_handle_t *)&watch->exit_poll, on_closed);
    closep(&watch->pidfd);
    if (!watch->polling)
        free(watch);
}

void watch_settle(struct watch *watch)
{
    if (!watch->ended || watch->stream_count || watch_is_busy(watch) || !channel_of(watch))
        return;
    if (watch->blindness_reported || (watch->blind_since && watch->blind_cause != GAP_DETACHED))
        tell_blindness(watch); /* which extends the gap to now */
    channel_send(channel_of(watch), &MESSAGE(TO_WORKER_ENDED, watch->token, 0));
    set_marker(watch, false);
    watch_free(watch);
}

static void report_blindness(struct watch *watch)
{
    static const char *const reasons[GAP_CAUSE_COUNT] = {
        [GAP_DETACHED] = "it closed its connection, perhaps for another monitor",
        [GAP_UNWATCHED] = "it has sent nothing; it may have been started without our trace configuration",
    };
    watch->blindness_reported = true;
    tell_blindness(watch);
    if (watch->blind_cause == GAP_DETACHED)
        set_marker(watch, false);
    log_warning("sandbox %s is unwatched: %s; `sandwatch attach %s` takes it on", watch->identity.id,
                reasons[watch->blind_cause] ? reasons[watch->blind_cause] : "it could not be attached again",
                watch->identity.id);
}

void watches_tick(struct supervisor *supervisor)
{
    CLEANUP(buf_done) struct buf finished = {0};
    int64_t watched = 0, unverified = 0, unwatched = 0, now = clock_wall();
    struct watch *watch;
    MAP_FOREACH (watch, &supervisor->watches) {
        bool running = supervisor->phase == RUNNING && !watch->ended && watch->identity.id;
        if (running && watch->outdated && watch->stream_count &&
            (!watch->attach_failed || now - watch->attach_began > ATTACH_RETRY_INTERVAL))
            watch_attach(watch);
        if (running && watch->blind_since && !watch->blindness_reported && !watch->wants_attach &&
            !watch_is_busy(watch) &&
            (watch->blind_cause == GAP_UNWATCHED || now - watch->blind_since > DETACHMENT_GRACE))
            report_blindness(watch);
        if (watch->ended)
            BUF_PUSH(&finished, watch);
        watched += watch->stream_count > 0;
        unverified += watch->stream_count && !watch->identity.id;
        unwatched += watch->blindness_reported && !watch->ended;
    }
    for (size_t i = 0; i < BUF_COUNT(&finished, struct watch *); i++)
        watch_settle(BUF_ITEMS(&finished, struct watch *)[i]);
    counter_set(&supervisor->vitals->watched, watched);
    counter_set(&supervisor->vitals->unverified, unverified);
    counter_set(&supervisor->vitals->unwatched, unwatched);
    errands_start(supervisor);
}
