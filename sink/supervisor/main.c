/* sandwatch-supervisor, which `sandwatch run` becomes. */
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/io.h"
#include "base/scheduling.h"
#include "link/start.h"
#include "supervisor/control/control.h"
#include "supervisor/lifecycle.h"
#include "supervisor/sandboxes/registry.h"
#include "supervisor/upgrade/handover.h"

static int find_core_program(struct supervisor *supervisor, struct error *error)
{
    struct path path = beside_own_program(CORE_PROGRAM);
    if (!getenv(PROGRAM_VARIABLE))
        return error_set(error, SUPERVISOR_PROGRAM " is started by `sandwatch run`");
    str_copy(supervisor->named_program.text, sizeof supervisor->named_program.text,
             str_of(getenv(PROGRAM_VARIABLE)));
    unsetenv(PROGRAM_VARIABLE);
    CLEANUP(closep) int fd = open(path.text, O_PATH | O_CLOEXEC);
    /* Above the descriptors that are put in place for a child, which needs this one until it has started. */
    if (fd < 0 || (supervisor->program_fd = fcntl(fd, F_DUPFD_CLOEXEC, WORKER_FD_END)) < 0)
        return error_errno(error, errno, "%s", path.text);
    snprintf(supervisor->program.text, sizeof supervisor->program.text, "/proc/self/fd/%d",
             supervisor->program_fd);
    return 0;
}

static int prepare(struct supervisor *supervisor, struct error *error)
{
    struct rlimit files;
    prctl(PR_SET_NAME, MAIN_PROGRAM); /* for pkill and pidof */
    mallopt(M_ARENA_MAX, 1);
    ask_for_short_turns();
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_cur = files.rlim_max, .rlim_max = files.rlim_max});
    supervisor->inheritance = handover_receive();
    TRY(find_core_program(supervisor, error));
    supervisor->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    supervisor->counters_fd = shared_memory_file("sandwatch-counters", sizeof *supervisor->counters);
    supervisor->ledger_fd = shared_memory_file("sandwatch-ledger", LEDGER_SIZE);
    supervisor->vault_fd = growing_memory_file("sandwatch-vault");
    int r = MIN(MIN(supervisor->counters_fd, supervisor->ledger_fd), supervisor->vault_fd);
    if (r < 0 || (r = counters_map(supervisor->counters_fd, &supervisor->counters)) < 0)
        return error_errno(error, r, "cannot make shared memory");
    counter_set(&supervisor->counters->started, clock_wall());
    return 0;
}

/* With the daemon gone, this is how `status` and `doctor` can say why. */
static void leave_failure_note(const struct supervisor *supervisor)
{
    if (supervisor->failure.text[0] && supervisor->watched_folder >= 0 && supervisor->config &&
        !supervisor->listener_poll.data)
        (void)replace_file(beside_socket(supervisor->config, FAILURE_SUFFIX).text,
                           str_of(supervisor->failure.text), 0600);
}

static void close_handle(uv_handle_t *handle, void *context)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void tear_down(struct supervisor *supervisor)
{
    int *fds[] = {&supervisor->counters_fd,      &supervisor->ledger_fd, &supervisor->store_lock,
                  &supervisor->watched_folder,   &supervisor->http_fd,   &supervisor->spare_fd,
                  &supervisor->vault_fd,         &supervisor->calls_fd,  &supervisor->listener,
                  &supervisor->control_listener, &supervisor->program_fd};
    control_stop(supervisor);
    registry_done(supervisor);
    file_watch_free(supervisor->file_watch);
    uv_timer_stop(&supervisor->tick);
    for (size_t i = 0; i < COUNT(supervisor->signals); i++)
        uv_unref((uv_handle_t *)&supervisor->signals[i]);
    uv_run(&supervisor->loop, UV_RUN_DEFAULT); /* reaps the commands that were cancelled */
    uv_walk(&supervisor->loop, close_handle, NULL);
    uv_run(&supervisor->loop, UV_RUN_DEFAULT);
    if (uv_loop_close(&supervisor->loop) < 0)
        log_error("the supervisor's loop has handles that were never closed");
    fading_map_done(&supervisor->lease_tries);
    for (size_t i = 0; i < COUNT(fds); i++)
        closep(fds[i]);
    for (enum action action = 0; action < ACTION_COUNT; action++)
        rate_limit_done(&supervisor->limits[action]);
    buf_done(&supervisor->final_outcomes);
    buf_done(&supervisor->session);
    json_decref(supervisor->inheritance);
    snapshot_free(supervisor->snapshot);
}

static int supervise(const struct arguments *arguments, struct error *error)
{
    struct supervisor supervisor = {.arguments = arguments,
                                    .store_lock = -1,
                                    .watched_folder = -1,
                                    .http_fd = -1,
                                    .calls_fd = -1,
                                    .vault_fd = -1,
                                    .listener = -1,
                                    .control_listener = -1,
                                    .worker.absence = GAP_STOPPED};
    TAILQ_INIT(&supervisor.connections);
    TRY(prepare(&supervisor, error));
    int r = uv_loop_init(&supervisor.loop);
    if (r < 0)
        return error_errno(error, r, "cannot start");
    lifecycle_begin(&supervisor);
    uv_run(&supervisor.loop, UV_RUN_DEFAULT);
    leave_failure_note(&supervisor);
    tear_down(&supervisor);
    *error = supervisor.failure;
    return error->text[0] ? -EIO : 0;
}

int main(int argc, char **argv)
{
    CLEANUP(arguments_done) struct arguments arguments = {0};
    struct error error;
    if (arguments_parse(argc, argv, &arguments, &error) == 0 && supervise(&arguments, &error) == 0)
        return EXIT_SUCCESS;
    log_failure(&error);
    return EXIT_FAILURE;
}
