#include "wrapper/announcement.h"

#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/io.h"
#include "calls/naming.h"
#include "runsc/container.h"
#include "wrapper/probe.h"

#define PROCESS_FILE_LIMIT (4 * MIB)
#define FIRST_LOOK_INTERVAL (500 * MICROSECOND)
#define STOP_TIMEOUT (20 * SECOND)

static int read_process_file(const char *path, json_t **ret, struct error *error)
{
    CLEANUP(buf_done) struct buf text = {.limit = PROCESS_FILE_LIMIT};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "%s: the process file must be a regular file, since runsc reads it too",
                         path);
    int r = read_file(path, &text);
    if (r == -EFBIG)
        return error_set(error, "%s: the process file is larger than the limit of %zu MiB", path,
                         PROCESS_FILE_LIMIT / MIB);
    if (r < 0)
        return error_errno(error, r, "%s", path);
    json_error_t why;
    *ret = json_loadb(buf_text(&text), text.len, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &why);
    return *ret ? 0
                : error_set(error, "%s:%d: the process file is not valid JSON: %s", path, why.line, why.text);
}

/* In the form of a process file. */
static json_t *process_of_flags(const struct command_line *line, const json_t *defaults)
{
    json_t *process = json_pack("{s[],s[],sb}", "args", "env", "terminal",
                                line->has_console || (line->words && isatty(STDIN_FILENO)));
    struct str gid = str_of(line->user), uid = STR_NONE;
    int64_t number;
    for (char **word = line->program; *word; word++)
        json_array_append_new(json_at(process, "args"), json_text(str_of(*word)));
    for (size_t i = 0; i < BUF_COUNT(&line->env, const char *); i++)
        json_array_append_new(json_at(process, "env"),
                              json_text(str_of(BUF_ITEMS(&line->env, const char *)[i])));
    json_put(process, "cwd", json_text(line->cwd ? str_of(line->cwd) : json_str_at(defaults, "cwd")));
    str_split(&gid, ':', &uid);
    json_put(process, "user.uid",
             json_integer(str_to_int(uid, &number) == 0 ? number : json_int_at(defaults, "user.uid")));
    json_put(process, "user.gid",
             json_integer(str_to_int(gid, &number) == 0 ? number : json_int_at(defaults, "user.gid")));
    return process;
}

/* `name` ends with '='. The last setting wins. */
static struct str variable_of(const json_t *process, struct str name)
{
    const json_t *env = json_at(process, "env");
    for (size_t i = json_array_size(env); i--;)
        if (str_starts(json_str(json_array_get(env, i)), name))
            return str_skip(json_str(json_array_get(env, i)), name.len);
    return STR_NONE;
}

/* Engines repeat the container's environment in each exec's, and that would give all its calls one id. */
static struct str own_variable(const json_t *process, const json_t *defaults, struct str name)
{
    struct str value = variable_of(process, name);
    return str_equal(value, variable_of(defaults, name)) ? STR_NONE : str_trim(value);
}

static int name_call(json_t *call, const json_t *process, const json_t *defaults, struct error *error)
{
    struct str id = own_variable(process, defaults, STR("SANDWATCH_CALL="));
    if (id.len)
        TRY(call_check_id(id, "SANDWATCH_CALL", error));
    else
        id = call_id_of_traceparent(own_variable(process, defaults, STR("TRACEPARENT=")));
    json_put(call, "id",
             id.len ? json_text(id) : json_sprintf("%016" PRIx64, (uint64_t)json_int_at(call, "key")));
    struct str labels = str_or(variable_of(process, STR("SANDWATCH_LABELS=")),
                               variable_of(defaults, STR("SANDWATCH_LABELS=")));
    for (struct str label; str_split(&labels, ',', &label);)
        if (str_trim(label).len)
            TRY(call_add_label(json_at(call, "labels"), label, "SANDWATCH_LABELS", error));
    return 0;
}

static int name_by_options(json_t *call, const struct config *config, struct error *error)
{
    if (config->call) {
        TRY(call_check_id(str_of(config->call), "--call", error));
        json_put(call, "id", json_string(config->call));
    }
    for (size_t i = 0; i < config->labels.count; i++)
        TRY(call_add_label(json_at(call, "labels"), str_of(config->labels.items[i]), "--label", error));
    return 0;
}

static void add_texts(json_t *out, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        json_array_append_new(out, json_text(str_or(json_str(json_array_get(list, i)), STR(""))));
}

static void describe(json_t *call, const json_t *process, const json_t *state)
{
    const json_t *defaults = json_at(state, "spec.process");
    struct str cwd =
        json_str_at(process, "cwd").len ? json_str_at(process, "cwd") : json_str_at(defaults, "cwd");
    struct str search_path = str_or(variable_of(process, STR("PATH=")), variable_of(defaults, STR("PATH=")));
    struct str name = json_str(json_array_get(json_at(process, "args"), 0));
    char room[PATH_LIMIT];
    json_put(call, "container", json_text(json_str_at(state, "id")));
    json_put(call, "path", json_text(container_find_program(state, name, search_path, cwd, room)));
    json_put(call, "cwd", json_text(str_head(cwd, PATH_LIMIT)));
    json_put(call, "uid", json_integer(json_int_at(process, "user.uid")));
    json_put(call, "gid", json_integer(json_int_at(process, "user.gid")));
    json_put(call, "terminal", json_boolean(json_is_true(json_at(process, "terminal"))));
    add_texts(json_at(call, "args"), json_at(process, "args"));
    add_texts(json_at(call, "env"), json_at(process, "env"));
    add_texts(json_at(call, "env"), json_at(defaults, "env"));
}

static void look_for_probe(struct announcement *announcement, const struct command_line *line)
{
    char usual_root[PATH_MAX];
    int64_t command =
        call_command_hash(json_str_at(announcement->container, "id"), json_at(announcement->call, "args"));
    json_put(announcement->call, "command", json_integer(command));
    announcement->is_probe =
        probe_is_known(announcement->config, line->root ? line->root : container_usual_root(usual_root),
                       announcement->container, command);
}

static void place_pid_file(struct announcement *announcement, const char *named)
{
    announcement->owns_pid_file = !named;
    if (named)
        str_copy(announcement->pid_file.text, PATH_MAX, str_of(named));
    else
        snprintf(announcement->pid_file.text, PATH_MAX, "%s/%" PRId64,
                 beside_socket(announcement->config, CALLS_SUFFIX).text,
                 json_int_at(announcement->call, "key"));
}

int announcement_init(struct announcement *announcement, const struct config *config,
                      const struct command_line *line, bool is_ours, struct error *error)
{
    JSON_AUTO json_t *process = NULL;
    uint64_t key;
    *announcement = (struct announcement){.config = config};
    if (getrandom(&key, sizeof key, 0) < 0)
        return error_errno(error, errno, "getrandom");
    if (line->process_file)
        TRY(read_process_file(line->process_file, &process, error));
    announcement->is_unknown =
        container_load(line->root, line->container, &announcement->container, error) < 0;
    const json_t *state = announcement->container;
    if (announcement->is_unknown)
        return -ENOENT;
    if (!process)
        process = process_of_flags(line, json_at(state, "spec.process"));
    if (!json_str(json_array_get(json_at(process, "args"), 0)).len)
        return error_set(error, "the exec names no program");
    announcement->header =
        json_pack("{ss,so,sI}", "command", "call", "target", json_text(json_str_at(state, "sandbox.id")),
                  "pid", (json_int_t)json_int_at(state, "sandbox.pid"));
    announcement->call =
        json_pack("{sI,s{},s[],s[]}", "key", (json_int_t)(key >> 1 | 1), "labels", "args", "env");
    TRY(name_call(announcement->call, process, json_at(state, "spec.process"), error));
    if (is_ours)
        TRY(name_by_options(announcement->call, config, error));
    describe(announcement->call, process, state);
    if (!is_ours && !own_variable(process, json_at(state, "spec.process"), STR("SANDWATCH_CALL=")).len)
        look_for_probe(announcement, line);
    place_pid_file(announcement, line->pid_file);
    return 0;
}

void announcement_done(struct announcement *announcement)
{
    json_decref(announcement->container);
    json_decref(announcement->header);
    json_decref(announcement->call);
    json_decref(announcement->refusal);
}

static int tell(struct announcement *announcement, enum call_step step, json_t **ret, struct error *error)
{
    json_put(announcement->call, "step", json_integer(step));
    json_put(announcement->header, "stop", json_boolean(step == STEP_STOP));
    struct control_request request = {
        .header = announcement->header,
        .payload = announcement->call,
        .timeout = step == STEP_STOP ? STOP_TIMEOUT : config_long_deadline(announcement->config),
        .repeatable = true,
        .outlasts_restart = json_is_true(json_at(announcement->call, "timed_out"))};
    if (step == STEP_ANNOUNCE && announcement->is_probe)
        request.timeout = PROBE_PATIENCE;
    return control_ask(announcement->config, &request, ret, error);
}

int announcement_send(struct announcement *announcement, struct error *error)
{
    JSON_AUTO json_t *answer = NULL;
    struct stat status;
    int r = tell(announcement, STEP_ANNOUNCE, &answer, error);
    if (r < 0 && !announcement->is_probe)
        return r;
    if (json_at(answer, "refusal")) {
        announcement->refusal = json_incref(answer);
        /* Engines look for these two words to tell a refusal from a fault. */
        error_format(error, "permission denied by %.*s", STR_ARG(json_str_at(answer, "refusal")));
        return json_int_at(answer, "exit_status") == EXIT_DENIED ? EXIT_DENIED : EXIT_STOPPED;
    }
    if (announcement->owns_pid_file)
        mkdir(beside_socket(announcement->config, CALLS_SUFFIX).text, 0700);
    else if (lstat(announcement->pid_file.text, &status) == 0 && S_ISREG(status.st_mode))
        (void)!truncate(announcement->pid_file.text, 0); /* it may hold an earlier exec's */
    return 0;
}

static int64_t read_pid(const char *path)
{
    int64_t pid;
    return read_number(path, &pid) == 0 ? pid : 0;
}

bool announcement_follow(struct announcement *announcement, int runsc_pidfd)
{
    JSON_AUTO json_t *answer = NULL;
    struct error unused; /* the call is then incomplete */
    int64_t began = clock_steady(), pid = 0;
    for (bool has_ended = false; pid <= 0 && !has_ended; pid = read_pid(announcement->pid_file.text)) {
        int64_t interval = MAX(FIRST_LOOK_INTERVAL, (clock_steady() - began) / 64);
        has_ended =
            ppoll(&(struct pollfd){.fd = runsc_pidfd, .events = POLLIN}, 1, TIMESPEC(interval), NULL) > 0;
        if (clock_steady() - began > CALL_START_TIMEOUT)
            return false; /* it may yet start, so the daemon is left to give up on it */
    }
    json_put(announcement->call, "pid", json_integer(pid));
    (void)tell(announcement, pid > 0 ? STEP_STARTED : STEP_NEVER_STARTED, &answer, &unused);
    return pid > 0;
}

void announcement_tidy(const struct announcement *announcement)
{
    if (announcement->owns_pid_file)
        unlink(announcement->pid_file.text);
}

int announcement_stop(struct announcement *announcement, bool has_timed_out, struct error *error)
{
    JSON_AUTO json_t *answer = NULL;
    json_put(announcement->call, "timed_out", json_boolean(has_timed_out));
    TRY(tell(announcement, STEP_STOP, &answer, error));
    if (!json_at(answer, "failure"))
        return 0;
    error_format(error, "%.*s", STR_ARG(json_str_at(answer, "failure")));
    return -EBUSY;
}
