#include "pipeline/script.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>

#include "base/path.h"
#include "fields/field.h"
#include "secrets/values.h"
#include "track/declared.h"
#include "track/lookups.h"
#include "track/pairing.h"
#include "track/track.h"
#include "track/traffic.h"

#define WORD_LIMIT 64
#define REPEAT_LIMIT 200000
#define FORK_DEPTH_LIMIT 64

struct actor {
    struct sandbox *sandbox;
    int64_t time;
    int32_t pids[FORK_DEPTH_LIMIT], depth, last_pid, fd;
    uint32_t uid, dropped;
    struct str words[WORD_LIMIT];
    size_t count;    /* of words after the verb */
    int64_t failure; /* minus the errno with which the step ended, or 0 */
};

static const struct resolvers resolvers = {.networks = {{.version = 4, .bits = 32, .bytes = {192, 0, 2, 53}}},
                                           .count = 1};

static void send_point(struct actor *actor, struct point point)
{
    point.pid = point.tid = actor->pids[actor->depth];
    point.dropped = actor->dropped;
    point.has_credentials = true;
    point.uid = point.gid = actor->uid;
    track_point(actor->sandbox, &point, actor->time += MICROSECOND);
}

static void send_exit(struct actor *actor, unsigned type, int64_t result, struct point point)
{
    point.kind = event_types[type].message && type != EVT_PTRACE ? POINT_SYSCALL : POINT_RAW;
    point.type = type;
    point.is_exit = true;
    point.result = actor->failure ? actor->failure : result;
    send_point(actor, point);
}

static int step_exec(struct actor *actor)
{
    CLEANUP(buf_done) struct buf path = {0};
    buf_add(&path, actor->words[0]);
    bool is_deleted =
        str_starts(actor->words[0], STR("/memfd:")) || str_is(actor->words[actor->count - 1], "(deleted)");
    buf_puts(&path, is_deleted ? " (deleted)" : "");
    send_point(actor, (struct point){.kind = POINT_EXEC,
                                     .path = buf_str(&path),
                                     .argv = {actor->words, actor->count},
                                     .exec = &(struct exec_facts){.inode = 0}});
    return 0;
}

static int step_open(struct actor *actor)
{
    int64_t flags = O_RDONLY;
    if (actor->count > 1)
        TRY(open_flags_parse(actor->words[1], actor->sandbox->arch, &flags));
    send_exit(actor, EVT_OPENAT, ++actor->fd,
              (struct point){.has_fd = true, .fd = AT_FDCWD, .path = actor->words[0], .args = {flags, 0644}});
    return 0;
}

static struct point on_descriptor(const struct actor *actor)
{
    return (struct point){
        .has_fd = true, .fd = actor->fd, .fd_path = actor->count ? actor->words[0] : STR_NONE};
}

static int step_read(struct actor *actor)
{
    send_exit(actor, EVT_READ, 1, on_descriptor(actor));
    return 0;
}

static int step_write(struct actor *actor)
{
    send_exit(actor, EVT_WRITE, 1, on_descriptor(actor));
    return 0;
}

static int step_close(struct actor *actor)
{
    struct point point = on_descriptor(actor);
    point.kind = POINT_SYSCALL;
    point.type = EVT_CLOSE;
    send_point(actor, point);
    return 0;
}

static int step_list(struct actor *actor)
{
    TRY(step_open(actor));
    send_exit(actor, EVT_GETDENTS64, 1, (struct point){.args = {actor->fd}});
    return 0;
}

/* gVisor names a pipe as it is first used. */
static int step_pipe(struct actor *actor)
{
    CLEANUP(buf_done) struct buf name = {0};
    buf_printf(&name, "pipe:[%" PRId32 "]", ++actor->fd);
    send_exit(actor, EVT_FCNTL, 0,
              (struct point){.has_fd = true, .fd = actor->fd, .fd_path = buf_str(&name), .args = {F_GETFD}});
    return 0;
}

static int step_use(struct actor *actor)
{
    int64_t fd;
    TRY(str_to_int(actor->words[0], &fd));
    actor->fd = (int32_t)fd;
    return 0;
}

static int step_chdir(struct actor *actor)
{
    send_exit(actor, EVT_CHDIR, 0, (struct point){.path = actor->words[0]});
    return 0;
}

static int use_socket(struct actor *actor, unsigned type)
{
    CLEANUP(buf_done) struct buf address = {0};
    struct endpoint end = {0};
    if (!path_is_absolute(actor->words[0]))
        TRY(endpoint_parse(actor->words[0], &end));
    uint16_t family = AF_UNIX, port = htons(end.port);
    if (end.ip.version)
        family = end.ip.version == 4 ? AF_INET : AF_INET6;
    BUF_PUSH(&address, family);
    if (family == AF_UNIX) {
        buf_add(&address, actor->words[0]);
    } else {
        BUF_PUSH(&address, port);
        buf_add(&address, family == AF_INET6 ? STR("\0\0\0\0") : STR(""));
        buf_add_bytes(&address, end.ip.bytes, sizeof end.ip.bytes);
    }
    send_point(actor, (struct point){.kind = POINT_SYSCALL,
                                     .type = EVT_SOCKET,
                                     .is_exit = true,
                                     .result = ++actor->fd,
                                     .args = {family, SOCK_STREAM}});
    struct point point = {
        .kind = POINT_SYSCALL, .type = type, .has_fd = true, .fd = actor->fd, .address = buf_str(&address)};
    send_point(actor, point);
    send_exit(actor, type, 0, point);
    return 0;
}

static int step_connect(struct actor *actor)
{
    return use_socket(actor, EVT_CONNECT);
}

static int step_listen(struct actor *actor)
{
    TRY(use_socket(actor, EVT_BIND));
    send_exit(actor, EVT_LISTEN, 0, (struct point){.args = {actor->fd}});
    return 0;
}

static int step_lookup(struct actor *actor)
{
    struct dns_message message = {.type = ns_t_a};
    struct ip resolver = resolvers.networks[0];
    str_copy(message.name, sizeof message.name, actor->words[0]);
    for (size_t i = 1; i < actor->count; i++) {
        bool names_resolver = str_starts(actor->words[i], STR("@"));
        TRY(ip_parse(str_skip(actor->words[i], names_resolver),
                     names_resolver ? &resolver : &message.addresses[message.address_count++]));
    }
    lookups_conclude(actor->sandbox, &message, &resolver, TRANSPORT_UDP, false);
    return 0;
}

static int step_datagram(struct actor *actor)
{
    struct packet packet = {.direction = OUTGOING, .protocol = IPPROTO_UDP};
    TRY(endpoint_parse(actor->words[0], &packet.destination));
    traffic_take(actor->sandbox, &packet);
    traffic_settle(actor->sandbox, traffic_suspects(actor->sandbox));
    return 0;
}

static int step_upload(struct actor *actor)
{
    struct endpoint destination;
    int64_t size;
    TRY(endpoint_parse(actor->words[0], &destination));
    TRY(actor->count > 1 ? size_parse(actor->words[1], &size) : -EINVAL);
    if (size > INT64_MAX / 2 - actor->sandbox->network.bytes_sent)
        return -ERANGE;
    actor->sandbox->network.bytes_sent += size;
    traffic_count(actor->sandbox, &destination, TRANSPORT_TCP, size);
    return 0;
}

static int step_dup(struct actor *actor)
{
    for (size_t i = 0; i < actor->count; i++) {
        int64_t fd;
        TRY(str_to_int(actor->words[i], &fd));
        send_exit(actor, EVT_DUP2, fd, (struct point){.has_fd = true, .fd = actor->fd, .args = {actor->fd}});
    }
    return 0;
}

static void clone_with(struct actor *actor, int64_t flags)
{
    actor->last_pid++;
    send_point(actor, (struct point){.kind = POINT_CLONE,
                                     .args = {flags, actor->last_pid,
                                              flags ? actor->pids[actor->depth] : actor->last_pid}});
}

static int step_fork(struct actor *actor)
{
    if (actor->depth + 1 == FORK_DEPTH_LIMIT)
        return -ERANGE;
    clone_with(actor, 0);
    actor->pids[++actor->depth] = actor->last_pid;
    return 0;
}

static int step_exit(struct actor *actor)
{
    send_point(actor, (struct point){.kind = POINT_PROCESS_EXIT});
    return actor->depth-- ? 0 : -ERANGE;
}

static int step_spawn(struct actor *actor)
{
    clone_with(actor, 0);
    return 0;
}

static int step_run(struct actor *actor)
{
    TRY(step_fork(actor));
    TRY(step_exec(actor));
    return step_exit(actor);
}

/* The step's words, as they were written. */
static struct str words_of(const struct actor *actor)
{
    struct str last = actor->words[actor->count - 1];
    return (struct str){actor->words[0].ptr, (size_t)(last.ptr - actor->words[0].ptr) + last.len};
}

/* In an example, any marker is one of the sandbox's. */
static void note_marker(struct call *call, const struct actor *actor)
{
    call_charge(call, str_contains(words_of(actor), STR(MARKER_START)) ? CHARGE_HAS_MARKER : 0);
}

static int step_begin(struct actor *actor)
{
    CLEANUP(call_unrefp)
    struct call *call = call_new(
        STR("example"),
        &(struct call){.key = ++actor->last_pid, .is_declared = true, .started = actor->sandbox->now});
    if (!call)
        return -ENOMEM;
    note_marker(call, actor);
    TRY(sandbox_add_call(actor->sandbox, call));
    sandbox_emit(actor->sandbox, &(struct event){.type = EVT_CALL, .call = call, .input = words_of(actor)});
    call_advance(call, (struct call_change){.input = CALL_STARTS});
    declared_open(actor->sandbox, call);
    return 0;
}

static int step_screen(struct actor *actor)
{
    CLEANUP(call_unrefp) struct call *call = call_new(STR("example"), &(struct call){.state = CALL_ENDED});
    if (call)
        sandbox_emit(actor->sandbox,
                     &(struct event){.type = EVT_SCREEN, .call = call, .path = words_of(actor)});
    return call ? 0 : -ENOMEM;
}

static int step_tool(struct actor *actor)
{
    CLEANUP(call_unrefp)
    struct call *call = call_new(STR("example"), &(struct call){.key = actor->last_pid + 1});
    struct point start = {
        .fd_path = actor->words[0], .path = STR("/workspace"), .argv = {actor->words, actor->count}};
    if (!call || actor->depth + 1 == FORK_DEPTH_LIMIT)
        return -ERANGE;
    note_marker(call, actor);
    TRY(pairing_announce(actor->sandbox, call, &start));
    pairing_emit_exec(actor->sandbox, call, start.argv);
    pairing_started(actor->sandbox, call, ++actor->last_pid);
    actor->pids[++actor->depth] = actor->last_pid;
    return 0;
}

static int step_thread(struct actor *actor)
{
    clone_with(actor, CLONE_THREAD);
    return 0;
}

static int step_call(struct actor *actor)
{
    struct point point = {0};
    int type = event_type_find(actor->words[0]);
    TRY(type);
    for (size_t i = 1; i < actor->count; i++)
        TRY(i <= POINT_ARGS ? str_to_int(actor->words[i], &point.args[i - 1]) : -E2BIG);
    send_exit(actor, (unsigned)type, 0, point);
    return 0;
}

static int step_user(struct actor *actor)
{
    int64_t uid;
    TRY(str_to_int(actor->words[0], &uid));
    actor->uid = (uint32_t)uid;
    send_exit(actor, EVT_SETUID, 0, (struct point){.args = {uid}});
    return 0;
}

static int step_wait(struct actor *actor)
{
    int64_t duration;
    TRY(duration_parse(actor->words[0], &duration));
    if (duration > INT64_MAX / 2 - actor->time)
        return -ERANGE;
    actor->time += duration;
    track_tick(actor->sandbox, actor->time);
    return 0;
}

static int emit_kind(struct actor *actor, unsigned type, const char *const *names, size_t count)
{
    int64_t amount = 1;
    int kind = str_index(actor->words[0], names, count);
    TRY(kind);
    if (actor->count > 1)
        TRY(str_to_int(actor->words[1], &amount));
    const struct group *group = group_find(actor->sandbox, actor->pids[actor->depth]);
    sandbox_emit(
        actor->sandbox,
        &(struct event){.type = type, .process = group ? group->process : NULL, .args = {kind, amount}});
    return 0;
}

static int step_gap(struct actor *actor)
{
    return emit_kind(actor, EVT_GAP, gap_cause_names, GAP_CAUSE_COUNT);
}

static int step_violation(struct actor *actor)
{
    return emit_kind(actor, EVT_VIOLATION, violation_names, VIOLATION_COUNT);
}

static int step_anomaly(struct actor *actor)
{
    return emit_kind(actor, EVT_ANOMALY, anomaly_kind_names, ANOMALY_KIND_COUNT);
}

static const struct verb {
    const char *name, *usage;
    int (*perform)(struct actor *actor);
} verbs[] = {
    {.name = "exec", .usage = "PATH [ARG...]", .perform = step_exec},
    {.name = "run", .usage = "PATH [ARG...]", .perform = step_run},
    {.name = "tool", .usage = "PATH [ARG...]", .perform = step_tool},
    {.name = "begin", .usage = "INPUT...", .perform = step_begin},
    {.name = "screen", .usage = "NAME...", .perform = step_screen},
    {.name = "open", .usage = "PATH [O_FLAG|...] [ERRNO]", .perform = step_open},
    {.name = "read", .usage = "[REAL_PATH]", .perform = step_read},
    {.name = "write", .usage = "[REAL_PATH]", .perform = step_write},
    {.name = "close", .usage = "[REAL_PATH]", .perform = step_close},
    {.name = "list", .usage = "FOLDER", .perform = step_list},
    {.name = "pipe", .usage = "", .perform = step_pipe},
    {.name = "use", .usage = "FD", .perform = step_use},
    {.name = "chdir", .usage = "PATH", .perform = step_chdir},
    {.name = "connect", .usage = "ADDRESS:PORT|PATH [ERRNO]", .perform = step_connect},
    {.name = "listen", .usage = "ADDRESS:PORT|PATH", .perform = step_listen},
    {.name = "lookup", .usage = "NAME [ADDRESS...] [@RESOLVER]", .perform = step_lookup},
    {.name = "datagram", .usage = "ADDRESS:PORT", .perform = step_datagram},
    {.name = "upload", .usage = "ADDRESS:PORT SIZE", .perform = step_upload},
    {.name = "dup", .usage = "FD...", .perform = step_dup},
    {.name = "fork", .usage = "", .perform = step_fork},
    {.name = "exit", .usage = "", .perform = step_exit},
    {.name = "spawn", .usage = "", .perform = step_spawn},
    {.name = "thread", .usage = "", .perform = step_thread},
    {.name = "call", .usage = "SYSCALL [NUMBER...] [ERRNO]", .perform = step_call},
    {.name = "user", .usage = "UID", .perform = step_user},
    {.name = "wait", .usage = "DURATION", .perform = step_wait},
    {.name = "gap", .usage = "CAUSE [LOST]", .perform = step_gap},
    {.name = "violation", .usage = "KIND [COUNT]", .perform = step_violation},
    {.name = "anomaly", .usage = "KIND [SCORE]", .perform = step_anomaly},
};

static int64_t failure_named(struct str word)
{
    for (int64_t code = 1; code <= EHWPOISON; code++)
        if (str_is(word, result_name(-code)))
            return -code;
    return 0;
}

static int perform(struct actor *actor, struct str step, struct error *error)
{
    struct suggestion suggestion = {0};
    str_split(&step, ' ', &suggestion.word);
    actor->count = 0;
    for (struct str word; actor->count < WORD_LIMIT && str_split(&step, ' ', &word);)
        if (word.len)
            actor->words[actor->count++] = word;
    for (const struct verb *verb = verbs; verb < verbs + COUNT(verbs); verb++) {
        suggestion_offer(&suggestion, verb->name);
        if (!str_is(suggestion.word, verb->name))
            continue;
        actor->failure =
            actor->count && strstr(verb->usage, "ERRNO") ? failure_named(actor->words[actor->count - 1]) : 0;
        actor->count -= actor->failure != 0;
        if ((!actor->count && verb->usage[0] && verb->usage[0] != '[') || verb->perform(actor) < 0)
            return error_set(error, "this step is not valid; the form is '%s %s'", verb->name, verb->usage);
        return 0;
    }
    return error_set(error, "unknown step '%.*s'%s", STR_ARG(suggestion.word), suggestion_hint(&suggestion));
}

/* "300x STEP" repeats it, with "{n}" standing for the count so far. */
static int repeat(struct actor *actor, struct str step, struct error *error)
{
    CLEANUP(buf_done) struct buf numbered = {0};
    struct str rest = step, first;
    int64_t times = 1;
    if (str_split(&rest, ' ', &first) && str_ends(first, STR("x")) &&
        str_to_int(str_head(first, first.len - 1), &times) == 0)
        step = str_trim(rest);
    if (times > REPEAT_LIMIT)
        return error_set(error, "a step may repeat at most %d times", REPEAT_LIMIT);
    const char *hole = memmem(step.ptr, step.len, "{n}", 3);
    for (int64_t n = 1; n <= times; n++) {
        buf_clear(&numbered);
        if (hole)
            buf_printf(&numbered, "%.*s%" PRId64 "%.*s", (int)(hole - step.ptr), step.ptr, n,
                       STR_ARG(str_skip(step, (size_t)(hole - step.ptr) + 3)));
        TRY(perform(actor, hole ? buf_str(&numbered) : step, error));
    }
    return 0;
}

int script_run(struct str script, struct sandbox *sandbox, struct error *error)
{
    struct actor actor = {.sandbox = sandbox, .time = clock_wall(), .pids = {1}, .last_pid = 1, .fd = 2};
    event_handler *handler = sandbox->handler;
    sandbox->network.resolvers = &resolvers;
    sandbox->handler = NULL; /* the shell that every example starts from is not part of it */
    send_point(&actor, (struct point){.kind = POINT_START,
                                      .container = STR("example"),
                                      .path = STR("/workspace"),
                                      .argv = {&STR("/usr/bin/bash"), 1}});
    sandbox->handler = handler;
    for (struct str step; str_split(&script, ';', &step);)
        if (str_trim(step).len && repeat(&actor, str_trim(step), error) < 0)
            return error_set(error, "'%.*s': %s", STR_ARG(str_trim(step)), error->text);
    track_finish(sandbox);
    return 0;
}
