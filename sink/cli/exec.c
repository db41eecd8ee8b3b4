/* `exec`: runs a tool call. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/pidfd.h"
#include "cli/exec_process.h"
#include "cli/exec_result.h"
#include "link/question.h"
#include "wrapper/lease.h"

/* For runsc to notice that the call's first process has been killed. */
#define EXIT_TIMEOUT (2 * SECOND)
/* Where runsc finds the process file. */
#define PROCESS_FD 3
#define PROCESS_FILE "/proc/self/fd/3"

struct execution {
    const struct config *config;
    json_t *place; /* the daemon's "root", "container" and "runsc" */
    struct announcement announcement;
    struct command_line line;
    struct relays relays;
    struct exec_result result;
    int pidfd, signals, lease;
    int status; /* runsc's */
    int signal; /* the one that interrupted us, if any */
    bool started;
};

static void execution_done(struct execution *execution)
{
    json_decref(execution->place);
    announcement_done(&execution->announcement);
    buf_done(&execution->line.env);
    exec_result_done(&execution->result);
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

static int locate(struct execution *execution, struct str id, struct error *error)
{
    JSON_AUTO json_t *header = json_pack("{ss,so}", "command", "locate", "target", json_text(id));
    struct control_request request = {
        .header = header, .timeout = config_long_deadline(execution->config), .repeatable = true};
    return control_ask(execution->config, &request, &execution->place, error);
}

static void note_sandbox_is_gone(struct execution *execution, struct error *error)
{
    struct error cause = *error;
    execution->result.verdict = json_pack("{sb}", "replace_sandbox", true);
    error_format(error, "%s. If it has ended, start a new sandbox.", cause.text);
}

/* Root knows only ids. Names come from sandboxes' files, so the worker has them. */
static int find_container(struct execution *execution, struct str name, struct error *error)
{
    struct error unused;
    int r = locate(execution, name, error);
    if (r != -EINVAL)
        return r;
    CLEANUP(question_done)
    struct question question = {.request =
                                    json_pack("{ss,so}", "ask", "resolve", "sandbox", json_text(name))};
    if (question_ask(execution->config, &question, &unused) < 0)
        return r;
    if (json_at(question.answer, "container"))
        return locate(execution, json_str_at(question.answer, "container"), error);
    if (json_is_true(json_at(question.answer, "replace_sandbox")))
        note_sandbox_is_gone(execution, error);
    else
        error_format(error, "%.*s", STR_ARG(json_str_at(question.answer, "failure")));
    return r;
}

static int prepare(struct execution *execution, const struct invocation *invocation, struct error *error)
{
    const struct config *config = execution->config;
    struct command_line *line = &execution->line;
    TRY(exec_process_read_options(invocation, line));
    TRY(find_container(execution, str_of(invocation->operands.items[0]), error));
    execution->relays.records_input = config->record_input;
    execution->relays.merges = config->merge_output;
    execution->relays.keeps_ends = config->truncate;
    int r = relays_open(&execution->relays, exec_hold_limit(config));
    if (r < 0)
        return error_errno(error, r, "cannot make the call's stdio");
    line->root = json_str_at(execution->place, "root").ptr;
    line->container = json_str_at(execution->place, "container").ptr;
    line->has_console = execution->relays.is_terminal;
    line->program = (char **)invocation->operands.items + 1;
    r = announcement_init(&execution->announcement, config, line, true, error);
    if (execution->announcement.is_unknown)
        note_sandbox_is_gone(execution, error);
    return r;
}

static int spawn_runsc(struct execution *execution, pid_t *ret, struct error *error)
{
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t redirections;
    CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    CLEANUP(closep) int process = exec_process_file(execution->announcement.container, &execution->line);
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

/* Returns true once runsc has ended; false at the deadline, which may be 0, at a signal, or as the output
 * passes its limit. */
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
        bool had_overflowed = execution->relays.has_overflowed;
        relays_advance(&execution->relays, polled);
        if (execution->relays.has_overflowed && !had_overflowed)
            break;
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
    bool has_timed_out = !execution->signal && !execution->relays.has_overflowed;
    int r = execution->started ? announcement_stop(&execution->announcement, has_timed_out, error)
                               : error_set(error, "runsc has not started it yet");
    bool has_ended =
        execution->started && await_runsc(execution, clock_steady() + (r < 0 ? 0 : EXIT_TIMEOUT));
    if (!has_ended && execution->started)
        pidfd_kill(execution->pidfd);
    if (r == 0 || (has_ended && r != -EBUSY))
        return 0;
    error_prefix(error, "The call %s, but may still be running",
                 has_timed_out ? "ran out of time" : "was interrupted");
    return r;
}

static int run(struct execution *execution, struct error *error)
{
    int64_t timeout = execution->config->timeout, deadline = timeout ? clock_steady() + timeout : 0;
    pid_t runsc;
    int status;
    catch_signals(execution);
    TRY(execution->lease = lease_take(&execution->announcement, timeout, error));
    TRY(spawn_runsc(execution, &runsc, error));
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

static int explain_timeout(const struct execution *execution, struct error *error)
{
    const struct exec_result *result = &execution->result;
    bool is_withheld = exec_holds_output(execution->config) && !result->is_released;
    error_format(error, "The call was stopped at its time limit of %s.%s",
                 duration_format(execution->config->timeout).text,
                 is_withheld ? " Its output is withheld." : "");
    return EXIT_TIMED_OUT;
}

/* Returns the exit status, with any message as the error. */
static int conclude(struct execution *execution, struct error *error)
{
    bool holds = exec_holds_output(execution->config);
    error->text[0] = '\0';
    if (execution->signal)
        return 128 + execution->signal;
    if (exec_result_ask(&execution->result, execution->announcement.call, &execution->relays, error) < 0) {
        error_prefix(error, "%s",
                     holds ? "The output is withheld, because there is no verdict" : "there is no verdict");
        return holds ? EXIT_WITHHELD : execution->status;
    }
    const json_t *verdict = execution->result.verdict;
    if (str_is(json_str_at(verdict, "ended_by"), "timeout"))
        return explain_timeout(execution, error);
    if (execution->relays.has_overflowed && holds)
        return error_set(error,
                         "The call printed more than the limit of %s, so none of its output is shown. Write "
                         "it to a file, and print a part.",
                         size_format(execution->config->max_output).text);
    bool is_stopped = str_is(json_str_at(verdict, "verdict"), "stopped") && !json_at(verdict, "audit");
    bool has_lost_sandbox = !execution->started && json_is_true(json_at(verdict, "replace_sandbox"));
    if (is_stopped || (holds && !execution->result.is_released)) {
        error_format(error, "%.*s", STR_ARG(json_str_at(verdict, "reason")));
        return is_stopped ? EXIT_STOPPED : EXIT_WITHHELD;
    }
    if (!execution->started)
        return error_set(error, "runsc did not start the call%s",
                         has_lost_sandbox ? ". Start a new sandbox." : "");
    return execution->status;
}

/* After the verdict, by which time the secrets that the call has come upon are known. */
static void record_input(const struct execution *execution)
{
    const json_t *call = execution->announcement.call;
    struct error error;
    CLEANUP(question_done)
    struct question question = {.request = json_pack("{ss,sO,sO}", "ask", "input", "key",
                                                     json_at(call, "key"), "call", json_at(call, "id")),
                                .body = {buf_str(&execution->relays.input)},
                                .part_count = 1};
    int r = question_ask(execution->config, &question, &error);
    if (r < 0 || json_at(question.answer, "failure"))
        log_warning("the call's input was not recorded: %s",
                    r < 0 ? error.text : json_str_at(question.answer, "failure").ptr);
}

static int execute(struct execution *execution, const struct invocation *invocation, struct error *error)
{
    TRY(prepare(execution, invocation, error));
    int r = announcement_send(&execution->announcement, error);
    execution->result.verdict = json_incref(execution->announcement.refusal);
    if (r != 0)
        return r;
    TRY(run(execution, error));
    r = conclude(execution, error);
    if (execution->relays.input.len)
        record_input(execution);
    return r;
}

int command_exec(struct invocation *invocation)
{
    CLEANUP(execution_done)
    struct execution execution = {.config = invocation->config,
                                  .result.config = invocation->config,
                                  .relays = RELAYS_NONE,
                                  .pidfd = -1,
                                  .signals = -1,
                                  .lease = -1};
    struct error failure;
    tidy_inheritance();
    int status = execute(&execution, invocation, invocation->error);
    if (status < 0)
        status = execution.signal ? 128 + execution.signal : EXIT_WITHHELD;
    if (exec_result_print(&execution.result, execution.announcement.call, status, invocation->error->text,
                          &failure) == 0)
        return status;
    log_info("%s", failure.text);
    return EXIT_WITHHELD;
}
