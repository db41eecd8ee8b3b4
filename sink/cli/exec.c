/* `exec`: runs a tool call. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/pidfd.h"
#include "cli/commands.h"
#include "cli/relay.h"
#include "wrapper/lease.h"

/* For runsc to notice that the call's first process has been killed. */
#define EXIT_TIMEOUT (2 * SECOND)
/* Where runsc finds the process file, which keeps the arguments and variables off its command line. */
#define PROCESS_FD 3
#define PROCESS_FILE "/proc/self/fd/3"

struct execution {
    const struct config *config;
    json_t *place; /* the daemon's "root", "container" and "runsc" */
    struct announcement announcement;
    struct relays relays;
    int pidfd, signals, lease;
    int status; /* runsc's */
    int signal; /* the one that interrupted us, if any */
    bool started;
};

static void execution_done(struct execution *execution)
{
    json_decref(execution->place);
    announcement_done(&execution->announcement);
    relays_done(&execution->relays);
    closep(&execution->pidfd);
    closep(&execution->signals);
    closep(&execution->lease);
}

/* A caller may leave us with no stdin, or deaf to our children. */
static void tidy_inheritance(void)
{
    for (int fd = 0; fd < STDIO_COUNT; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)!open("/dev/null", O_RDWR);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
}

static int prepare(struct execution *execution, const struct strings *operands, struct error *error)
{
    const struct config *config = execution->config;
    JSON_AUTO json_t *header =
        json_pack("{ss,so}", "command", "locate", "target", json_text(str_of(operands->items[0])));
    TRY(control_ask(config,
                    &(struct control_request){
                        .header = header, .timeout = config_long_deadline(config), .repeatable = true},
                    &execution->place, error));
    int r = relays_open(&execution->relays, config->hold_output ? (size_t)config->max_output : 0);
    if (r < 0)
        return error_errno(error, r, "cannot make the call's stdio");
    struct command_line line = {.root = json_str_at(execution->place, "root").ptr,
                                .container = json_str_at(execution->place, "container").ptr,
                                .has_console = execution->relays.is_terminal,
                                .program = (char **)operands->items + 1};
    return announcement_init(&execution->announcement, config, &line, true, error);
}

/* Older runsc would otherwise run it as root, whatever the container's user. */
static int make_process_file(const struct execution *execution, const struct strings *operands)
{
    static const char *const inherited[] = {"user", "cwd", "env", "capabilities", "noNewPrivileges"};
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *process = json_pack("{s[],sb}", "args", "terminal", execution->relays.is_terminal);
    for (size_t i = 0; i < COUNT(inherited); i++)
        json_object_set(process, inherited[i],
                        json_at(json_at(execution->announcement.container, "spec.process"), inherited[i]));
    for (size_t i = 1; i < operands->count; i++)
        json_array_append_new(json_at(process, "args"), json_text(str_of(operands->items[i])));
    json_add(&text, process);
    return text.failed ? -ENOMEM : memory_file("process", buf_str(&text));
}

static int spawn_runsc(struct execution *execution, const struct strings *operands, pid_t *ret,
                       struct error *error)
{
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t redirections;
    CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    CLEANUP(closep) int process = make_process_file(execution, operands);
    const char *argv[] = {json_str_at(execution->place, "runsc").ptr,
                          "--root",
                          json_str_at(execution->place, "root").ptr,
                          json_is_true(json_at(execution->place, "overrides_flags"))
                              ? "--allow-flag-override"
                              : "--allow-flag-override=false",
                          "exec",
                          "--internal-pid-file",
                          execution->announcement.pid_file.text,
                          "--process",
                          PROCESS_FILE,
                          "--",
                          json_str_at(execution->place, "container").ptr,
                          NULL};
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&redirections);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    /* A signal to our group must not end runsc between starting the call and writing its pid. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK |
                                              (execution->relays.is_terminal ? 0 : POSIX_SPAWN_SETPGROUP));
    int r = MIN(process, 0);
    for (int fd = 0; r == 0 && fd <= PROCESS_FD; fd++)
        r = -posix_spawn_file_actions_adddup2(&redirections,
                                              fd == PROCESS_FD ? process : execution->relays.theirs[fd], fd);
    if (r == 0)
        r = -posix_spawnp(ret, argv[0], &redirections, &attributes, (char **)argv, environ);
    relays_close_theirs(&execution->relays);
    if (r == 0)
        r = execution->pidfd = pidfd_pin(*ret);
    return r < 0 ? error_errno(error, r, "cannot run %s", argv[0]) : 0;
}

/* Returns true once runsc has ended; false at the deadline, which may be 0, or at a signal. */
static bool await_runsc(struct execution *execution, int64_t deadline)
{
    enum { ENDED = STDIO_COUNT, SIGNALS };
    struct pollfd polled[] = {[ENDED] = {.fd = execution->pidfd, .events = POLLIN},
                              [SIGNALS] = {.fd = execution->signals, .events = POLLIN}};
    struct signalfd_siginfo signal;
    for (int64_t left = 1; left && !polled[ENDED].revents;) {
        left = deadline ? MAX(deadline - clock_steady(), 0) : 1;
        relays_prepare(&execution->relays, polled);
        ppoll(polled, COUNT(polled), deadline ? TIMESPEC(left) : NULL, NULL);
        relays_advance(&execution->relays, polled);
        if (polled[SIGNALS].revents && read(execution->signals, &signal, sizeof signal) > 0) {
            execution->signal = (int)signal.ssi_signo;
            return false;
        }
    }
    return polled[ENDED].revents;
}

static void catch_signals(struct execution *execution)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction inherited;
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < COUNT(endings); i++)
        if (sigaction(endings[i], NULL, &inherited) == 0 &&
            (endings[i] != SIGHUP || inherited.sa_handler != SIG_IGN))
            sigaddset(&caught, endings[i]);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    execution->signals = signalfd(-1, &caught, SFD_CLOEXEC);
}

/* Fails if the call may still be running. Its lease is then left to the daemon. */
static int cut_short(struct execution *execution, struct error *error)
{
    int r = execution->started ? announcement_stop(&execution->announcement, !execution->signal, error)
                               : error_set(error, "runsc has not started it yet");
    bool has_ended =
        execution->started && await_runsc(execution, clock_steady() + (r < 0 ? 0 : EXIT_TIMEOUT));
    if (!has_ended && execution->started)
        pidfd_kill(execution->pidfd);
    if (r == 0 || (has_ended && r != -EBUSY))
        return 0;
    error_prefix(error, "The call %s, but may still be running",
                 execution->signal ? "was interrupted" : "ran out of time");
    return r;
}

static int run(struct execution *execution, const struct strings *operands, struct error *error)
{
    int64_t timeout = execution->config->timeout, deadline = timeout ? clock_steady() + timeout : 0;
    pid_t runsc;
    int status;
    catch_signals(execution);
    TRY(execution->lease = lease_take(&execution->announcement, timeout, error));
    TRY(spawn_runsc(execution, operands, &runsc, error));
    execution->started = announcement_follow(&execution->announcement, execution->pidfd);
    int r = await_runsc(execution, execution->started ? deadline : 1) ? 0 : cut_short(execution, error);
    relays_finish(&execution->relays);
    TRY(r);
    if (waitpid(runsc, &status, 0) < 0)
        return error_errno(error, errno, "runsc");
    execution->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    /* If runsc was killed by another, the call lives on. */
    if (WIFEXITED(status) || !execution->started)
        lease_end(&execution->announcement);
    return 0;
}

static int release_output(const struct execution *execution, struct error *error)
{
    if (execution->relays.has_overflowed)
        return error_set(error,
                         "The call printed more than the limit of %s, so none of its output is shown. Write "
                         "it to a file, and print a part.",
                         size_format(execution->config->max_output).text);
    for (int fd = STDOUT_FILENO; fd < STDIO_COUNT; fd++) {
        const struct buf *bytes = &execution->relays.each[fd].bytes;
        int r = bytes->failed ? -ENOMEM : write_all(fd, buf_str(bytes));
        if (r < 0)
            return error_errno(error, r, "cannot write the output");
    }
    return 0;
}

/* Returns the exit status, with any message as the error. */
static int conclude(const struct execution *execution, struct error *error)
{
    JSON_AUTO json_t *verdict = NULL;
    bool holds = execution->config->hold_output;
    error->text[0] = '\0';
    if (execution->signal)
        return 128 + execution->signal;
    if (announcement_ask_verdict(&execution->announcement, &verdict, error) < 0) {
        error_prefix(error, "%s",
                     holds ? "The output is withheld, because there is no verdict" : "there is no verdict");
        return holds ? EXIT_WITHHELD : execution->status;
    }
    if (str_is(json_str_at(verdict, "ended_by"), "timeout")) {
        error_format(error, "The call was stopped at its time limit of %s.",
                     duration_format(execution->config->timeout).text);
        return EXIT_TIMED_OUT;
    }
    bool is_stopped = str_is(json_str_at(verdict, "verdict"), "stopped");
    if (!json_is_true(json_at(verdict, "release")) && (holds || is_stopped)) {
        error_format(error, "%.*s", STR_ARG(json_str_at(verdict, "reason")));
        return is_stopped ? EXIT_STOPPED : EXIT_WITHHELD;
    }
    if (holds)
        TRY(release_output(execution, error));
    error_format(error, "%s", execution->started ? "" : "runsc did not start the call");
    return execution->started ? execution->status : EXIT_WITHHELD;
}

static int execute(struct execution *execution, const struct strings *operands, struct error *error)
{
    TRY(prepare(execution, operands, error));
    int r = announcement_send(&execution->announcement, error);
    if (r != 0)
        return r;
    TRY(run(execution, operands, error));
    return conclude(execution, error);
}

int command_exec(struct invocation *invocation)
{
    CLEANUP(execution_done)
    struct execution execution = {
        .config = invocation->config, .relays = RELAYS_NONE, .pidfd = -1, .signals = -1, .lease = -1};
    tidy_inheritance();
    int r = execute(&execution, &invocation->operands, invocation->error);
    if (invocation->error->text[0])
        log_info("%s", invocation->error->text);
    if (r < 0)
        return execution.signal ? 128 + execution.signal : EXIT_WITHHELD;
    return r;
}
