#include "supervisor/sandboxes/sweep.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/pidfd.h"
#include "supervisor/network/network.h"
#include "supervisor/sandboxes/registry.h"
#include "supervisor/sandboxes/tracing.h"
#include "supervisor/sandboxes/watched.h"

/* The thread touches nothing else, so that the config and the registry may change meanwhile. */
struct sweep {
    uv_work_t work;
    struct supervisor *supervisor;
    int64_t grace;
    struct arena arena;
    struct strings roots;
    struct map known;
    struct buf found; /* of struct identity */
};

static bool is_known(void *context, const char *root, const char *id)
{
    return map_get(&((struct sweep *)context)->known, supervised_name_key(root, id)) != NULL;
}

static void note_found(void *context, struct identity *identity)
{
    struct sweep *sweep = context;
    buf_done(&identity->state_file);
    BUF_PUSH(&sweep->found, *identity);
    if (!sweep->found.failed)
        *identity = (struct identity){0};
}

static void scan_off_loop(uv_work_t *work)
{
    struct sweep *sweep = work->data;
    identity_scan(&sweep->roots,
                  &(struct identity_visitor){.is_known = is_known, .visit = note_found, .context = sweep});
}

static void consider(struct supervisor *supervisor, const struct identity *hint, int64_t grace)
{
    struct supervised *sandbox = supervised_find_process(supervisor, hint->pid);
    bool ours = marker_exists(supervisor, hint->token);
    bool has_started = hint->status == CONTAINER_RUNNING || hint->status == CONTAINER_PAUSED;
    /* One that has only just started may have its first packet on the way. */
    bool is_due = has_started && (ours || imaxabs(clock_wall() - hint->state_changed) >= grace) &&
                  supervisor->sandboxes.count < (size_t)supervisor->config->max_sandboxes;
    if (sandbox ? sandbox->identity.id != NULL : !is_due)
        return;
    /* Only a look after the pidfd was opened shows that it is this sandbox's. */
    CLEANUP(closep) int pidfd = pidfd_pin(hint->pid);
    CLEANUP(identity_done) struct identity identity = {0};
    if (pidfd < 0 || identity_load(hint->root, hint->id, hint->pid, &identity) < 0 ||
        identity.token != hint->token || pidfd_has_ended(sandbox ? sandbox->pidfd : pidfd))
        return;
    if (sandbox) {
        registry_verify(sandbox, &identity);
        return;
    }
    sandbox = registry_add(supervisor, hint->token, hint->pid, steal_fd(&pidfd), &identity);
    if (sandbox && sandbox->identity.id)
        supervised_go_blind(sandbox, ours ? GAP_STOPPED : GAP_UNWATCHED, hint->started);
}

static void remove_stale_markers(const struct supervisor *supervisor)
{
    CLEANUP(closedirp) DIR *folder = opendir(beside_socket(supervisor->config, WATCHED_SUFFIX).text);
    int64_t token;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (str_to_int(str_head(str_of(entry->d_name), strcspn(entry->d_name, ".")), &token) == 0 &&
            !supervised_find(supervisor, token))
            unlinkat(supervisor->watched_folder, entry->d_name, 0);
}

static bool should_attach(const struct supervised *sandbox)
{
    enum gap_cause cause = sandbox->blind_cause;
    if (sandbox->sight == SIGHT_CLEAR)
        return sandbox->tracing.attach_failed;
    bool lost_by_us = cause == GAP_STOPPED || cause == GAP_RECONFIGURED;
    bool going_spare =
        cause == GAP_UNWATCHED || (cause == GAP_DETACHED && sandbox->sight == SIGHT_REPORTED_LOST);
    return lost_by_us || (going_spare && sandbox->supervisor->config->attach_all);
}

static void take_in(struct supervisor *supervisor, const struct sweep *sweep)
{
    struct supervised *sandbox;
    int64_t now = clock_steady();
    supervisor->sweeps.on_found(supervisor, &sweep->found);
    for (size_t i = 0; supervisor->phase <= PHASE_RUNNING && i < BUF_COUNT(&sweep->found, struct identity);
         i++)
        consider(supervisor, &BUF_ITEMS(&sweep->found, struct identity)[i], sweep->grace);
    if (supervisor->sweeps.finished == 1 && supervisor->worker.absence == GAP_STOPPED)
        remove_stale_markers(supervisor);
    supervisor->sweeps.has_found_all = true;
    if (supervisor->sweeps.finished == 1)
        MAP_FOREACH (sandbox, &supervisor->sandboxes)
            network_lift_stale_cuts(sandbox);
    MAP_FOREACH (sandbox, &supervisor->sandboxes)
        if (sandbox->identity.id && !sandbox->ended && now >= sandbox->tracing.retry_after &&
            should_attach(sandbox))
            tracing_want_attach(sandbox);
    supervisor->sweeps.on_finished(supervisor);
    tracing_start_tasks(supervisor);
}

static void start_if_wanted(struct supervisor *supervisor);

static void on_scanned(uv_work_t *work, int status)
{
    struct sweep *sweep = work->data;
    struct supervisor *supervisor = sweep->supervisor;
    supervisor->sweeps.finished++;
    supervisor->sweeps.next = clock_steady() + supervisor->config->sweep_interval;
    if (supervisor->phase < PHASE_STOPPING)
        take_in(supervisor, sweep);
    for (size_t i = 0; i < BUF_COUNT(&sweep->found, struct identity); i++)
        identity_done(&BUF_ITEMS(&sweep->found, struct identity)[i]);
    buf_done(&sweep->found);
    map_done(&sweep->known);
    arena_done(&sweep->arena);
    free(sweep);
    start_if_wanted(supervisor);
}

static void copy_roots(struct sweep *sweep, const struct strings *roots)
{
    sweep->roots.items = ARENA_NEW(&sweep->arena, const char *, roots->count + 1);
    for (size_t i = 0; sweep->roots.items && i < roots->count; i++) {
        const char *copy = arena_copy(&sweep->arena, str_of(roots->items[i])).ptr;
        if (copy)
            sweep->roots.items[sweep->roots.count++] = copy;
    }
}

static void start_if_wanted(struct supervisor *supervisor)
{
    const struct supervised *sandbox;
    if (supervisor->sweeps.started > supervisor->sweeps.finished ||
        supervisor->sweeps.started >= supervisor->sweeps.wanted || supervisor->phase == PHASE_STOPPING)
        return;
    struct sweep *sweep = malloc(sizeof *sweep);
    if (!sweep)
        return; /* the next tick tries again */
    int64_t grace = MIN(supervisor->config->sweep_interval, SECOND) + SECOND / 2;
    *sweep = (struct sweep){
        .work.data = sweep, .supervisor = supervisor, .grace = supervisor->sweeps.eager ? 0 : grace};
    copy_roots(sweep, &supervisor->config->runsc_roots);
    MAP_FOREACH (sandbox, &supervisor->sandboxes)
        if (sandbox->identity.id && !sandbox->ended)
            (void)map_put_number(&sweep->known,
                                 supervised_name_key(sandbox->identity.root, sandbox->identity.id), 1);
    supervisor->sweeps.eager = false;
    supervisor->sweeps.started++;
    uv_queue_work(&supervisor->loop, &sweep->work, scan_off_loop, on_scanned);
}

uint64_t sweep_request(struct supervisor *supervisor)
{
    supervisor->sweeps.wanted = supervisor->sweeps.started + 1;
    start_if_wanted(supervisor);
    return supervisor->sweeps.wanted;
}

uint64_t sweep_request_eagerly(struct supervisor *supervisor)
{
    supervisor->sweeps.eager = true;
    return sweep_request(supervisor);
}

void sweep_tick(struct supervisor *supervisor)
{
    bool is_idle = supervisor->sweeps.finished == supervisor->sweeps.wanted;
    if (is_idle && supervisor->phase == PHASE_RUNNING && clock_steady() >= supervisor->sweeps.next)
        sweep_request(supervisor);
    start_if_wanted(supervisor);
}
