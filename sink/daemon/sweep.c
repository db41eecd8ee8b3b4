/* Finds the sandboxes that nobody is watching. */
#include <fcntl.h>

#include "base/io.h"
#include "daemon/supervisor.h"

struct sweep {
    struct supervisor *supervisor;
    int64_t grace;
};

static bool is_known(void *context, const char *root, const char *id)
{
    return watch_find_named(((struct sweep *)context)->supervisor, root, id) != NULL;
}

static struct watch *find_unverified(const struct supervisor *supervisor, pid_t pid)
{
    struct watch *watch;
    MAP_FOREACH (watch, &supervisor->watches)
        if (!watch->identity.id && watch->pid == pid && watch->pidfd >= 0 && !pidfd_has_ended(watch->pidfd))
            return watch;
    return NULL;
}

static void consider(void *context, struct identity *identity)
{
    const struct sweep *sweep = context;
    struct supervisor *supervisor = sweep->supervisor;
    struct watch *watch = find_unverified(supervisor, identity->pid);
    if (watch) {
        watch_verify(watch, identity);
        return;
    }
    bool ours = watch_was_ours(supervisor, identity->token);
    /* One that has only just started may have its first packet on the way. */
    if (!identity->has_started || (!ours && clock_wall() - identity->state_changed < sweep->grace) ||
        supervisor->watches.count >= (size_t)supervisor->config->max_sandboxes)
        return;
    CLEANUP(closep) int pidfd = pidfd_pin(identity->pid);
    CLEANUP(identity_done) struct identity pinned = {0};
    /* Only a look after the pidfd was opened shows that it is this sandbox's. */
    if (pidfd < 0 || identity_of_pid(&supervisor->config->runsc_roots, identity->pid, &pinned) < 0 ||
        pinned.token != identity->token)
        return;
    int64_t since = identity->started;
    watch = watch_new(supervisor, identity->token, identity->pid, steal_fd(&pidfd), identity);
    if (watch && watch->identity.id)
        watch_go_blind(watch, ours ? GAP_STOPPED : GAP_UNWATCHED, since);
}

static void remove_stale_markers(const struct supervisor *supervisor)
{
    CLEANUP(closedirp) DIR *folder = opendir(beside_socket(supervisor->config, WATCHED_SUFFIX).text);
    int64_t token;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (str_to_int(str_of(entry->d_name), &token) == 0 && !watch_find(supervisor, token))
            unlinkat(supervisor->watched_folder, entry->d_name, 0);
}

void sweep(struct supervisor *supervisor, int64_t grace)
{
    struct watch *watch;
    identity_scan(&supervisor->config->runsc_roots,
                  &(struct identity_visitor){is_known, consider, &(struct sweep){supervisor, grace}});
    if (!supervisor->next_sweep && supervisor->absence == GAP_STOPPED)
        remove_stale_markers(supervisor);
    supervisor->next_sweep = clock_steady() + supervisor->config->sweep_interval;
    MAP_FOREACH (watch, &supervisor->watches) {
        if (!watch->identity.id || watch->ended)
            continue;
        enum gap_cause cause = watch->blind_cause;
        bool lost_by_us = cause == GAP_STOPPED || cause == GAP_RECONFIGURED;
        bool going_spare = cause == GAP_UNWATCHED || (cause == GAP_DETACHED && watch->blindness_reported);
        if (watch->blind_since ? lost_by_us || (going_spare && supervisor->config->attach_all)
                               : watch->attach_failed)
            watch_attach(watch);
    }
    errands_start(supervisor);
}
