#include "decode/session.h"

#include <stdio.h>

#include "decode/point.h"

static bool comes_from_sentry(unsigned type)
{
    return event_type_has(type, TYPE_FROM_SENTRY) || event_type_is_ours(type);
}

bool session_can_feed(unsigned type, enum arch arch)
{
    return comes_from_sentry(type) ||
           (!event_type_has(type, TYPE_NEVER_REPORTED) && event_type_sysno(type, arch) >= 0);
}

bool session_always_feeds(unsigned type)
{
    return comes_from_sentry(type) || event_types[type].trace & TRACE_ALWAYS;
}

/* Never cwd or process_name: if either is not UTF-8, every point of that process is lost. */
static json_t *add_point(json_t *points, const char *name, unsigned plan)
{
    json_t *context = plan & TRACE_LEAN ? json_pack("[sss]", "time", "thread_id", "group_id")
                                        : json_pack("[sssss]", "time", "thread_id", "group_id",
                                                    "container_id", "credentials");
    json_t *point = json_pack("{ss,so}", "name", name, "context_fields", context);
    if (plan & TRACE_FD_PATH)
        json_object_set_new(point, "optional_fields", json_pack("[s]", "fd_path"));
    json_array_append_new(points, point);
    return point;
}

static void add_syscall(json_t *points, unsigned type, unsigned plan, enum arch arch)
{
    char name[96];
    int sysno = event_type_sysno(type, arch);
    for (unsigned side = TRACE_ENTER; side <= TRACE_EXIT && sysno >= 0; side++) {
        const char *suffix = side == TRACE_ENTER ? "enter" : "exit";
        snprintf(name, sizeof name, "syscall/sysno/%d/%s", sysno, suffix);
        if (plan & TRACE_RAW || (plan & TRACE_TWIN && side == TRACE_ENTER))
            add_point(points, name, plan & TRACE_RAW ? 0 : TRACE_LEAN);
        snprintf(name, sizeof name, "syscall/%s/%s", event_type_syscall(type), suffix);
        if (plan & side)
            add_point(points, name, plan);
    }
}

static void add_sentry_points(json_t *points, const struct trace_needs *needs)
{
    json_t *start = add_point(points, "container/start", 0), *exec = add_point(points, "sentry/execve", 0);
    json_array_append_new(json_at(start, "context_fields"), json_string("thread_group_start_time"));
    if (needs->environment)
        json_object_set_new(start, "optional_fields", json_pack("[s]", "env"));
    json_t *fields = json_pack("[s]", "fd_info");
    if (needs->binary_info || needs->binary_hash)
        json_array_append_new(fields, json_string("binary_info"));
    if (needs->binary_hash)
        json_array_append_new(fields, json_string("binary_sha256"));
    json_object_set_new(exec, "optional_fields", fields);
    add_point(points, "sentry/clone", 0);
    add_point(points, "sentry/task_exit", TRACE_LEAN);
    add_point(points, "sentry/exit_notify_parent", TRACE_LEAN);
}

json_t *session_config(const struct trace_needs *needs, const struct trace_sink *sink, enum arch arch)
{
    json_t *points = json_array();
    add_sentry_points(points, needs);
    /* Every runtime makes this call as it starts, which proves that an unreported exec succeeded. */
    unsigned start_up_call = arch == ARCH_X86_64 ? EVT_ARCH_PRCTL : EVT_SET_TID_ADDRESS;
    for (unsigned type = 0; type < event_type_count(); type++) {
        unsigned plan = event_types[type].trace ? event_types[type].trace : TRACE_RAW;
        bool wanted = plan & TRACE_ALWAYS || type_set_has(&needs->types, type);
        if (wanted && !comes_from_sentry(type) && !event_type_has(type, TYPE_NEVER_REPORTED))
            add_syscall(points, type, plan, arch);
        else if (type == start_up_call)
            add_syscall(points, type, TRACE_TWIN, arch);
    }
    json_t *remote = json_pack("{ss,sb,s{ss,sI,ss,ss}}", "name", "remote", "ignore_setup_error",
                               sink->fail_open, "config", "endpoint", sink->socket, "retries",
                               (json_int_t)sink->retries, "backoff", "25us", "backoff_max", "10ms");
    return json_pack("{s{ss,sb,so,s[o]}}", "trace_session", "name", "Default", "ignore_missing", true,
                     "points", points, "sinks", remote);
}
