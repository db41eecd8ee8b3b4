/* `exec` and `verdict`: what a server that runs tool calls uses. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/pidfd.h"
#include "calls/naming.h"
#include "cli/commands.h"
#include "cli/table.h"
#include "wrapper/announcement.h"

#define EXIT_NOT_RELEASED 3
/* For runsc to notice that the call's first process has been killed. */
#define EXIT_TIMEOUT (2 * SECOND)

struct execution {
    const struct config *config;
    json_t *place; /* the daemon's "root", "container" and "runsc" */
    struct announcement announcement;
    int pidfd, signals;
    struct held {
        int fd;
        struct buf bytes;
    } held[2]; /* stdout and stderr */
    int64_t printed;
    int status;       /* runsc's */
    int interruption; /* the exit status, if we ended the call ourselves */
    bool started;
};

static void execution_done(struct execution *execution)
{
    json_decref(execution->place);
    announcement_done(&execution->announcement);
    closep(&execution->pidfd);
    closep(&execution->signals);
    for (size_t i = 0; i < COUNT(execution->held); i++) {
        closep(&execution->held[i].fd);
        buf_done(&execution->held[i].bytes);
    }
}

static int prepare(struct execution *execution, const struct strings *operands, struct error *error)
{
    JSON_AUTO json_t *header =
        json_pack("{ss,so}", "command", "locate", "target", json_text(str_of(operands->items[0])));
    TRY(control_ask(execution->config,
                    &(struct control_request){.header = header,
                                              .timeout = config_long_deadline(execution->config),
                                              .repeatable = true},
                    &execution->place, error));
    struct command_line line = {.root = json_str_at(execution->place, "root").ptr,
                                .container = json_str_at(execution->place, "container").ptr,
                                .program = (char **)operands->items + 1};
    return announcement_init(&execution->announcement, execution->config, &line, true, error);
}

static void *relay_input(void *pipe_end)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char bytes[64 * KIB];
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (ssize_t len; poll(&input, 1, -1) > 0 && (len = read(STDIN_FILENO, bytes, sizeof bytes)) > 0;)
        if (write_all(*(int *)pipe_end, (struct str){bytes, (size_t)len}) < 0)
            break;
    closep(pipe_end);
    return NULL;
}

/* An input that is open for writing too, as a terminal or a socket is, would be a way round. */
static int redirect_input(posix_spawn_file_actions_t *redirections, int *their_end)
{
    static int ends[2]; /* the thread may outlast any caller */
    pthread_t thread;
    if (isatty(STDIN_FILENO))
        return -posix_spawn_file_actions_addopen(redirections, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if ((fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    *their_end = ends[0];
    TRY(-pthread_create(&thread, NULL, relay_input, &ends[1]));
    pthread_detach(thread);
    return -posix_spawn_file_actions_adddup2(redirections, ends[0], STDIN_FILENO);
}

static int redirect_output(struct execution *execution, posix_spawn_file_actions_t *redirections,
                           int their_ends[static 2])
{
    for (int i = 0; i < 2; i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return -errno;
        execution->held[i] =
            (struct held){.fd = ends[0], .bytes.limit = (size_t)execution->config->max_output + 2};
        their_ends[i] = ends[1];
        TRY(-posix_spawn_file_actions_adddup2(redirections, ends[1], STDOUT_FILENO + i));
    }
    return 0;
}

static int spawn_runsc(struct execution *execution, const struct strings *operands, pid_t *ret,
                       struct error *error)
{
    CLEANUP(buf_done) struct buf argv = {0};
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t redirections;
    const char *head[] = {json_str_at(execution->place, "runsc").ptr,
                          "--root",
                          json_str_at(execution->place, "root").ptr,
                          json_is_true(json_at(execution->place, "overrides_flags"))
                              ? "--allow-flag-override"
                              : "--allow-flag-override=false",
                          "exec",
                          "--internal-pid-file",
                          execution->announcement.pid_file.text,
                          "--",
                          json_str_at(execution->place, "container").ptr};
    int their_ends[3] = {-1, -1, -1};
    buf_add_bytes(&argv, head, sizeof head);
    buf_add_bytes(&argv, operands->items + 1, operands->count * sizeof *operands->items); /* with its NULL */
    posix_spawn_file_actions_init(&redirections);
    int r = argv.failed ? -ENOMEM : 0;
    if (r == 0 && execution->config->hold_output)
        r = redirect_input(&redirections, &their_ends[STDIN_FILENO]);
    if (r == 0 && execution->config->hold_output)
        r = redirect_output(execution, &redirections, &their_ends[STDOUT_FILENO]);
    if (r == 0)
        r = -posix_spawnp(ret, head[0], &redirections, NULL, BUF_ITEMS(&argv, char *), environ);
    for (size_t i = 0; i < COUNT(their_ends); i++)
        closep(&their_ends[i]);
    if (r == 0)
        r = execution->pidfd = pidfd_pin(*ret);
    return r < 0 ? error_errno(error, r, "cannot run %s", head[0]) : 0;
}

/* Takes what is in the pipe now, and no more: a background process may go on writing. */
static void take_output(struct execution *execution, struct held *held)
{
    char bytes[64 * KIB];
    int waiting = 0;
    ioctl(held->fd, FIONREAD, &waiting);
    for (ssize_t len; waiting > 0 && (len = read(held->fd, bytes, MIN(sizeof bytes, (size_t)waiting))) > 0;
         waiting -= (int)len) {
        execution->printed += len;
        if (execution->printed <= execution->config->max_output)
            buf_add_bytes(&held->bytes, bytes, (size_t)len);
    }
}

/* Returns once runsc has ended, or with the exit status that an interruption earns. */
static int await_runsc(struct execution *execution, int64_t timeout)
{
    enum { ENDED, SIGNALS, OUTPUT };
    struct pollfd polled[] = {[ENDED] = {.fd = execution->pidfd, .events = POLLIN},
                              [SIGNALS] = {.fd = execution->signals, .events = POLLIN},
                              [OUTPUT] = {.fd = execution->held[0].fd, .events = POLLIN},
                              {.fd = execution->held[1].fd, .events = POLLIN}};
    struct signalfd_siginfo signal;
    for (int64_t deadline = clock_steady() + timeout; !polled[ENDED].revents;) {
        int64_t left = MAX(deadline - clock_steady(), 0);
        ppoll(polled, COUNT(polled), timeout ? TIMESPEC(left) : NULL, NULL);
        if (polled[SIGNALS].revents && read(execution->signals, &signal, sizeof signal) > 0)
            return 128 + (int)signal.ssi_signo;
        for (size_t i = 0; i < COUNT(execution->held); i++) {
            take_output(execution, &execution->held[i]);
            if (polled[OUTPUT + i].revents & POLLHUP)
                polled[OUTPUT + i].fd = -1;
        }
        if (timeout && !left && !polled[ENDED].revents)
            return EXIT_TIMED_OUT;
    }
    return 0;
}

static int run(struct execution *execution, const struct strings *operands, struct error *error)
{
    sigset_t endings;
    pid_t runsc;
    int status;
    TRY(spawn_runsc(execution, operands, &runsc, error));
    /* runsc would leave the call running. */
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    execution->signals = signalfd(-1, &endings, SFD_CLOEXEC);

    execution->started = announcement_follow(&execution->announcement, execution->pidfd);
    execution->interruption = await_runsc(execution, execution->started ? execution->config->timeout : 1);
    if (execution->interruption && execution->started &&
        announcement_stop(&execution->announcement, error) < 0)
        log_failure(error);
    if (execution->interruption && await_runsc(execution, execution->started ? EXIT_TIMEOUT : 1))
        pidfd_kill(execution->pidfd);
    if (waitpid(runsc, &status, 0) < 0)
        return error_errno(error, errno, "runsc");
    execution->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return 0;
}

static int release_output(const struct execution *execution, struct error *error)
{
    if (execution->printed > execution->config->max_output)
        return error_set(error,
                         "The call printed more than the limit of %s, so none of its output is shown. Write "
                         "it to a file, and print a part.",
                         size_format(execution->config->max_output).text);
    for (int i = 0; i < 2; i++) {
        const struct buf *bytes = &execution->held[i].bytes;
        int r = bytes->failed ? -ENOMEM : write_all(STDOUT_FILENO + i, buf_str(bytes));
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
    if (execution->interruption == EXIT_TIMED_OUT && execution->started) {
        error_format(error, "The call was stopped at its time limit of %s.",
                     duration_format(execution->config->timeout).text);
        return EXIT_TIMED_OUT;
    }
    if (execution->interruption && execution->started) {
        error->text[0] = '\0';
        return execution->interruption;
    }
    if (announcement_ask_verdict(&execution->announcement, &verdict, error) < 0) {
        error_prefix(error, "%s",
                     holds ? "The output is withheld, because there is no verdict" : "there is no verdict");
        return holds ? EXIT_WITHHELD : execution->status;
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
        .config = invocation->config, .pidfd = -1, .signals = -1, .held = {{.fd = -1}, {.fd = -1}}};
    int r = execute(&execution, &invocation->operands, invocation->error);
    if (invocation->error->text[0])
        log_info("%s", invocation->error->text);
    return r < 0 ? EXIT_WITHHELD : r;
}

int command_verdict(struct invocation *invocation)
{
    const struct config *config = invocation->config;
    bool of_call = arguments_have(invocation->arguments, "call");
    if (of_call == arguments_have(invocation->arguments, "sandbox"))
        return usage_error(invocation, "give either --call ID or --sandbox ID");
    if (of_call && call_check_id(str_of(config->call), "--call", invocation->error) < 0)
        return -EUSERS;
    JSON_AUTO json_t *header = json_pack("{ss}", "command", "verdict"), *verdict = NULL;
    JSON_AUTO json_t *question = json_pack("{so}", of_call ? "call" : "sandbox",
                                           json_text(str_of(of_call ? config->call : config->sandbox)));
    struct control_request request = {
        .header = header, .payload = question, .timeout = config_answer_deadline(config), .repeatable = true};
    TRY(control_ask(config, &request, &verdict, invocation->error));
    TRY(print_json(verdict, invocation->error));
    return json_is_true(json_at(verdict, "release")) ? 0 : EXIT_NOT_RELEASED;
}
