#include "decode/session.h"

#include <stdio.h>

#include "decode/point.h"

enum {
    ENTER = 1 << 0,
    EXIT = 1 << 1,
    FD_PATH = 1 << 2,
    /* The raw entry has no strings, so it arrives even when the named point cannot be encoded. */
    TWIN = 1 << 3,
    /* Both raw points and no named one, which old versions lack. A raw exit takes its fields from the entry.
     */
    RAW = 1 << 4,
    /* Frequent, and never the first sign of a process: it goes without container and credentials. */
    LEAN = 1 << 5,
    ALWAYS = 1 << 6,
    IO = ALWAYS | EXIT | FD_PATH | LEAN,
};

static const unsigned char plans[EVT_FIRST_UNLISTED] = {
    [EVT_OPEN] = ALWAYS | EXIT | TWIN,
    [EVT_OPENAT] = ALWAYS | EXIT | TWIN | FD_PATH,
    [EVT_CREAT] = ALWAYS | EXIT | TWIN,
    [EVT_CLOSE] = ALWAYS | ENTER | FD_PATH | LEAN,
    [EVT_READ] = IO,
    [EVT_PREAD] = IO,
    [EVT_READV] = IO,
    [EVT_PREADV] = IO,
    [EVT_PREADV2] = IO,
    [EVT_WRITE] = IO,
    [EVT_PWRITE] = IO,
    [EVT_WRITEV] = IO,
    [EVT_PWRITEV] = IO,
    [EVT_PWRITEV2] = IO,
    [EVT_DUP] = IO,
    [EVT_DUP2] = IO,
    [EVT_DUP3] = IO,
    [EVT_FCNTL] = IO,
    [EVT_MMAP] = IO,
    [EVT_EXECVE] = ALWAYS | ENTER | EXIT | TWIN,
    [EVT_EXECVEAT] = ALWAYS | ENTER | EXIT | TWIN | FD_PATH,
    [EVT_SOCKET] = ALWAYS | EXIT,
    [EVT_SOCKETPAIR] = EXIT,
    [EVT_CONNECT] = ALWAYS | ENTER | EXIT | FD_PATH,
    [EVT_BIND] = ALWAYS | EXIT | FD_PATH,
    [EVT_LISTEN] = ALWAYS | RAW,
    [EVT_ACCEPT] = ALWAYS | EXIT,
    [EVT_ACCEPT4] = ALWAYS | EXIT,
    [EVT_PIPE] = EXIT,
    [EVT_PIPE2] = EXIT,
    [EVT_CHDIR] = ALWAYS | EXIT | TWIN,
    [EVT_FCHDIR] = ALWAYS | EXIT | TWIN | FD_PATH,
    [EVT_CHROOT] = ALWAYS | EXIT,
    [EVT_SETUID] = ALWAYS | EXIT,
    [EVT_SETGID] = ALWAYS | EXIT,
    [EVT_SETRESUID] = ALWAYS | EXIT,
    [EVT_SETRESGID] = ALWAYS | EXIT,
    [EVT_SETSID] = ALWAYS | EXIT,
    [EVT_PTRACE] = RAW,
    [EVT_PRLIMIT] = EXIT,
    [EVT_EVENTFD] = EXIT,
    [EVT_EVENTFD2] = EXIT,
    [EVT_SIGNALFD] = EXIT,
    [EVT_SIGNALFD4] = EXIT,
    [EVT_TIMERFD_CREATE] = EXIT,
    [EVT_TIMERFD_SETTIME] = EXIT,
    [EVT_TIMERFD_GETTIME] = EXIT,
    [EVT_INOTIFY_INIT] = EXIT,
    [EVT_INOTIFY_INIT1] = EXIT,
    [EVT_INOTIFY_ADD_WATCH] = EXIT,
    [EVT_INOTIFY_RM_WATCH] = EXIT,
};

/* The sentry's points feed these, whichever syscall lay behind them. */
static bool comes_from_sentry(unsigned type)
{
    return type == EVT_CLONE || type == EVT_PROCEXIT || event_type_is_ours(type);
}

/* sentry/clone reports these as clone; gVisor lacks openat2. */
static bool never_reported(unsigned type)
{
    struct str name = str_of(event_type_name(type));
    return type == EVT_FORK || type == EVT_VFORK || str_is(name, "clone3") || str_is(name, "openat2");
}

bool session_can_feed(unsigned type, enum arch arch)
{
    return comes_from_sentry(type) || (!never_reported(type) && event_type_sysno(type, arch) >= 0);
}

bool session_always_feeds(unsigned type)
{
    return comes_from_sentry(type) || (type < COUNT(plans) && plans[type] & ALWAYS);
}

/* Never cwd or process_name: if either is not UTF-8, every point of that process is lost. */
static json_t *add_point(json_t *points, const char *name, unsigned plan)
{
    json_t *context =
        plan & LEAN ? json_pack("[sss]", "time", "thread_id", "group_id")
                    : json_pack("[sssss]", "time", "thread_id", "group_id", "container_id", "credentials");
    json_t *point = json_pack("{ss,so}", "name", name, "context_fields", context);
    if (plan & FD_PATH)
        json_object_set_new(point, "optional_fields", json_pack("[s]", "fd_path"));
    json_array_append_new(points, point);
    return point;
}

static void add_syscall(json_t *points, unsigned type, unsigned plan, enum arch arch)
{
    char name[96];
    int sysno = event_type_sysno(type, arch);
    for (unsigned side = ENTER; side <= EXIT && sysno >= 0; side++) {
        const char *suffix = side == ENTER ? "enter" : "exit";
        snprintf(name, sizeof name, "syscall/sysno/%d/%s", sysno, suffix);
        if (plan & RAW || (plan & TWIN && side == ENTER))
            add_point(points, name, plan & RAW ? 0 : LEAN);
        snprintf(name, sizeof name, "syscall/%s/%s", event_type_syscall(type), suffix);
        if (plan & side)
            add_point(points, name, plan);
    }
}

static void add_sentry_points(json_t *points, const struct trace_needs *needs)
{
    json_t *start = add_point(points, "container/start", 0), *exec = add_point(points, "sentry/execve", 0);
    if (needs->environment)
        json_object_set_new(start, "optional_fields", json_pack("[s]", "env"));
    json_t *fields = json_pack("[s]", "fd_info");
    if (needs->binary_info || needs->binary_hash)
        json_array_append_new(fields, json_string("binary_info"));
    if (needs->binary_hash)
        json_array_append_new(fields, json_string("binary_sha256"));
    json_object_set_new(exec, "optional_fields", fields);
    add_point(points, "sentry/clone", 0);
    add_point(points, "sentry/task_exit", LEAN);
    add_point(points, "sentry/exit_notify_parent", LEAN);
}

json_t *session_config(const struct trace_needs *needs, const struct trace_sink *sink, enum arch arch)
{
    json_t *points = json_array();
    add_sentry_points(points, needs);
    /* Every runtime makes this call as it starts, which proves that an unreported exec succeeded. */
    unsigned start_up_call = arch == ARCH_X86_64 ? EVT_ARCH_PRCTL : EVT_SET_TID_ADDRESS;
    for (unsigned type = 0; type < event_type_count(); type++) {
        unsigned plan = type < COUNT(plans) && plans[type] ? plans[type] : RAW;
        bool wanted = plan & ALWAYS || type_set_has(&needs->types, type);
        if (wanted && !comes_from_sentry(type) && !never_reported(type))
            add_syscall(points, type, plan, arch);
        else if (type == start_up_call)
            add_syscall(points, type, TWIN, arch);
    }
    json_t *remote = json_pack("{ss,sb,s{ss,sI,ss,ss}}", "name", "remote", "ignore_setup_error",
                               sink->fail_open, "config", "endpoint", sink->socket, "retries",
                               (json_int_t)sink->retries, "backoff", "25us", "backoff_max", "10ms");
    return json_pack("{s{ss,sb,so,s[o]}}", "trace_session", "name", "Default", "ignore_missing", true,
                     "points", points, "sinks", remote);
}
