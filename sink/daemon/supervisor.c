#include "daemon/supervisor.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/io.h"
#include "base/path.h"
#include "daemon/confine.h"
#include "http/server.h"
#include "ingest/socket.h"
#include "store/database.h"

#define TICK_MS 100
#define DRAIN_PATIENCE (8 * SECOND)
#define STOP_PATIENCE (10 * SECOND)
/* The worker of a daemon that was killed holds the lock while it commits. */
#define LOCK_PATIENCE (2 * SECOND)

void notify_systemd(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {AF_UNIX};
    if (!path || strlen(path) >= sizeof address.sun_path)
        return;
    str_copy(address.sun_path, sizeof address.sun_path, str_of(path));
    address.sun_path[0] = (char)(path[0] == '@' ? '\0' : path[0]);
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0)
        sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
}

static bool differ(const char *a, const char *b)
{
    return !str_equal(str_of(a), str_of(b));
}

static int check_fixed_settings(const struct config *old, const struct config *config, struct error *error)
{
    if (old && (differ(old->socket, config->socket) || differ(old->db, config->db) ||
                differ(old->listen, config->listen) || differ(old->user, config->user)))
        return error_set(error, "socket, db, listen and user cannot change without a restart");
    return 0;
}

/* Takes the setup if all goes well. Only its config is kept: the rules are the worker's business. */
static int adopt_setup(struct supervisor *supervisor, struct setup *setup, struct error *error)
{
    CLEANUP(buf_done) struct buf session = {0};
    const struct config *config = &setup->policy->config;
    TRY(check_fixed_settings(supervisor->config, config, error));
    CLEANUP(closep) int exported = files_export(&setup->policy->files);
    if (exported < 0)
        return error_errno(error, exported, "cannot pass on the configuration");
    policy_add_session(setup->policy, &session);
    struct path path = beside_socket(config, SESSION_SUFFIX);
    int r = session.failed ? -ENOMEM : replace_file(path.text, buf_str(&session), 0644);
    if (r < 0)
        return error_errno(error, r, "%s", path.text);
    if (!str_equal(buf_str(&session), buf_str(&supervisor->session))) {
        struct watch *watch;
        supervisor->session_version++;
        buf_clear(&supervisor->session);
        buf_add(&supervisor->session, buf_str(&session));
        MAP_FOREACH (watch, &supervisor->watches)
            watch->outdated = true;
    }
    closep(&supervisor->policy_fd);
    supervisor->policy_fd = steal_fd(&exported);
    counter_set(&supervisor->vitals->rules, (int64_t)setup->policy->rules->count);
    setup_done(&supervisor->setup);
    supervisor->setup = (struct setup){STEAL(setup->policy)};
    supervisor->config = config;
    ruleset_free(STEAL(supervisor->setup.policy->rules));
    malloc_trim(0);
    return 0;
}

static void reload(struct supervisor *supervisor)
{
    CLEANUP(setup_done) struct setup setup = {0};
    struct error error;
    notify_systemd("RELOADING=1");
    if (setup_load(supervisor->arguments, -1, true, &setup, &error) < 0 ||
        adopt_setup(supervisor, &setup, &error) < 0) {
        error_prefix(&error, "reload failed, and nothing has changed");
        log_failure(&error);
        counter_add(&supervisor->vitals->reload_failures, 1);
    } else {
        channel_send(supervisor->channel, &(struct message){TO_WORKER_POLICY, .fd = supervisor->policy_fd});
        watches_tick(supervisor);
    }
    notify_systemd("READY=1");
}

static void enter_phase(struct supervisor *supervisor, int phase, int64_t patience)
{
    supervisor->phase = phase;
    supervisor->phase_deadline = clock_steady() + patience;
}

static void close_listeners(struct supervisor *supervisor)
{
    if (supervisor->vitals->listening)
        unlink(supervisor->config->socket);
    counter_set(&supervisor->vitals->listening, false);
    admission_stop(supervisor);
}

static void begin_stop(struct supervisor *supervisor)
{
    struct watch *watch;
    notify_systemd("STOPPING=1");
    enter_phase(supervisor, DRAINING, DRAIN_PATIENCE + supervisor->config->kill_deadline);
    close_listeners(supervisor);
    /* What is queued can still be read, and then each stream ends. */
    MAP_FOREACH (watch, &supervisor->watches)
        for (size_t i = 0; i < watch->stream_count; i++)
            shutdown(watch->streams[i].fd, SHUT_RD);
    supervisor_advance(supervisor);
}

static void on_upgrade_checked(void *context, const char *failure, int output)
{
    struct supervisor *supervisor = context;
    supervisor->upgrade_check = NULL;
    if (failure) {
        log_error("not upgrading: %s did not pass its check: %s", supervisor->program, failure);
    } else if (supervisor->phase == RUNNING) {
        notify_systemd("RELOADING=1");
        enter_phase(supervisor, UPGRADING, DRAIN_PATIENCE);
        supervisor_advance(supervisor);
    }
}

/* Once it has replaced us, a program that rejects our configuration would take every connection with it. */
static void begin_upgrade(struct supervisor *supervisor)
{
    CLEANUP(policy_freep) struct policy *policy = NULL;
    struct error error;
    /* A config that we cannot read may be meant for the new program, which is about to check it. */
    if (policy_new(supervisor->arguments, -1, &policy, &error) == 0 &&
        check_fixed_settings(supervisor->config, &policy->config, &error) < 0) {
        log_error("not upgrading: %s", error.text);
        return;
    }
    CLEANUP(freep) char **argv = arguments_repeat(supervisor->arguments, supervisor->program, "--check");
    int r = !argv ? -ENOMEM
                  : command_start(&supervisor->loop, (const char *const *)argv, STOP_PATIENCE,
                                  on_upgrade_checked, supervisor, &supervisor->upgrade_check);
    if (r < 0)
        log_error("not upgrading: %s: %s", supervisor->program, strerror(-r));
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct supervisor *supervisor = handle->data;
    if (supervisor->phase >= DRAINING)
        return;
    if (number == SIGHUP)
        reload(supervisor);
    else if (number != SIGUSR2)
        begin_stop(supervisor);
    else if (supervisor->phase == RUNNING && !supervisor->upgrade_check)
        begin_upgrade(supervisor);
}

static bool is_quiet(const struct supervisor *supervisor)
{
    const struct watch *watch;
    MAP_FOREACH (watch, &supervisor->watches)
        if (watch_is_busy(watch) || (supervisor->phase == DRAINING && watch->stream_count))
            return false;
    return true;
}

void supervisor_advance(struct supervisor *supervisor)
{
    struct error error;
    bool overdue = clock_steady() > supervisor->phase_deadline;
    if (supervisor->phase < UPGRADING)
        return;
    if (supervisor->phase == STOPPING) {
        if (!supervisor->worker)
            uv_stop(&supervisor->loop);
        else if (overdue)
            uv_process_kill(supervisor->worker, SIGKILL);
    } else if (!overdue && !is_quiet(supervisor)) {
        return;
    } else if (supervisor->phase == DRAINING) {
        channel_send(supervisor->channel, &MESSAGE(TO_WORKER_STOP, 0, true));
        enter_phase(supervisor, STOPPING, STOP_PATIENCE);
    } else if (supervisor->worker) {
        channel_send(supervisor->channel, &MESSAGE(TO_WORKER_STOP, 0, false));
    } else if (upgrade_exec(supervisor, &error) < 0) {
        log_failure(&error);
        supervisor->phase = RUNNING;
        notify_systemd("READY=1");
    }
}

static int start_listening(struct supervisor *supervisor, struct error *error)
{
    const struct config *config = supervisor->config;
    struct stat status;
    if (supervisor->control_listener < 0) {
        TRY(supervisor->control_listener = socket_listen(beside_socket(config, CONTROL_SUFFIX).text, error));
        control_start(supervisor);
    }
    if (supervisor->listener < 0)
        TRY(supervisor->listener = socket_listen(config->socket, error));
    supervisor->socket_inode = stat(config->socket, &status) == 0 ? status.st_ino : 0;
    counter_set(&supervisor->vitals->listening, true);
    admission_start(supervisor);
    return 0;
}

void supervisor_worker_ready(struct supervisor *supervisor)
{
    struct error error;
    struct watch *watch;
    MAP_FOREACH (watch, &supervisor->watches)
        watch_introduce(watch);
    if (supervisor->phase == STARTING) {
        if (start_listening(supervisor, &error) < 0) {
            log_failure(&error);
            supervisor->exit_status = -EIO;
            begin_stop(supervisor);
            return;
        }
        supervisor->phase = RUNNING;
        sweep(supervisor, 0);
        notify_systemd("READY=1");
        log_info("version " SANDWATCH_VERSION " is listening on %s with %" PRId64 " rules%s",
                 supervisor->config->socket, (int64_t)supervisor->vitals->rules,
                 supervisor->config->audit ? ", in audit mode" : "");
    }
    channel_send(supervisor->channel, &MESSAGE(TO_WORKER_SYNCED, 0, supervisor->absence));
}

void supervisor_worker_gone(struct supervisor *supervisor, bool cleanly)
{
    /* After an upgrade there are connections to keep, so then we try again and again. */
    bool never_started = supervisor->phase == STARTING && supervisor->listener < 0;
    if (never_started || (supervisor->phase == STOPPING && !cleanly))
        supervisor->exit_status = -ECHILD;
    if (never_started)
        enter_phase(supervisor, STOPPING, 0);
    supervisor_advance(supervisor);
}

static void check_socket_file(struct supervisor *supervisor)
{
    struct stat status;
    bool present =
        stat(supervisor->config->socket, &status) == 0 && status.st_ino == supervisor->socket_inode;
    if (!present && supervisor->vitals->listening)
        log_error("%s has been removed or replaced, so new sandboxes cannot reach us; restart sandwatch",
                  supervisor->config->socket);
    counter_set(&supervisor->vitals->listening, present);
}

static void on_tick(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->data;
    int64_t now = clock_steady();
    if (now / SECOND != supervisor->vitals->supervisor_beat / SECOND) {
        notify_systemd("WATCHDOG=1");
        if (supervisor->phase == RUNNING)
            check_socket_file(supervisor);
    }
    counter_set(&supervisor->vitals->supervisor_beat, now);
    keeper_tick(supervisor);
    admission_tick(supervisor);
    if (supervisor->phase == RUNNING && now >= supervisor->next_sweep)
        sweep(supervisor, MIN(supervisor->config->sweep_interval, SECOND) + SECOND / 2);
    watches_tick(supervisor);
    supervisor_advance(supervisor);
}

/* The worker's user gets the store's files, and their folder if that is plainly ours. */
static int hand_over_store(const struct config *config, bool made_folder, struct error *error)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    const struct passwd *user;
    struct path path;
    TRY(user_find(config->user, &user, error));
    str_copy(path.text, sizeof path.text, path_directory(str_of(config->db)));
    if ((made_folder || str_is(path_basename(str_of(path.text)), "sandwatch")) &&
        chown(path.text, user->pw_uid, user->pw_gid) < 0)
        return error_errno(error, errno, "cannot give %s to %s", path.text, config->user);
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        struct stat status;
        snprintf(path.text, sizeof path.text, "%s%s", config->db, suffixes[i]);
        /* That user can plant links here. */
        CLEANUP(closep) int fd = open(path.text, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
            fchownat(fd, "", user->pw_uid, user->pw_gid, AT_EMPTY_PATH) < 0)
            return error_errno(error, errno, "cannot give %s to %s", path.text, config->user);
    }
    return 0;
}

static int claim_store(struct supervisor *supervisor, const struct config *config, struct error *error)
{
    int made_folder = make_parent_folders(config->db, 0700), r = database_inspect(config->db, error);
    if (made_folder < 0)
        return error_errno(error, made_folder, "cannot make the folder for %s", config->db);
    if (r < 0 && r != -ENOENT)
        return r;
    int64_t deadline = clock_steady() + LOCK_PATIENCE;
    while ((supervisor->store_lock = database_lock(config->db, error)) == -EBUSY && clock_steady() < deadline)
        clock_sleep(20 * MILLISECOND);
    TRY(supervisor->store_lock);
    return config->user ? hand_over_store(config, made_folder, error) : 0;
}

static int claim_paths(struct supervisor *supervisor, const struct config *config, struct error *error)
{
    struct path folder = beside_socket(config, WATCHED_SUFFIX);
    TRY(socket_check_vacant(config->socket, error));
    TRY(socket_check_vacant(beside_socket(config, CONTROL_SUFFIX).text, error));
    TRY(claim_store(supervisor, config, error));
    int r = make_parent_folders(config->socket, 0755);
    if (r < 0 || (mkdir(folder.text, 0700) < 0 && errno != EEXIST))
        return error_errno(error, r < 0 ? r : errno, "%s", folder.text);
    supervisor->watched_folder = open(folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (supervisor->watched_folder < 0)
        return error_errno(error, errno, "%s", folder.text);
    if (flock(supervisor->watched_folder, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, "%s: another sandwatch is starting there", config->socket);
    if (config->listen) {
        TRY(supervisor->http_fd = http_listen(config->listen, error));
        log_info("the console is at http://%s/ and its token is in %s",
                 http_address(supervisor->http_fd).text,
                 config->token_file ? config->token_file : beside_socket(config, TOKEN_SUFFIX).text);
    }
    return 0;
}

static int make_vitals(struct supervisor *supervisor, struct error *error)
{
    int fd = supervisor->vitals_fd = memfd_create("sandwatch-vitals", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, sizeof *supervisor->vitals) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) < 0 || vitals_map(fd, &supervisor->vitals) < 0)
        return error_errno(error, errno, "cannot make shared memory");
    counter_set(&supervisor->vitals->started, clock_wall());
    return 0;
}

static void prepare_process(struct supervisor *supervisor)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR2};
    struct rlimit files;
    sigset_t handled;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        uv_signal_init(&supervisor->loop, &supervisor->signals[i]);
        supervisor->signals[i].data = supervisor;
        uv_signal_start(&supervisor->signals[i], on_signal, numbers[i]);
        sigaddset(&handled, numbers[i]);
    }
    sigprocmask(SIG_UNBLOCK, &handled, NULL); /* an upgrade blocks them on the way here */
    uv_timer_init(&supervisor->loop, &supervisor->tick);
    uv_timer_init(&supervisor->loop, &supervisor->retry_timer);
    supervisor->tick.data = supervisor->retry_timer.data = supervisor;
    supervisor->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    /* As it was named, links and all: an upgrade may be a link that now points elsewhere. */
    str_copy(supervisor->program, sizeof supervisor->program,
             str_of((const char *)getauxval(AT_EXECFN))); // NOLINT(performance-no-int-to-ptr)
}

static int start(struct supervisor *supervisor, struct error *error)
{
    CLEANUP(setup_done) struct setup setup = {0};
    JSON_AUTO json_t *inheritance = upgrade_inheritance();
    prepare_process(supervisor);
    TRY(make_vitals(supervisor, error));
    TRY(setup_load(supervisor->arguments, -1, true, &setup, error));
    if (inheritance)
        upgrade_take_descriptors(supervisor, inheritance);
    else
        TRY(claim_paths(supervisor, &setup.policy->config, error));
    TRY(adopt_setup(supervisor, &setup, error));
    if (inheritance)
        upgrade_take_sandboxes(supervisor, inheritance);
    if (supervisor->control_listener >= 0) /* so that operators are heard even if no worker can start */
        control_start(supervisor);
    uv_timer_start(&supervisor->tick, on_tick, 0, TICK_MS);
    log_never_block();
    return keeper_start(supervisor, error);
}

static void close_handle(uv_handle_t *handle, void *context)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void tear_down(struct supervisor *supervisor)
{
    int *fds[] = {&supervisor->vitals_fd,      &supervisor->policy_fd,       &supervisor->store_lock,
                  &supervisor->watched_folder, &supervisor->http_fd,         &supervisor->spare_fd,
                  &supervisor->listener,       &supervisor->control_listener};
    control_stop(supervisor);
    command_cancel(supervisor->upgrade_check);
    for (uint32_t cursor = 0; supervisor->watches.count; cursor = 0)
        watch_free(map_next(&supervisor->watches, &cursor));
    uv_timer_stop(&supervisor->tick);
    for (size_t i = 0; i < COUNT(supervisor->signals); i++)
        uv_unref((uv_handle_t *)&supervisor->signals[i]);
    uv_run(&supervisor->loop, UV_RUN_DEFAULT); /* reaps the commands that were cancelled */
    uv_walk(&supervisor->loop, close_handle, NULL);
    uv_run(&supervisor->loop, UV_RUN_DEFAULT);
    uv_loop_close(&supervisor->loop);
    for (size_t i = 0; i < COUNT(fds); i++)
        closep(fds[i]);
    map_done(&supervisor->watches);
    map_done(&supervisor->watches_by_name);
    buf_done(&supervisor->session);
    setup_done(&supervisor->setup);
}

int supervisor_run(const struct arguments *arguments, struct error *error)
{
    struct supervisor supervisor = {.arguments = arguments,
                                    .vitals_fd = -1,
                                    .policy_fd = -1,
                                    .store_lock = -1,
                                    .watched_folder = -1,
                                    .http_fd = -1,
                                    .spare_fd = -1,
                                    .listener = -1,
                                    .control_listener = -1,
                                    .absence = GAP_STOPPED};
    TAILQ_INIT(&supervisor.newcomers);
    int r = uv_loop_init(&supervisor.loop);
    if (r < 0)
        return error_errno(error, r, "cannot start");
    r = start(&supervisor, error);
    if (r == 0) {
        uv_run(&supervisor.loop, UV_RUN_DEFAULT);
        r = supervisor.exit_status;
        error->text[0] = '\0'; /* the cause has been logged */
    }
    tear_down(&supervisor);
    return r;
}
