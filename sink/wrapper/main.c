/* sandwatch-runsc, which an engine runs in place of runsc. It ends by becoming runsc, so that stdio,
 * terminals, signals, pid files and the exit status are runsc's own. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/path.h"
#include "runsc/paused.h"
#include "wrapper/announcement.h"

/* With the file that the daemon keeps beside its socket, the engine has named the daemon too. */
static void follow_session(struct config *config, const char *session)
{
    struct str path = str_of(session);
    if (str_ends(path, STR(SESSION_SUFFIX)) && path_is_absolute(path))
        config->socket = str_or(arena_copy(&config->arena, str_head(path, path.len - strlen(SESSION_SUFFIX))),
                                str_of(config->socket))
                             .ptr;
}

/* A slip in the config must not keep an engine from stopping its containers. */
static int load_config(const struct command_line *line, struct files *files, struct config *ret,
                       struct error *error)
{
    struct arguments arguments = {.as_root = geteuid() == 0, .lenient = true, .quiet = true};
    struct path beside = beside_own_program("sandwatch.yaml"); /* on a node that the chart set up */
    if (access(beside.text, F_OK) == 0)
        setenv("SANDWATCH_CONFIG", beside.text, false);
    if (config_load(&arguments, files, ret, error) < 0) {
        if (command_line_makes_sandbox(line) || command_line_is(line, "exec"))
            log_warning("%s; using the default settings", error->text);
        config_done(ret);
        setenv("SANDWATCH_CONFIG", "/dev/null", true);
        TRY(config_load(&arguments, files, ret, error));
    }
    follow_session(ret, line->session);
    return 0;
}

/* The daemon may have been given the setting as an option, and then only its trace configuration shows it. */
static bool fails_open(const struct config *config)
{
    CLEANUP(buf_done) struct buf text = {.limit = MIB};
    (void)read_file(beside_socket(config, SESSION_SUFFIX).text, &text);
    JSON_AUTO json_t *session = json_parse(buf_str(&text));
    return config->fail_open ||
           json_is_true(
               json_at(json_array_get(json_at(session, "trace_session.sinks"), 0), "ignore_setup_error"));
}

/* Leaves a child to pass on the pid, once we are runsc. It holds nothing of the engine's. */
static int start_follower(struct announcement *announcement, struct error *error)
{
    CLEANUP(closep) int pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);
    pid_t child = pidfd < 0 ? -1 : fork();
    if (child)
        return child < 0 ? error_errno(error, errno, "cannot fork") : 0;
    setsid();
    dup2(pidfd, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    announcement_follow(announcement, STDIN_FILENO);
    announcement_tidy(announcement);
    _exit(0);
}

/* Returns as announcement_send does. `ret_flag` is left empty unless runsc needs one more. */
static int announce(const struct config *config, const struct command_line *line, struct buf *ret_flag,
                    struct error *error)
{
    CLEANUP(announcement_done) struct announcement announcement = {0};
    int r = announcement_init(&announcement, config, line, false, error);
    if (r < 0 && !announcement.is_unknown)
        return r;
    if (r == 0)
        r = announcement_send(&announcement, error);
    if (r < 0 && fails_open(config))
        return 0;
    if (r < 0 && !announcement.is_unknown)
        error_prefix(error, "the exec cannot be judged, and fail_open is off");
    if (r != 0)
        return r;
    if (announcement.owns_pid_file)
        buf_printf(ret_flag, "--internal-pid-file=%s", announcement.pid_file.text);
    return start_follower(&announcement, error);
}

static int find_runsc(const struct config *config, const struct command_line *line,
                      char path[static PATH_MAX], struct error *error)
{
    char real[PATH_MAX];
    const char *name = line->next ? line->next : config->runsc;
    /* A node that the chart set up has a link to its runsc beside us. */
    bool is_beside = strcmp(name, "runsc") == 0 && !find_program("runsc", path);
    if (!find_program(is_beside ? beside_own_program("runsc").text : name, path))
        return error_set(error, "%s was not found; name it with `runsc` in sandwatch.yaml", name);
    if (realpath(path, real) && strcmp(real, own_program().text) == 0)
        return error_set(error, "%s is this wrapper; name the real one with `runsc` in sandwatch.yaml", path);
    return 0;
}

/* Returns only on failure. */
static int become_runsc(const struct config *config, const struct command_line *line,
                        const struct buf *exec_flag, struct error *error)
{
    CLEANUP(buf_done) struct buf argv = {0}, session_flag = {0};
    struct path session = beside_socket(config, SESSION_SUFFIX);
    char path[PATH_MAX];
    TRY(find_runsc(config, line, path, error));
    /* After a reboot it is gone until the daemon has run, and runsc would fail for want of it. */
    bool is_missing =
        command_line_makes_sandbox(line) && access(line->session ? line->session : session.text, F_OK) < 0;
    if (is_missing && !config->fail_open)
        return error_set(error, "%s is missing, since sandwatch has not run; start it, or set fail_open",
                         line->session ? line->session : session.text);
    BUF_PUSH(&argv, (char *){path});
    buf_printf(&session_flag, "--" SESSION_FLAG "=%s", session.text);
    if (!line->session && !is_missing)
        BUF_PUSH(&argv, session_flag.data);
    for (size_t i = 0; line->words[i]; i++) {
        bool is_dropped = (line->tty_flag && i == line->tty_flag) ||
                          command_line_is_part_of(line, i, line->next_flag) ||
                          (is_missing && command_line_is_part_of(line, i, line->session_flag));
        if (!is_dropped)
            BUF_PUSH(&argv, line->words[i]);
        if (i == line->subcommand && exec_flag->len)
            BUF_PUSH(&argv, exec_flag->data);
    }
    BUF_PUSH(&argv, (char *){NULL});
    if (argv.failed || session_flag.failed || exec_flag->failed)
        return error_errno(error, ENOMEM, "arguments");
    execv(path, BUF_ITEMS(&argv, char *));
    return error_errno(error, errno, "%s", path);
}

/* Docker and containerd show a failure only from this file. */
static void append_to_log(const char *path, const struct error *error)
{
    CLEANUP(buf_done) struct buf line = {0};
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    JSON_AUTO json_t *entry = json_pack("{so,ss,ss}", "msg", json_text(str_of(error->text)), "level", "error",
                                        "time", time_rfc3339(clock_wall()).text);
    json_add(&line, entry);
    buf_add_char(&line, '\n');
    (void)write_all(fd, buf_str(&line));
}

int main(int argc, char **argv)
{
    CLEANUP(command_line_done) struct command_line line;
    CLEANUP(files_done) struct files files = {0};
    CLEANUP(config_done) struct config config = {0};
    CLEANUP(buf_done) struct buf exec_flag = {0};
    struct error error;
    command_line_parse(argv + (argc > 0), &line);
    if (paused_intercept(&line))
        return EXIT_SUCCESS;
    int r = load_config(&line, &files, &config, &error);
    if (r == 0 && line.container)
        r = announce(&config, &line, &exec_flag, &error);
    if (r == 0)
        r = become_runsc(&config, &line, &exec_flag, &error);
    log_failure(&error);
    if (line.log)
        append_to_log(line.log, &error);
    return r > 0 ? r : EXIT_WITHHELD;
}
