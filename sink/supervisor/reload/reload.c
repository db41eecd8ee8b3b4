#include "supervisor/reload/reload.h"

#include <malloc.h>

#include "base/io.h"
#include "supervisor/control/clients.h"
#include "supervisor/notify.h"
#include "supervisor/sandboxes/registry.h"

int reload_read_files(struct supervisor *supervisor, load_callback *callback)
{
    struct load_options options = {.arguments = supervisor->arguments,
                                   .checker = supervisor->program.text,
                                   .watch = &supervisor->file_watch,
                                   .callback = callback,
                                   .context = supervisor};
    assert(!supervisor->load);
    return load_start(&supervisor->loop, &options, &supervisor->load);
}

static bool differ(const char *a, const char *b)
{
    return !str_equal(str_of(a), str_of(b));
}

int reload_check_fixed_settings(const struct supervisor *supervisor, const struct config *config,
                                struct error *error)
{
    const struct config *old = supervisor->config;
    if (differ(old->socket, config->socket) || differ(old->db, config->db) ||
        differ(old->listen, config->listen) || differ(old->user, config->user))
        return error_set(error, "socket, db, listen and user cannot change without a restart");
    if (differ(old->calls_listen, config->calls_listen) || !old->tls_key != !config->tls_key)
        return error_set(error, "calls_listen cannot change, nor TLS be turned on or off, without a restart");
    return 0;
}

void reload_adopt(struct supervisor *supervisor, struct snapshot *snapshot)
{
    snapshot_free(supervisor->snapshot);
    supervisor->snapshot = snapshot;
    supervisor->config = &snapshot->config;
    counter_set(&supervisor->counters->rules, json_int_at(snapshot->verdict, "rules"));
    malloc_trim(0);
}

int reload_publish_session(struct supervisor *supervisor, const struct snapshot *snapshot,
                           struct error *error)
{
    CLEANUP(buf_done) struct buf written = {.limit = MIB};
    struct str session = json_str_at(snapshot->verdict, "session");
    struct path path = beside_socket(&snapshot->config, SESSION_SUFFIX);
    struct supervised *sandbox;
    if (read_file(path.text, &written) < 0 || !str_equal(buf_str(&written), session)) {
        int r = replace_file(path.text, session, 0644);
        if (r < 0)
            return error_errno(error, r, "%s", path.text);
    }
    counter_set(&supervisor->counters->session_stale, false);
    if (str_equal(session, buf_str(&supervisor->session)))
        return 0;
    supervisor->session_version++;
    buf_clear(&supervisor->session);
    buf_add(&supervisor->session, session);
    MAP_FOREACH (sandbox, &supervisor->sandboxes)
        sandbox->tracing.outdated = true;
    return 0;
}

static void refuse(struct supervisor *supervisor, struct error error)
{
    error_prefix(&error, "reload failed, and nothing has changed");
    log_failure(&error);
    counter_add(&supervisor->counters->reload_failures, 1);
    clients_report_reload(supervisor, error.text);
}

static void on_loaded(void *context, struct snapshot *snapshot, const struct error *failure)
{
    struct supervisor *supervisor = context;
    struct error error = *failure;
    supervisor->load = NULL;
    if (!snapshot || reload_check_fixed_settings(supervisor, &snapshot->config, &error) < 0 ||
        reload_publish_session(supervisor, snapshot, &error) < 0) {
        snapshot_free(snapshot);
        refuse(supervisor, error);
    } else {
        reload_adopt(supervisor, snapshot);
        /* Even a worker that is not ready yet has the files from before. */
        channel_send(supervisor->worker.channel, &MESSAGE_WITH_FD(TO_WORKER_FILES, 0, snapshot->exported));
        registry_tick(supervisor);
        clients_report_reload(supervisor, NULL);
    }
    notify_systemd("READY=1");
    if (supervisor->reload_wanted)
        reload_request(supervisor);
}

void reload_request(struct supervisor *supervisor)
{
    supervisor->reload_wanted = supervisor->load || supervisor->phase != PHASE_RUNNING;
    if (supervisor->reload_wanted)
        return;
    if (reload_read_files(supervisor, on_loaded) < 0)
        refuse(supervisor, (struct error){.text = "out of memory"});
    else
        notify_systemd("RELOADING=1");
}

void reload_tick(struct supervisor *supervisor)
{
    struct error unused;
    if (supervisor->counters->session_stale &&
        reload_publish_session(supervisor, supervisor->snapshot, &unused) == 0)
        log_info("the trace configuration has been written");
    if (supervisor->config->watch_files && supervisor->file_watch && !supervisor->load &&
        file_watch_poll(supervisor->file_watch, &supervisor->loop))
        supervisor->reload_wanted = true;
    if (supervisor->reload_wanted)
        reload_request(supervisor);
}
