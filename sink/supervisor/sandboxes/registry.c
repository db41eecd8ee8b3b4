#include "supervisor/sandboxes/registry.h"

#include "base/io.h"
#include "base/pidfd.h"
#include "link/call.h"
#include "link/start.h"
#include "supervisor/actions/action.h"
#include "supervisor/network/network.h"
#include "supervisor/sandboxes/freeze.h"
#include "supervisor/sandboxes/tracing.h"
#include "supervisor/sandboxes/watched.h"

#include <fcntl.h>

/* A sandbox that is exiting closes its connection a moment before it is gone. */
#define DETACHMENT_GRACE (2 * SECOND)

static void end_work(struct supervised *sandbox)
{
    tracing_cancel(sandbox);
    for (enum action action = 0; action < ACTION_COUNT; action++)
        if (sandbox->runs[action] && pidfd_has_ended(sandbox->pidfd))
            action_sandbox_ended(sandbox->runs[action]);
        else if (sandbox->runs[action])
            action_finish(sandbox->runs[action], STATUS_FAILED);
}

static void on_process_ended(uv_poll_t *poll, int status, int events)
{
    struct supervised *sandbox = poll->data;
    uv_poll_stop(poll);
    sandbox->ended = true;
    end_work(sandbox);
    network_end(sandbox);
    registry_settle(sandbox);
}

static void take_identity(struct supervised *sandbox, struct identity *identity)
{
    struct supervisor *supervisor = sandbox->supervisor;
    assert(!sandbox->identity.id);
    if (uv_poll_init(&supervisor->loop, &sandbox->exit_poll, sandbox->pidfd) < 0)
        return;
    sandbox->exit_poll.data = sandbox;
    uv_poll_start(&sandbox->exit_poll, UV_READABLE, on_process_ended);
    sandbox->identity = *identity;
    *identity = (struct identity){0};
    network_begin(sandbox);
    sandbox->paused_since = marker_paused_since(supervisor, sandbox->identity.token);
    freeze_undo(sandbox);
    /* Without the entry, a sweep finds the sandbox by its process. */
    (void)map_put(&supervisor->sandboxes_by_name,
                  supervised_name_key(sandbox->identity.root, sandbox->identity.id), sandbox);
}

void registry_verify(struct supervised *sandbox, struct identity *identity)
{
    take_identity(sandbox, identity);
    watched_rename_journal(sandbox->supervisor, sandbox->token, supervised_lasting_token(sandbox));
    marker_set(sandbox, true);
    supervised_tell_identity(sandbox);
}

/* A journal that has only its header says that there is nothing to remember. */
static void begin_journal(struct supervised *sandbox)
{
    struct supervisor *supervisor = sandbox->supervisor;
    int64_t token = supervised_lasting_token(sandbox);
    sandbox->journal = JOURNAL_IS_KEPT;
    if (supervisor->inheritance || marker_exists(supervisor, token))
        return;
    CLEANUP(closep) int fd = watched_open(supervisor, token, JOURNAL_SUFFIX, O_WRONLY | O_CREAT | O_EXCL);
    if (fd == -EEXIST)
        return;
    sandbox->journal = JOURNAL_IS_NEW;
    (void)write_all(fd, STR(JOURNAL_HEADER));
}

struct supervised *registry_add(struct supervisor *supervisor, int64_t token, pid_t pid, int pidfd,
                                struct identity *identity)
{
    struct supervised *sandbox = supervised_find(supervisor, token) ? NULL : malloc(sizeof *sandbox);
    if (!sandbox || map_put(&supervisor->sandboxes, (uint64_t)token, sandbox) < 0) {
        free(sandbox);
        closep(&pidfd);
        return NULL;
    }
    *sandbox = (struct supervised){.supervisor = supervisor,
                                   .token = token,
                                   .pid = pid,
                                   .pidfd = pidfd,
                                   .network = {.namespace = -1, .witness = -1}};
    if (identity)
        take_identity(sandbox, identity);
    begin_journal(sandbox);
    supervised_tell_identity(sandbox);
    return sandbox;
}

static void remove_sandbox(struct supervised *sandbox)
{
    struct supervisor *supervisor = sandbox->supervisor;
    uint64_t name = supervised_name_key(sandbox->identity.root, sandbox->identity.id);
    bool polling = sandbox->identity.id != NULL;
    end_work(sandbox);
    supervised_close_streams(sandbox);
    network_done(sandbox);
    map_remove(&supervisor->sandboxes, (uint64_t)sandbox->token);
    if (map_get(&supervisor->sandboxes_by_name, name) == sandbox)
        map_remove(&supervisor->sandboxes_by_name, name);
    identity_done(&sandbox->identity);
    if (polling)
        uv_close((uv_handle_t *)&sandbox->exit_poll, free_handle_data);
    closep(&sandbox->pidfd);
    if (!polling)
        free(sandbox);
}

void registry_settle(struct supervised *sandbox)
{
    struct channel *channel = worker_channel(sandbox->supervisor);
    if (!sandbox->ended || sandbox->stream_count || supervised_is_busy(sandbox) || !channel)
        return;
    if (sandbox->sight == SIGHT_REPORTED_LOST ||
        (sandbox->sight == SIGHT_LOST && sandbox->blind_cause != GAP_DETACHED))
        supervised_tell_gap(sandbox, sandbox->blind_cause,
                            sandbox->blind_since); /* which extends it to now */
    channel_send(channel, &MESSAGE(TO_WORKER_ENDED, sandbox->token, 0));
    marker_set(sandbox, false);
    watched_remove(sandbox->supervisor, supervised_lasting_token(sandbox), JOURNAL_SUFFIX);
    watched_remove(sandbox->supervisor, supervised_lasting_token(sandbox), FREEZE_SUFFIX);
    watched_remove(sandbox->supervisor, supervised_lasting_token(sandbox), PROBES_SUFFIX);
    remove_sandbox(sandbox);
}

static void report_blindness(struct supervised *sandbox)
{
    static const char *const reasons[GAP_CAUSE_COUNT] = {
        [GAP_DETACHED] = "it closed its connection, perhaps for another monitor",
        [GAP_UNWATCHED] = "it has sent nothing; it may have been started without our trace configuration",
    };
    const char *reason = reasons[sandbox->blind_cause];
    sandbox->sight = SIGHT_REPORTED_LOST;
    supervised_tell_gap(sandbox, sandbox->blind_cause, sandbox->blind_since);
    if (sandbox->blind_cause == GAP_DETACHED)
        marker_set(sandbox, false);
    log_warning("sandbox %s is unwatched: %s; `sandwatch attach %s` takes it on", sandbox->identity.id,
                reason ? reason : "it could not be attached again", sandbox->identity.id);
}

static void look_after(struct supervised *sandbox, int64_t now)
{
    network_follow_setting(sandbox);
    network_mend_isolation(sandbox);
    if (sandbox->owes_thaw && !sandbox->runs[ACTION_KILL_CALL])
        freeze_undo(sandbox);
    if (sandbox->tracing.outdated && sandbox->stream_count && now >= sandbox->tracing.retry_after)
        tracing_want_attach(sandbox);
    if (sandbox->sight == SIGHT_LOST && !sandbox->tracing.wants_attach && !supervised_is_busy(sandbox) &&
        (sandbox->blind_cause == GAP_UNWATCHED || now - sandbox->blind_since_steady > DETACHMENT_GRACE))
        report_blindness(sandbox);
}

void registry_tick(struct supervisor *supervisor)
{
    CLEANUP(buf_done) struct buf ended = {0};
    int64_t watched = 0, unverified = 0, unwatched = 0, now = clock_steady();
    struct supervised *sandbox;
    MAP_FOREACH (sandbox, &supervisor->sandboxes) {
        if (sandbox->ended)
            BUF_PUSH(&ended, sandbox);
        else if (supervisor->phase == PHASE_RUNNING && sandbox->identity.id)
            look_after(sandbox, now);
        watched += sandbox->stream_count > 0;
        unverified += sandbox->stream_count && !sandbox->identity.id;
        unwatched += sandbox->sight == SIGHT_REPORTED_LOST && !sandbox->ended;
    }
    for (size_t i = 0; i < BUF_COUNT(&ended, struct supervised *); i++)
        registry_settle(BUF_ITEMS(&ended, struct supervised *)[i]);
    counter_set(&supervisor->counters->watched, watched);
    counter_set(&supervisor->counters->unverified, unverified);
    counter_set(&supervisor->counters->unwatched, unwatched);
    tracing_start_tasks(supervisor);
}

void registry_done(struct supervisor *supervisor)
{
    while (supervisor->sandboxes.count)
        remove_sandbox(map_next(&supervisor->sandboxes, &(uint32_t){0}));
    map_done(&supervisor->sandboxes);
    map_done(&supervisor->sandboxes_by_name);
}
