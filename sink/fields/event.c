/* evt.*, and the fields of our own kinds of event. */
#include <fcntl.h>

#include "fields/field.h"
#include "kinds/action.h"
#include "kinds/priority.h"

static bool get_type(struct lookup *lookup)
{
    return yield_text(lookup, str_of(event_type_name(lookup->event->type)));
}

static bool get_syscall_type(struct lookup *lookup)
{
    return !event_type_is_ours(lookup->event->type) && lookup->event->type != EVT_PROCEXIT &&
           get_type(lookup);
}

static bool get_type_is(struct lookup *lookup)
{
    return yield_number(lookup, str_is(lookup->argument->text, event_type_name(lookup->event->type)));
}

static bool get_constant_text(struct lookup *lookup)
{
    return yield_text(lookup, lookup->which ? STR("syscall") : STR("<"));
}

static bool get_constant_number(struct lookup *lookup)
{
    return yield_number(lookup, lookup->which);
}

static bool get_number(struct lookup *lookup)
{
    return yield_number(lookup, (int64_t)lookup->event->number);
}

static bool get_raw_time(struct lookup *lookup)
{
    int64_t time = lookup->event->time;
    if (!lookup->which)
        return yield_number(lookup, time);
    return yield_number(lookup, lookup->which == 's' ? time / SECOND : time % SECOND);
}

enum time_style { CLOCK_FINE, CLOCK_SECONDS, DATE_FINE, DATE_SECONDS, ISO_8601 };

static bool get_time(struct lookup *lookup)
{
    int style = lookup->which;
    const char *format = style >= DATE_FINE ? "%F %T" : "%T";
    int digits = style == CLOCK_FINE || style == DATE_FINE ? 9 : 0;
    struct formatted time = style == ISO_8601 ? time_rfc3339(lookup->event->time)
                                              : time_local(lookup->event->time, format, digits);
    return yield_text(lookup, arena_copy(lookup->scratch, str_of(time.text)));
}

static bool get_raw_result(struct lookup *lookup)
{
    return yield_number(lookup, lookup->event->result);
}

static bool get_result(struct lookup *lookup)
{
    return yield_text(lookup, str_of(result_name(lookup->event->result)));
}

static bool get_failed(struct lookup *lookup)
{
    return yield_number(lookup, lookup->event->result < 0);
}

static bool get_open_mode(struct lookup *lookup)
{
    const struct event *event = lookup->event;
    int64_t flags = event->args[0];
    bool opens = event->type == EVT_OPEN || event->type == EVT_OPENAT;
    bool creates = event_type_is_open(event->type) && flags & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY));
    switch (lookup->which) {
    case 'r':
        return yield_number(lookup, opens && (flags & O_ACCMODE) != O_WRONLY);
    case 'w':
        return yield_number(lookup, opens && (flags & O_ACCMODE) != O_RDONLY);
    case 'x':
        return yield_number(lookup, creates && event->args[1] & 0111);
    default:
        return yield_number(lookup, creates && event->result >= 0);
    }
}

static bool get_is_io(struct lookup *lookup)
{
    unsigned type = lookup->event->type;
    return yield_number(lookup, (lookup->which != 'w' && event_type_is_read(type)) ||
                                    (lookup->which != 'r' && event_type_is_write(type)));
}

static bool get_io_direction(struct lookup *lookup)
{
    unsigned type = lookup->event->type;
    return event_type_is_io(type) && yield_text(lookup, event_type_is_read(type) ? STR("r") : STR("w"));
}

static bool get_io_size(struct lookup *lookup)
{
    return event_type_is_io(lookup->event->type) && yield_number(lookup, MAX(lookup->event->result, 0));
}

static bool get_category(struct lookup *lookup)
{
    const struct event *event = lookup->event;
    if (event_is_on_network(event))
        return yield_text(lookup, STR("net"));
    if (event_type_has(event->type, TYPE_ON_PROCESS))
        return yield_text(lookup, STR("process"));
    if (event->file)
        return yield_text(lookup, STR("file"));
    return yield_text(lookup, event_type_is_ours(event->type) ? STR("internal") : STR("other"));
}

static bool get_path(struct lookup *lookup)
{
    return yield_text(lookup, event_path(lookup->event));
}

static bool get_typed_path(struct lookup *lookup)
{
    return lookup->event->type != EVT_ANOMALY && yield_text(lookup, lookup->event->typed);
}

static bool get_trait(struct lookup *lookup)
{
    return yield_number(lookup, (lookup->event->traits & (unsigned)lookup->which) != 0);
}

static bool get_read_path(struct lookup *lookup)
{
    return yield_text(lookup, event_read_path(lookup->event));
}

static bool get_is_descendants_entry(struct lookup *lookup)
{
    struct str rest = event_path(lookup->event), owner;
    const struct group *group;
    int64_t pid;
    if (!lookup->process || !str_starts(rest, STR("/proc/")))
        return false;
    rest = str_skip(rest, strlen("/proc/"));
    if (str_split(&rest, '/', &owner) && str_to_int(owner, &pid) == 0)
        MAP_FOREACH (group, &lookup->event->sandbox->groups)
            for (const struct process *up = process_vpid(group->process) == pid ? group->process->parent
                                                                                : NULL;
                 up; up = up->parent)
                if (up->pid == lookup->process->pid && up->started == lookup->process->started)
                    return yield_number(lookup, true);
    return yield_number(lookup, false);
}

static bool get_is_own_entry(struct lookup *lookup)
{
    struct str rest = event_path(lookup->event), owner;
    int64_t pid;
    if (!lookup->process || !str_starts(rest, STR("/proc/")))
        return false;
    rest = str_skip(rest, strlen("/proc/"));
    if (!str_split(&rest, '/', &owner))
        return false;
    /* gVisor resolves "self" to a number that the trace never gives. */
    const struct file *file = lookup->event->file;
    if (file->opened && str_starts(file->name, STR("/proc/self/")) &&
        str_equal(str_skip(file->name, strlen("/proc/self/")), rest))
        return yield_number(lookup, true);
    return yield_number(lookup, str_to_int(owner, &pid) == 0 ? pid == process_vpid(lookup->process)
                                                             : str_ends(owner, STR("self")));
}

static bool get_kind(struct lookup *lookup)
{
    return lookup->event->type == (unsigned)lookup->which &&
           yield_text(lookup, str_of(event_kind_name(lookup->event)));
}

static bool get_amount(struct lookup *lookup)
{
    return lookup->event->type == (unsigned)lookup->which && yield_number(lookup, lookup->event->args[1]);
}

static bool get_growth(struct lookup *lookup)
{
    return lookup->event->type == EVT_CLONE && yield_number(lookup, lookup->event->args[2]);
}

static bool get_anomaly_text(struct lookup *lookup)
{
    return lookup->event->type == EVT_ANOMALY &&
           yield_text(lookup, lookup->which ? lookup->event->typed : lookup->event->path);
}

static bool get_anomaly_reason(struct lookup *lookup)
{
    const struct event *event = lookup->event;
    if (event->type != EVT_ANOMALY)
        return false;
    return yield_text(lookup, event->args[0] >= PROFILE_KIND_COUNT
                                  ? event->typed
                                  : arena_printf(lookup->scratch, "expected %.*s", STR_ARG(event->typed)));
}

static bool get_alert_text(struct lookup *lookup)
{
    static const char *const members[] = {"rule", "priority", "action", "action_status"};
    return yield_text(lookup, json_str_at(lookup->event->alert, members[lookup->which]));
}

/* clang-format off */
const struct field event_fields[] = {
    {.name = "evt.type", .type = VALUE_TEXT, .get = get_type, .flags = FIELD_BY_TYPE,
     .exception = EXCEPT_WHAT,
     .help = "the syscall's name, or one of our own types"},
    {.name = "syscall.type", .type = VALUE_TEXT, .get = get_syscall_type, .flags = FIELD_BY_TYPE,
     .help = "the same, for syscalls only"},
    {.name = "evt.type.is", .type = VALUE_NUMBER, .get = get_type_is, .flags = FIELD_NEEDS_ARG | FIELD_BY_TYPE,
     .help = "1 if of the type named"},
    {.name = "evt.dir", .type = VALUE_TEXT, .get = get_constant_text, .flags = FIELD_BY_TYPE,
     .help = "always <"},
    {.name = "evt.source", .type = VALUE_TEXT, .get = get_constant_text, .which = 1, .flags = FIELD_BY_TYPE,
     .help = "always syscall"},
    {.name = "evt.count", .type = VALUE_NUMBER, .get = get_constant_number, .which = 1, .flags = FIELD_BY_TYPE,
     .help = "always 1"},
    {.name = "evt.is_async", .type = VALUE_BOOL, .get = get_constant_number, .flags = FIELD_BY_TYPE,
     .help = "always false"},
    {.name = "evt.num", .type = VALUE_NUMBER, .get = get_number, .help = "counts from 1"},
    {.name = "evt.time", .type = VALUE_TEXT, .get = get_time, .which = CLOCK_FINE,
     .help = "local time of day, to the nanosecond"},
    {.name = "evt.time.s", .type = VALUE_TEXT, .get = get_time, .which = CLOCK_SECONDS,
     .help = "local time of day"},
    {.name = "evt.time.iso8601", .type = VALUE_TEXT, .get = get_time, .which = ISO_8601,
     .help = "date and time in UTC"},
    {.name = "evt.datetime", .type = VALUE_TEXT, .get = get_time, .which = DATE_FINE,
     .help = "local date and time, to the nanosecond"},
    {.name = "evt.datetime.s", .type = VALUE_TEXT, .get = get_time, .which = DATE_SECONDS,
     .help = "local date and time"},
    {.name = "evt.rawtime", .type = VALUE_NUMBER, .get = get_raw_time, .help = "nanoseconds since the epoch"},
    {.name = "evt.rawtime.s", .type = VALUE_NUMBER, .get = get_raw_time, .which = 's',
     .help = "its whole seconds"},
    {.name = "evt.rawtime.ns", .type = VALUE_NUMBER, .get = get_raw_time, .which = 'n',
     .help = "its fraction"},
    {.name = "evt.rawres", .type = VALUE_NUMBER, .get = get_raw_result, .flags = FIELD_RESULT,
     .help = "the result, or minus errno"},
    {.name = "evt.res", .type = VALUE_TEXT, .get = get_result, .flags = FIELD_RESULT,
     .help = "SUCCESS, or the errno's name"},
    {.name = "evt.failed", .type = VALUE_BOOL, .get = get_failed, .flags = FIELD_RESULT | FIELD_IN_OUTLINE,
     .help = "the call failed"},
    {.name = "evt.count.error", .type = VALUE_NUMBER, .get = get_failed, .flags = FIELD_RESULT | FIELD_IN_OUTLINE,
     .help = "1 if it failed"},
    {.name = "evt.arg", .type = VALUE_TEXT, .get = argument_get_text, .flags = FIELD_NEEDS_ARG | FIELD_EVENT_ARG | FIELD_MASKED,
     .help = "an argument, as in evt.arg.flags"},
    {.name = "evt.rawarg", .type = VALUE_NUMBER, .get = argument_get_number, .flags = FIELD_NEEDS_ARG | FIELD_EVENT_ARG,
     .help = "a numeric argument, undecoded"},
    {.name = "evt.args", .type = VALUE_TEXT, .get = argument_get_all, .flags = FIELD_MASKED,
     .help = "every argument, as name=value"},
    {.name = "evt.info", .type = VALUE_TEXT, .get = argument_get_all, .flags = FIELD_MASKED,
     .help = "the same"},
    {.name = "evt.is_open_read", .type = VALUE_BOOL, .get = get_open_mode, .which = 'r', .flags = FIELD_OF_OPENS,
     .help = "an open for reading"},
    {.name = "evt.is_open_write", .type = VALUE_BOOL, .get = get_open_mode, .which = 'w', .flags = FIELD_OF_OPENS,
     .help = "an open for writing"},
    {.name = "evt.is_open_exec", .type = VALUE_BOOL, .get = get_open_mode, .which = 'x', .flags = FIELD_OF_OPENS,
     .help = "may create an executable file"},
    {.name = "evt.is_open_create", .type = VALUE_BOOL, .get = get_open_mode, .which = 'c', .flags = FIELD_OF_OPENS,
     .help = "may have created the file"},
    {.name = "evt.is_io", .type = VALUE_BOOL, .get = get_is_io, .flags = FIELD_BY_TYPE,
     .help = "a read or a write"},
    {.name = "evt.is_io_read", .type = VALUE_BOOL, .get = get_is_io, .which = 'r', .flags = FIELD_BY_TYPE,
     .help = "any form of read"},
    {.name = "evt.is_io_write", .type = VALUE_BOOL, .get = get_is_io, .which = 'w', .flags = FIELD_BY_TYPE,
     .help = "any form of write"},
    {.name = "evt.io_dir", .type = VALUE_TEXT, .get = get_io_direction, .flags = FIELD_BY_TYPE,
     .help = "r or w"},
    {.name = "evt.buflen", .type = VALUE_NUMBER, .get = get_io_size, .flags = FIELD_NOT_STORED,
     .help = "bytes read or written"},
    {.name = "evt.category", .type = VALUE_TEXT, .get = get_category,
     .help = "file, net, process, internal or other"},
    {.name = "evt.abspath", .type = VALUE_TEXT, .get = get_path, .flags = FIELD_TAKES_ARG,
     .help = "the same as fs.path.name"},
    {.name = "fs.path.name", .type = VALUE_TEXT, .get = get_path, .flags = FIELD_IN_OUTLINE,
     .source = FROM_PATH,
     .help = "the file used or run, with links resolved where known"},
    {.name = "fs.path.nameraw", .type = VALUE_TEXT, .get = get_typed_path,
     .help = "the path as it was passed"},
    {.name = "fs.path.is_unresolved", .type = VALUE_BOOL, .get = get_trait, .which = EVENT_UNRESOLVED,
     .help = "the path is relative to a folder that is not known"},
    {.name = "file.read", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_read_path, .flags = FIELD_FILE_READ | FIELD_IN_OUTLINE,
     .source = FROM_PATH, .exception = EXCEPT_WHAT,
     .help = "a file being read, by its typed path and again by its real one; a rule matches once"},
    {.name = "file.is_account_lookup", .type = VALUE_BOOL, .subject = OF_FILE, .get = get_trait, .which = EVENT_ACCOUNT_LOOKUP,
     .help = "/etc/shadow is opened as libc does it for Perl's getpwuid"},
    {.name = "file.is_own_proc_entry", .type = VALUE_BOOL, .subject = OF_FILE, .get = get_is_own_entry,
     .help = "under /proc: the file is about this process"},
    {.name = "file.is_descendants_proc_entry", .type = VALUE_BOOL, .subject = OF_FILE, .get = get_is_descendants_entry,
     .flags = FIELD_NOT_STORED, .help = "under /proc: the file is about a process that descends from this one"},
    {.name = "sandbox.processes", .type = VALUE_NUMBER, .get = get_amount, .which = EVT_CLONE,
     .help = "on clone: live processes"},
    {.name = "sandbox.process_growth", .type = VALUE_NUMBER, .get = get_growth,
     .help = "on clone: how many more are alive than at the low point of the last 15 to 30 s"},
    {.name = "gap.cause", .type = VALUE_TEXT, .get = get_kind, .which = EVT_GAP, .choices = CHOICES(gap_cause_names),
     .exception = EXCEPT_WHAT,
     .help = "why sight was lost"},
    {.name = "gap.lost", .type = VALUE_NUMBER, .get = get_amount, .which = EVT_GAP,
     .help = "how much, or 0 if that is not known"},
    {.name = "violation.kind", .type = VALUE_TEXT, .get = get_kind, .which = EVT_VIOLATION, .choices = CHOICES(violation_names),
     .exception = EXCEPT_WHAT,
     .help = "malformed, oversized, handshake, limit or crash"},
    {.name = "violation.count", .type = VALUE_NUMBER, .get = get_amount, .which = EVT_VIOLATION,
     .help = "how many since the last such event"},
    {.name = "anomaly.kind", .type = VALUE_TEXT, .get = get_kind, .which = EVT_ANOMALY, .choices = CHOICES(anomaly_kind_names),
     .exception = EXCEPT_WHAT,
     .help = "such as program or hidden-program; docs/anomalies.md lists them"},
    {.name = "anomaly.score", .type = VALUE_NUMBER, .get = get_amount, .which = EVT_ANOMALY,
     .help = "from 1 to 100"},
    {.name = "anomaly.value", .type = VALUE_TEXT, .get = get_anomaly_text,
     .exception = EXCEPT_WHAT,
     .help = "what was new"},
    {.name = "anomaly.expected", .type = VALUE_TEXT, .get = get_anomaly_text, .which = 1,
     .help = "what the profile has in its place"},
    {.name = "anomaly.reason", .type = VALUE_TEXT, .get = get_anomaly_reason,
     .help = "what the profile expected, or how many of the baseline's sandboxes did this"},
    {.name = "alert.rule", .type = VALUE_TEXT, .get = get_alert_text,
     .help = "only for `alerts --where`: the rule's name"},
    {.name = "alert.priority", .type = VALUE_TEXT, .get = get_alert_text, .which = 1, .choices = CHOICES(priority_names),
     .help = "likewise, as in Critical"},
    {.name = "alert.action", .type = VALUE_TEXT, .get = get_alert_text, .which = 2, .choices = CHOICES(action_names),
     .help = "likewise: alert, kill and so on"},
    {.name = "alert.status", .type = VALUE_TEXT, .get = get_alert_text, .which = 3, .choices = CHOICES(status_names),
     .help = "likewise: the action's status"},
    {0},
};
/* clang-format on */
