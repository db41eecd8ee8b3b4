#include "supervisor/sandboxes/sandbox.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/pidfd.h"
#include "ingest/socket.h"
#include "supervisor/sandboxes/watched.h"

uint64_t supervised_name_key(const char *root, const char *id)
{
    return hash_join(hash_text(str_of(root)), hash_text(str_of(id)));
}

struct supervised *supervised_find(const struct supervisor *supervisor, int64_t token)
{
    return map_get(&supervisor->sandboxes, (uint64_t)token);
}

struct supervised *supervised_find_named(const struct supervisor *supervisor, const char *root,
                                         const char *id)
{
    struct supervised *sandbox = map_get(&supervisor->sandboxes_by_name, supervised_name_key(root, id));
    return sandbox && !sandbox->ended ? sandbox : NULL;
}

struct supervised *supervised_find_process(const struct supervisor *supervisor, pid_t pid)
{
    struct supervised *sandbox;
    MAP_FOREACH (sandbox, &supervisor->sandboxes)
        if (sandbox->pid == pid && !sandbox->ended && sandbox->pidfd >= 0 && !pidfd_has_ended(sandbox->pidfd))
            return sandbox;
    return NULL;
}

void marker_set(const struct supervised *sandbox, bool present)
{
    if (sandbox->identity.id && present)
        marker_write(sandbox->supervisor, sandbox->identity.token, sandbox->identity.id,
                     sandbox->paused_since);
    else if (sandbox->identity.id)
        watched_remove(sandbox->supervisor, sandbox->identity.token, MARKER_SUFFIX);
}

void supervised_set_paused(struct supervised *sandbox, bool by_rule)
{
    sandbox->paused_since = by_rule ? clock_steady() : 0;
    if (marker_exists(sandbox->supervisor, sandbox->identity.token))
        marker_set(sandbox, true);
}

static struct channel *channel_of(const struct supervised *sandbox)
{
    return worker_channel(sandbox->supervisor);
}

void supervised_tell_network(const struct supervised *sandbox)
{
    struct message message = MESSAGE_WITH_FD(TO_WORKER_WITNESS, sandbox->token, sandbox->network.witness);
    message.number = sandbox->network.view;
    channel_send_json(
        channel_of(sandbox), message,
        json_pack("{si,sI}", "pid", sandbox->pid, "since", (json_int_t)sandbox->network.witnessed_since));
}

void supervised_tell_identity(struct supervised *sandbox)
{
    const char *id = sandbox->identity.id;
    if (!channel_of(sandbox))
        return;
    CLEANUP(closep)
    int journal = watched_open(sandbox->supervisor, supervised_lasting_token(sandbox), JOURNAL_SUFFIX,
                               O_RDWR | O_CREAT);
    struct message message = MESSAGE_WITH_FD(TO_WORKER_SANDBOX, sandbox->token, journal);
    message.number = sandbox->journal;
    sandbox->journal = JOURNAL_IS_KEPT;
    channel_send_json(channel_of(sandbox), message,
                      id ? json_pack("{so}", "id", json_text(str_of(id))) : NULL);
    if (id)
        supervised_tell_network(sandbox);
}

void supervised_tell_gap(const struct supervised *sandbox, enum gap_cause cause, int64_t since)
{
    channel_send_json(channel_of(sandbox), MESSAGE(TO_WORKER_GAP, sandbox->token, cause),
                      json_integer(since));
}

static void offer_stream(struct supervised *sandbox)
{
    struct stream *stream = &sandbox->streams[0];
    if (!sandbox->stream_count || !channel_of(sandbox))
        return;
    struct message message = MESSAGE_WITH_FD(TO_WORKER_STREAM, sandbox->token, stream->fd);
    message.number = stream->was_read ? (int32_t)sandbox->supervisor->worker.absence : stream->gap;
    channel_send_json(channel_of(sandbox), message,
                      json_pack("{sI,sb,sb}", "from", (json_int_t)(stream->was_read ? 0 : stream->gap_from),
                                "continues", stream->was_read, "silent", stream->is_silent));
    stream->was_read = true;
}

void supervised_introduce(struct supervised *sandbox)
{
    supervised_tell_identity(sandbox);
    if (sandbox->sight == SIGHT_REPORTED_LOST)
        supervised_tell_gap(sandbox, sandbox->blind_cause, sandbox->blind_since);
    if (sandbox->sight != SIGHT_CLEAR && sandbox->blind_cause == GAP_CUT_OFF && sandbox->crashes) {
        channel_send(channel_of(sandbox), &MESSAGE(TO_WORKER_VIOLATION, sandbox->token, VIOLATION_CRASH));
        sandbox->crashes = 0;
    }
    offer_stream(sandbox);
}

static void remove_stream(struct supervised *sandbox, size_t i)
{
    assert(i < sandbox->stream_count);
    close(sandbox->streams[i].fd);
    sandbox->stream_count--;
    memmove(sandbox->streams + i, sandbox->streams + i + 1,
            (sandbox->stream_count - i) * sizeof *sandbox->streams);
}

void supervised_close_streams(struct supervised *sandbox)
{
    while (sandbox->stream_count)
        remove_stream(sandbox, 0);
}

void supervised_add_stream(struct supervised *sandbox, struct stream stream)
{
    int queued = 0;
    /* An attach that failed half-way leaves a connection that is closed and empty. */
    for (size_t i = sandbox->stream_count; i-- > 1;)
        if (socket_peer_has_closed(sandbox->streams[i].fd) &&
            ioctl(sandbox->streams[i].fd, FIONREAD, &queued) == 0 && !queued)
            remove_stream(sandbox, i);
    if (sandbox->stream_count == STREAM_LIMIT) {
        close(stream.fd);
        return;
    }
    if (sandbox->sight != SIGHT_CLEAR)
        stream = (struct stream){
            .fd = stream.fd, .gap = (int)sandbox->blind_cause, .gap_from = sandbox->blind_since};
    else if (sandbox->stream_count && stream.gap == NO_GAP)
        stream = (struct stream){
            .fd = stream.fd, .gap = GAP_RECONFIGURED, .gap_from = sandbox->tracing.attach_began};
    if (sandbox->sight == SIGHT_REPORTED_LOST)
        log_info("sandbox %s is being watched", sandbox->identity.id);
    /* They have told us all they can, and cost time on every packet. */
    socket_pass_credentials(stream.fd, false);
    sandbox->sight = SIGHT_CLEAR;
    sandbox->streams[sandbox->stream_count++] = stream;
    marker_set(sandbox, true);
    if (sandbox->stream_count == 1)
        offer_stream(sandbox);
}

void supervised_go_blind(struct supervised *sandbox, enum gap_cause cause, int64_t since)
{
    sandbox->sight = SIGHT_LOST;
    sandbox->blind_since = since;
    sandbox->blind_since_steady = clock_steady() - MAX(clock_wall() - since, 0);
    sandbox->blind_cause = cause;
}

void supervised_drained(struct supervised *sandbox)
{
    if (!sandbox->stream_count)
        return;
    remove_stream(sandbox, 0);
    offer_stream(sandbox);
    if (sandbox->stream_count)
        return;
    supervised_go_blind(sandbox, sandbox->tracing.task == TASK_ATTACH ? GAP_RECONFIGURED : GAP_DETACHED,
                        clock_wall());
    sandbox->ended |= !sandbox->identity.id;
}

void supervised_cut_off(struct supervised *sandbox)
{
    log_error("sandbox %s keeps crashing the worker, and is cut off",
              sandbox->identity.id ? sandbox->identity.id : "(unverified)");
    supervised_close_streams(sandbox);
    supervised_go_blind(sandbox, GAP_CUT_OFF, clock_wall());
    sandbox->sight = SIGHT_REPORTED_LOST;
    sandbox->ended |= !sandbox->identity.id;
    marker_set(sandbox, false);
}

bool supervised_is_busy(const struct supervised *sandbox)
{
    for (enum action action = 0; action < ACTION_COUNT; action++)
        if (sandbox->runs[action])
            return true;
    return sandbox->deferred_actions || sandbox->tracing.task == TASK_ATTACH;
}
