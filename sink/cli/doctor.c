/* Checks a host, and says how to mend what is wrong. Without --live, it changes nothing and sends no alert.
 */
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/io.h"
#include "base/path.h"
#include "base/pidfd.h"
#include "cli/child.h"
#include "cli/table.h"
#include "cli/trial.h"
#include "ingest/socket.h"
#include "link/store_file.h"
#include "runsc/command_line.h"
#include "runsc/identity.h"
#include "supervisor/reload/checker.h"
#include "worker/confined/confine.h"
#include "worker/setup.h"

#define LOW_DISK ((int64_t)(64 * MIB))
/* The inode that the kernel gives the first pid namespace. */
#define HOST_PID_NAMESPACE 0xEFFFFFFC
#define FLAG SESSION_FLAG

enum grade { GOOD, DOUBTFUL, BAD };

struct examination {
    const struct config *config;
    struct setup *setup; /* NULL if it does not load */
    json_t *status;      /* NULL if the daemon is not running */
    struct error why_no_status;
    json_t *sessions_seen;
    struct buf out;
    size_t failures, roots;
};

static void examination_done(struct examination *exam)
{
    setup_unref(exam->setup);
    json_decref(exam->status);
    json_decref(exam->sessions_seen);
    buf_done(&exam->out);
}

PRINTF(5)
static void find(struct examination *exam, enum grade grade, const char *topic, const char *fix,
                 const char *format, ...)
{
    static const char *const grades[] = {"ok", "warn", "FAIL"};
    struct error finding;
    va_list args;
    va_start(args, format);
    vsnprintf(finding.text, sizeof finding.text, format, args);
    va_end(args);
    buf_printf(&exam->out, "%-4s  %-13s  ", grades[grade], topic);
    text_add_printable(&exam->out, str_head(str_of(finding.text), strcspn(finding.text, "\n")));
    buf_printf(&exam->out, grade == GOOD ? "\n" : "\n%21sfix: %s\n", "", fix);
    exam->failures += grade == BAD;
}

static void check_runsc(struct examination *exam)
{
    CLEANUP(buf_done) struct buf version = {0};
    char path[PATH_MAX];
    struct error error;
    if (!find_program(exam->config->runsc, path))
        find(exam, BAD, "runsc", "install runsc, or name it with --runsc", "%s was not found",
             exam->config->runsc);
    else if (child_run((const char *[]){path, "--version", NULL}, config_long_deadline(exam->config),
                       &version, &error) < 0)
        find(exam, BAD, "runsc", "install a working runsc, or name it with --runsc", "it does not run: %s",
             error.text);
    else
        find(exam, GOOD, "runsc", NULL, "%s", buf_text(&version));
}

static void on_worker_tried(void *context, const char *failure, int output)
{
    JSON_AUTO json_t *result = NULL;
    struct error error = {.text = "it runs under its confinement"};
    int r = checker_result(failure, output, &result, &error);
    find(context, r < 0 ? BAD : GOOD, "worker",
         "allow seccomp and changing user here; `sandwatch run --check` tries it again", "%s", error.text);
}

static void check_worker(struct examination *exam, const struct arguments *arguments)
{
    CLEANUP(closep) int files = files_export(&exam->setup->rulebook->files);
    struct command *command;
    uv_loop_t loop;
    if (files < 0 || uv_loop_init(&loop) < 0)
        return;
    int r = checker_start(&loop, "/proc/self/exe", arguments, files, on_worker_tried, exam, &command);
    if (r < 0)
        on_worker_tried(exam, strerror(-r), -1);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
}

static bool check_root(void *context, const char *root)
{
    struct examination *exam = context;
    bool readable = access(root, R_OK | X_OK) == 0;
    find(exam, readable ? GOOD : BAD, "roots", "run sandwatch as root", "%s%s", root,
         readable ? "" : " cannot be read");
    exam->roots++;
    return false;
}

/* `text` follows the flag's name, in JSON, TOML, a script or a command line. */
static void check_session_file(struct examination *exam, const char *user, const char *text)
{
    CLEANUP(buf_done) struct buf contents = {.limit = MIB}, current = {0};
    struct path ours = beside_socket(exam->config, SESSION_SUFFIX), named;
    text += strspn(text, " =\"',\n");
    str_copy(named.text, sizeof named.text, str_head(str_of(text), strcspn(text, " \"',\n")));
    if (!exam->setup || json_object_get(exam->sessions_seen, named.text))
        return;
    json_object_set_new_nocheck(exam->sessions_seen, named.text, json_true());
    rulebook_add_session(exam->setup->rulebook, &current);
    int r = read_file(named.text, &contents);
    if (exam->status) { /* the daemon may have been given rules that we were not */
        buf_clear(&current);
        (void)read_file(ours.text, &current);
    }
    JSON_AUTO json_t *theirs = json_parse(buf_str(&contents)), *wanted = json_parse(buf_str(&current));
    const char *fix = "name the file that `sandwatch setup` shows, which the daemon keeps up to date";
    if (strcmp(named.text, ours.text) == 0)
        find(exam, r < 0 ? BAD : GOOD, "trace config", "start sandwatch, which writes it", "%s uses %s%s",
             user, named.text, r < 0 ? ", which is missing" : "");
    else if (json_equal(theirs, wanted))
        find(exam, DOUBTFUL, "trace config", fix, "%s uses %s, a copy that will not follow the rules", user,
             named.text);
    else
        find(exam, BAD, "trace config", fix, "%s uses %s, which is %s", user, named.text,
             r < 0 ? "missing" : "a stale copy");
}

static void check_sandbox(void *context, struct identity *identity)
{
    CLEANUP(buf_done) struct buf cmdline = {.limit = MIB};
    struct examination *exam = context;
    char text[NAME_MAX + 16];
    snprintf(text, sizeof text, "/proc/%d/cmdline", identity->pid);
    (void)read_file(text, &cmdline);
    snprintf(text, sizeof text, "sandbox %s", identity->id);
    for (struct str rest = buf_str(&cmdline), word; str_split(&rest, '\0', &word);)
        if (str_starts(word, STR("--" FLAG "=")) && word.len > strlen("--" FLAG "="))
            check_session_file(exam, text, word.ptr + strlen("--" FLAG));
}

/* Appends what the files that the engine reads hold. */
static void read_engine(const struct config *config, const struct engine *engine, struct buf *contents,
                        json_t **ret_faults)
{
    CLEANUP(plan_done) struct plan plan;
    struct error error;
    plan_init(&plan, config, &error);
    int r = engine_make_plan(engine, &plan);
    plan_add_texts(&plan, contents);
    if (r < 0 && strstr(buf_text(contents), "runsc"))
        plan_add_fault(&plan, false, "correct that, or make the change that `sandwatch setup` shows by hand",
                       "%s", error.text);
    *ret_faults = json_incref(plan.faults);
}

/* After a reboot there is no trace configuration, and only the wrapper, by its own config, can do without. */
static void check_fail_open(struct examination *exam, const struct engine *engine, bool is_wrapped)
{
    CLEANUP(buf_done) struct buf session = {.limit = MIB};
    (void)read_file(beside_socket(exam->config, SESSION_SUFFIX).text, &session);
    JSON_AUTO json_t *parsed = json_parse(buf_str(&session));
    bool fails_open = exam->config->fail_open ||
                      json_is_true(json_at(json_array_get(json_at(parsed, "trace_session.sinks"), 0),
                                           "ignore_setup_error"));
    if (fails_open && !(is_wrapped && exam->config->fail_open))
        find(exam, DOUBTFUL, "fail_open",
             "set fail_open in sandwatch.yaml, and have the engine run " WRAPPER_PROGRAM,
             "after a reboot, %s starts no sandbox until sandwatch has run", engine->name);
}

static void check_engine(struct examination *exam, const struct engine *engine)
{
    CLEANUP(buf_done) struct buf contents = {.limit = MIB};
    JSON_AUTO json_t *faults = NULL;
    const char *fix = "run `sandwatch setup ENGINE --apply`";
    const json_t *fault;
    size_t i;
    read_engine(exam->config, engine, &contents, &faults);
    json_array_foreach (faults, i, fault)
        find(exam, json_is_true(json_at(fault, "is_grave")) ? BAD : DOUBTFUL, engine->name,
             json_str_at(fault, "fix").ptr, "%s", json_str_at(fault, "text").ptr);
    const char *flag = strstr(buf_text(&contents), FLAG);
    bool is_wrapped = strstr(buf_text(&contents), WRAPPER_PROGRAM);
    if (flag && !is_wrapped)
        find(exam, DOUBTFUL, "tool calls", fix, "%s runs runsc itself, so its execs bypass " WRAPPER_PROGRAM,
             engine->name);
    if (flag || is_wrapped)
        check_fail_open(exam, engine, is_wrapped);
    if (flag)
        check_session_file(exam, engine->name, flag + strlen(FLAG));
    else if (!is_wrapped && !json_array_size(faults) && strstr(buf_text(&contents), "runsc"))
        find(exam, BAD, "trace config", fix, "%s runs runsc without --" FLAG, engine->name);
}

/* Root cannot trust a state file that a user can write: it could name any process. */
static void check_rootless(struct examination *exam)
{
    CLEANUP(globfree) glob_t roots = {0};
    const char *fix = "run that engine as root, and give containers other users with --user";
    if (geteuid() != 0)
        find(exam, DOUBTFUL, "rootless", fix,
             "a rootless engine cannot reach root's socket, and its sandboxes are in a user namespace from "
             "which we cannot act");
    glob("/run/user/[1-9]*/runsc", GLOB_ONLYDIR, NULL, &roots);
    for (size_t i = 0; geteuid() == 0 && i < roots.gl_pathc; i++)
        find(exam, DOUBTFUL, "rootless", fix,
             "sandboxes under %s are not watched: a user can write their state files, so root cannot act on "
             "them",
             roots.gl_pathv[i]);
}

static void try_engines(struct examination *exam, const struct engine *chosen)
{
    size_t tried = 0;
    for (size_t i = 0; i < ENGINE_COUNT; i++) {
        CLEANUP(buf_done) struct buf contents = {.limit = MIB};
        JSON_AUTO json_t *faults = NULL;
        read_engine(exam->config, engines[i], &contents, &faults);
        if (chosen ? chosen != engines[i] : !strstr(buf_text(&contents), "runsc"))
            continue;
        struct error failure;
        int r = trial_prove(engines[i], exam->config, &failure);
        const char *fix = "mend what is marked above, or run `sandwatch setup ENGINE --apply`";
        if (r < 0 && strstr(failure.text, "in root network namespace"))
            fix = "this runsc is too old for this kernel: install a newer one, or give it --network=host";
        if (r < 0 && strstr(failure.text, "unsupported option type"))
            fix = "ctr cannot give settings to a gVisor shim from before May 2026; start a pod, and see "
                  "`sandwatch status`";
        find(exam, r < 0 ? BAD : GOOD, engines[i]->name, fix, "%s",
             r < 0 ? failure.text : "a sandbox was started, seen, named and killed");
        tried++;
    }
    if (!tried)
        find(exam, BAD, "live", "run `sandwatch setup ENGINE --apply`, or name one with --engine",
             "no engine is set up for runsc");
}

static void check_engines(struct examination *exam)
{
    for (size_t i = 0; i < ENGINE_COUNT; i++)
        check_engine(exam, engines[i]);
    check_rootless(exam);
    roots_visit(&exam->config->runsc_roots, check_root, exam);
    if (!exam->roots)
        find(exam, DOUBTFUL, "roots",
             "start a sandbox; if one is running, name its runsc --root with --runsc-root",
             "no runsc root exists yet, so nothing could be killed");
    identity_scan(&exam->config->runsc_roots,
                  &(struct identity_visitor){.visit = check_sandbox, .context = exam});
}

static void check_output(struct examination *exam, const json_t *output)
{
    enum grade grade = json_int_at(output, "set_aside") ? DOUBTFUL : GOOD;
    const char *fix = "see `sandwatch outputs list`";
    if (!str_is(json_str_at(output, "state"), "ok")) {
        grade = BAD;
        fix = "check its address and credentials with `sandwatch outputs test`";
    }
    find(exam, grade, "outputs", fix, "%s: %s, %" PRId64 " waiting %s", json_str_at(output, "name").ptr,
         json_str_at(output, "state").ptr, json_int_at(output, "waiting"), json_str_at(output, "error").ptr);
}

static void check_socket(struct examination *exam)
{
    const char *fix = "start or restart the daemon: systemctl restart sandwatch, or sandwatch run";
    CLEANUP(closep) int fd = socket_connect(exam->config->socket);
    if (!exam->status)
        find(exam, BAD, "socket", fix, "%s", exam->why_no_status.text);
    else if (fd < 0)
        find(exam, BAD, "socket", fix, "%s: %s", exam->config->socket, strerror(-fd));
    else
        find(exam, GOOD, "socket", NULL, "%s", exam->config->socket);
}

static void check_daemon(struct examination *exam)
{
    const json_t *status = exam->status, *item;
    size_t i;
    json_array_foreach (json_at(status, "problems"), i, item)
        find(exam, BAD, "health", "see `sandwatch status`, and the daemon's log", "%s",
             json_string_value(item));
    if (json_str_at(status, "worker_error").len)
        find(exam, BAD, "worker", "remove that cause; another worker is tried every few seconds", "%s",
             json_str_at(status, "worker_error").ptr);
    int64_t unwatched = json_int_at(status, "sandboxes.unwatched"),
            unverified = json_int_at(status, "sandboxes.unverified");
    find(exam, unwatched ? BAD : GOOD, "coverage",
         "`sandwatch status` names them, and `sandwatch attach ID` takes one on",
         "%" PRId64 " sandboxes are watched, and %" PRId64 " are not",
         json_int_at(status, "sandboxes.watched"), unwatched);
    if (unverified)
        find(exam, BAD, "identity", "add their runsc --root with --runsc-root",
             "%" PRId64 " sandboxes have no state file under the roots, and cannot be killed", unverified);
    find(exam, json_int_at(status, "unannounced_execs") ? DOUBTFUL : GOOD, "tool calls",
         "point the engine at it, as `sandwatch setup` shows; such an exec is a gap, and has no verdict",
         "%" PRId64 " calls, and %" PRId64 " execs that bypassed " WRAPPER_PROGRAM,
         json_int_at(status, "calls"), json_int_at(status, "unannounced_execs"));
    find(exam, json_int_at(status, "networks.failed") ? BAD : GOOD, "witness",
         "give the daemon CAP_SYS_ADMIN, CAP_NET_RAW and CAP_NET_ADMIN, or set no_witness",
         "%" PRId64 " sandboxes' networks are witnessed, and %" PRId64 " could not be",
         json_int_at(status, "networks.witnessed"), json_int_at(status, "networks.failed"));
    json_array_foreach (json_at(status, "outputs"), i, item)
        check_output(exam, item);
}

static void check_kernel(struct examination *exam)
{

    struct stat namespace;
    CLEANUP(closep) int pidfd = pidfd_pin(getpid());
    bool hosts = stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == HOST_PID_NAMESPACE;
    bool works =
        json_int_at(exam->status, "sandboxes.watched") > json_int_at(exam->status, "sandboxes.unverified");
    if (hosts || works)
        find(exam, GOOD, "pid namespace", NULL, "%s", hosts ? "the host's" : "shared with the sandboxes");
    else
        find(exam, json_int_at(exam->status, "sandboxes.unverified") ? BAD : DOUBTFUL, "pid namespace",
             "run sandwatch in the host's: --pid=host, or hostPID: true",
             "not the host's, so sandboxes outside it cannot be identified");
    find(exam, pidfd < 0 ? BAD : GOOD, "kernel", "use Linux 5.6 or later", "pidfds %s",
         pidfd < 0 ? "do not work" : "work");
    find(exam, landlock_version() ? GOOD : DOUBTFUL, "confinement",
         "use Linux 5.13 or later with Landlock enabled, and set --user", "Landlock is %savailable",
         landlock_version() ? "" : "not ");
}

static void check_disk(struct examination *exam)
{
    const struct config *config = exam->config;
    struct path folder;
    struct statvfs disk = {0};
    struct stat file = {0};
    struct error error;
    int r = store_file_inspect(config->db, &error);
    if (r < 0 && r != -ENOENT)
        find(exam, BAD, "store", "name another file with --db", "%s", error.text);
    struct str nearest = str_of(config->db);
    do {
        nearest = path_directory(nearest);
        str_copy(folder.text, sizeof folder.text, nearest.ptr ? nearest : STR("."));
    } while (statvfs(folder.text, &disk) < 0 && nearest.len > 1);
    stat(config->db, &file);
    int64_t available = (int64_t)(disk.f_bavail * disk.f_frsize);
    enum grade grade = available + file.st_size < config->max_size ? DOUBTFUL : GOOD;
    if (disk.f_flag & ST_RDONLY || access(folder.text, W_OK) < 0)
        find(exam, BAD, "disk", "make it writable, or name another --db", "%s cannot be written to",
             folder.text);
    else
        find(exam, available < LOW_DISK ? BAD : grade, "disk", "free some space, or lower max_size",
             "%s is free in %s, and the store may grow to %s", size_format(available).text, folder.text,
             config->max_size ? size_format(config->max_size).text : "any size");
}

static void check_config(struct examination *exam, const struct arguments *arguments)
{
    struct error error;
    if (setup_new(arguments, -1, &exam->setup, &error) < 0 ||
        config_check_for_daemon(exam->config, &error) < 0 || setup_compile(exam->setup, &error) < 0) {
        setup_unref(STEAL(exam->setup));
        find(exam, BAD, "config", "correct that file; `sandwatch run --check` shows more", "%s", error.text);
        return;
    }
    const struct rulebook *rulebook = exam->setup->rulebook;
    find(exam, GOOD, "config", NULL, "%zu rules, %zu profiles, %zu outputs", rulebook->rules->count,
         rulebook->profiles.count, exam->setup->outputs.count);
    check_worker(exam, arguments);
}

int command_doctor(struct invocation *invocation)
{
    CLEANUP(examination_done)
    struct examination exam = {.config = invocation->config, .sessions_seen = json_object()};
    const struct engine *chosen =
        exam.config->engine ? engine_find(exam.config->engine, invocation->error) : NULL;
    if (exam.config->engine && !chosen)
        return -EUSERS;
    check_config(&exam, invocation->arguments);
    (void)ask_daemon(invocation->config, "status", NULL, &exam.status, &exam.why_no_status);
    check_runsc(&exam);
    check_engines(&exam);
    check_kernel(&exam);
    check_disk(&exam);
    check_socket(&exam);
    if (exam.status)
        check_daemon(&exam);
    if (exam.status && (exam.config->live || chosen))
        try_engines(&exam, chosen);
    TRY(print(&exam.out, invocation->error));
    return exam.failures ? error_set(invocation->error, "%zu checks failed", exam.failures) : 0;
}
