/* evt.*, and the fields of our own kinds of event. */
#include <fcntl.h>

#include "detect/operand.h"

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
    return yield_number(lookup, str_is(lookup->operand->arg, event_type_name(lookup->event->type)));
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
    return yield_number(lookup, !lookup->which ? time : lookup->which == 's' ? time / SECOND : time % SECOND);
}

enum time_style { CLOCK_FINE, CLOCK_SECONDS, DATE_FINE, DATE_SECONDS, ISO_8601 };

static bool get_time(struct lookup *lookup)
{
    int style = lookup->which;
    struct formatted time = style == ISO_8601
                                ? time_rfc3339(lookup->event->time)
                                : time_local(lookup->event->time, style >= DATE_FINE ? "%F %T" : "%T",
                                             style == CLOCK_FINE || style == DATE_FINE ? 9 : 0);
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
    bool network = file_is_ip(event->file) || (event->type >= EVT_SOCKET && event->type <= EVT_ACCEPT4);
    return yield_text(lookup, network                                                    ? STR("net")
                              : event->type >= EVT_EXECVE && event->type <= EVT_PROCEXIT ? STR("process")
                              : event->file                                              ? STR("file")
                              : event_type_is_ours(event->type)                          ? STR("internal")
                                                                                         : STR("other"));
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

static bool get_is_own_entry(struct lookup *lookup)
{
    struct str rest = event_path(lookup->event), owner;
    int64_t pid;
    if (!lookup->process || !str_starts(rest, STR("/proc/")))
        return false;
    rest = str_skip(rest, strlen("/proc/"));
    if (!str_split(&rest, '/', &owner))
        return false;
    return yield_number(lookup, str_to_int(owner, &pid) == 0 ? pid == lookup->process->pid
                                                             : str_ends(owner, STR("self")));
}

static bool get_kind(struct lookup *lookup)
{
    const struct event *event = lookup->event;
    const char *const *names = event->type == EVT_GAP         ? gap_cause_names
                               : event->type == EVT_VIOLATION ? violation_names
                                                              : anomaly_kind_names;
    int64_t count = event->type == EVT_GAP         ? GAP_CAUSE_COUNT
                    : event->type == EVT_VIOLATION ? VIOLATION_COUNT
                                                   : ANOMALY_KIND_COUNT;
    return event->type == (unsigned)lookup->which && event->args[0] >= 0 && event->args[0] < count &&
           yield_text(lookup, str_of(names[event->args[0]]));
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

static bool get_alert_text(struct lookup *lookup)
{
    static const char *const members[] = {"rule", "priority", "action", "action_status"};
    return yield_text(lookup, json_str_at(lookup->event->alert, members[lookup->which]));
}

/* clang-format off */
const struct field event_fields[] = {
    {"evt.type", VALUE_TEXT, OF_EVENT, get_type, 0, FIELD_BY_TYPE, "the syscall's name, or one of our own types"},
    {"syscall.type", VALUE_TEXT, OF_EVENT, get_syscall_type, 0, FIELD_BY_TYPE, "the same, for syscalls only"},
    {"evt.type.is", VALUE_NUMBER, OF_EVENT, get_type_is, 0, FIELD_NEEDS_ARG | FIELD_BY_TYPE, "1 if of the type named"},
    {"evt.dir", VALUE_TEXT, OF_EVENT, get_constant_text, 0, FIELD_BY_TYPE, "always <"},
    {"evt.source", VALUE_TEXT, OF_EVENT, get_constant_text, 1, FIELD_BY_TYPE, "always syscall"},
    {"evt.count", VALUE_NUMBER, OF_EVENT, get_constant_number, 1, FIELD_BY_TYPE, "always 1"},
    {"evt.is_async", VALUE_BOOL, OF_EVENT, get_constant_number, 0, FIELD_BY_TYPE, "always false"},
    {"evt.num", VALUE_NUMBER, OF_EVENT, get_number, 0, 0, "counts from 1"},
    {"evt.time", VALUE_TEXT, OF_EVENT, get_time, CLOCK_FINE, 0, "local time of day, to the nanosecond"},
    {"evt.time.s", VALUE_TEXT, OF_EVENT, get_time, CLOCK_SECONDS, 0, "local time of day"},
    {"evt.time.iso8601", VALUE_TEXT, OF_EVENT, get_time, ISO_8601, 0, "date and time in UTC"},
    {"evt.datetime", VALUE_TEXT, OF_EVENT, get_time, DATE_FINE, 0, "local date and time, to the nanosecond"},
    {"evt.datetime.s", VALUE_TEXT, OF_EVENT, get_time, DATE_SECONDS, 0, "local date and time"},
    {"evt.rawtime", VALUE_NUMBER, OF_EVENT, get_raw_time, 0, 0, "nanoseconds since the epoch"},
    {"evt.rawtime.s", VALUE_NUMBER, OF_EVENT, get_raw_time, 's', 0, "its whole seconds"},
    {"evt.rawtime.ns", VALUE_NUMBER, OF_EVENT, get_raw_time, 'n', 0, "its fraction"},
    {"evt.rawres", VALUE_NUMBER, OF_EVENT, get_raw_result, 0, FIELD_RESULT, "the result, or minus errno"},
    {"evt.res", VALUE_TEXT, OF_EVENT, get_result, 0, FIELD_RESULT, "SUCCESS, or the errno's name"},
    {"evt.failed", VALUE_BOOL, OF_EVENT, get_failed, 0, FIELD_RESULT, "the call failed"},
    {"evt.count.error", VALUE_NUMBER, OF_EVENT, get_failed, 0, FIELD_RESULT, "1 if it failed"},
    {"evt.arg", VALUE_TEXT, OF_EVENT, argument_get_text, 0, FIELD_NEEDS_ARG | FIELD_EVENT_ARG | FIELD_MASKED,
     "an argument, as in evt.arg.flags"},
    {"evt.rawarg", VALUE_NUMBER, OF_EVENT, argument_get_number, 0, FIELD_NEEDS_ARG | FIELD_EVENT_ARG,
     "a numeric argument, undecoded"},
    {"evt.args", VALUE_TEXT, OF_EVENT, argument_get_all, 0, FIELD_MASKED, "every argument, as name=value"},
    {"evt.info", VALUE_TEXT, OF_EVENT, argument_get_all, 0, FIELD_MASKED, "the same"},
    {"evt.is_open_read", VALUE_BOOL, OF_EVENT, get_open_mode, 'r', FIELD_OF_OPENS, "an open for reading"},
    {"evt.is_open_write", VALUE_BOOL, OF_EVENT, get_open_mode, 'w', FIELD_OF_OPENS, "an open for writing"},
    {"evt.is_open_exec", VALUE_BOOL, OF_EVENT, get_open_mode, 'x', FIELD_OF_OPENS, "may create an executable file"},
    {"evt.is_open_create", VALUE_BOOL, OF_EVENT, get_open_mode, 'c', FIELD_OF_OPENS, "may have created the file"},
    {"evt.is_io", VALUE_BOOL, OF_EVENT, get_is_io, 0, FIELD_BY_TYPE, "a read or a write"},
    {"evt.is_io_read", VALUE_BOOL, OF_EVENT, get_is_io, 'r', FIELD_BY_TYPE, "any form of read"},
    {"evt.is_io_write", VALUE_BOOL, OF_EVENT, get_is_io, 'w', FIELD_BY_TYPE, "any form of write"},
    {"evt.io_dir", VALUE_TEXT, OF_EVENT, get_io_direction, 0, FIELD_BY_TYPE, "r or w"},
    {"evt.buflen", VALUE_NUMBER, OF_EVENT, get_io_size, 0, FIELD_NOT_STORED, "bytes read or written"},
    {"evt.category", VALUE_TEXT, OF_EVENT, get_category, 0, 0, "file, net, process, internal or other"},
    {"evt.abspath", VALUE_TEXT, OF_EVENT, get_path, 0, FIELD_TAKES_ARG, "the same as fs.path.name"},
    {"fs.path.name", VALUE_TEXT, OF_EVENT, get_path, 0, 0, "the file used or run, with links resolved where known"},
    {"fs.path.nameraw", VALUE_TEXT, OF_EVENT, get_typed_path, 0, 0, "the path as it was passed"},
    {"fs.path.is_unresolved", VALUE_BOOL, OF_EVENT, get_trait, EVENT_UNRESOLVED, 0,
     "the path is relative to a folder that is not known"},
    {"file.read", VALUE_TEXT, OF_FILE, get_read_path, 0, FIELD_FILE_READ,
     "a file being read, by its typed path and again by its real one; a rule matches once"},
    {"file.is_account_lookup", VALUE_BOOL, OF_FILE, get_trait, EVENT_ACCOUNT_LOOKUP, 0,
     "/etc/shadow is opened as libc does it for Perl's getpwuid"},
    {"file.is_own_proc_entry", VALUE_BOOL, OF_FILE, get_is_own_entry, 0, 0, "under /proc: the file is about this process"},
    {"sandbox.processes", VALUE_NUMBER, OF_EVENT, get_amount, EVT_CLONE, 0, "on clone: live processes"},
    {"sandbox.process_growth", VALUE_NUMBER, OF_EVENT, get_growth, 0, 0,
     "on clone: how many more are alive than at the low point of the last 15 to 30 s"},
    {"gap.cause", VALUE_TEXT, OF_EVENT, get_kind, EVT_GAP, 0, "why sight was lost"},
    {"gap.lost", VALUE_NUMBER, OF_EVENT, get_amount, EVT_GAP, 0, "how much, or 0 if that is not known"},
    {"violation.kind", VALUE_TEXT, OF_EVENT, get_kind, EVT_VIOLATION, 0, "malformed, oversized, handshake, limit or crash"},
    {"violation.count", VALUE_NUMBER, OF_EVENT, get_amount, EVT_VIOLATION, 0, "how many since the last such event"},
    {"anomaly.kind", VALUE_TEXT, OF_EVENT, get_kind, EVT_ANOMALY, 0,
     "program, parent, read, write, destination, listen, processes or rate"},
    {"anomaly.score", VALUE_NUMBER, OF_EVENT, get_amount, EVT_ANOMALY, 0, "from 1 to 100"},
    {"anomaly.value", VALUE_TEXT, OF_EVENT, get_anomaly_text, 0, 0, "what was new"},
    {"anomaly.expected", VALUE_TEXT, OF_EVENT, get_anomaly_text, 1, 0, "what the profile has in its place"},
    {"alert.rule", VALUE_TEXT, OF_EVENT, get_alert_text, 0, 0, "only for `alerts --where`: the rule's name"},
    {"alert.priority", VALUE_TEXT, OF_EVENT, get_alert_text, 1, 0, "likewise, as in Critical"},
    {"alert.action", VALUE_TEXT, OF_EVENT, get_alert_text, 2, 0, "likewise: alert, pause or kill"},
    {"alert.status", VALUE_TEXT, OF_EVENT, get_alert_text, 3, 0, "likewise: the action's status"},
    {0},
};
/* clang-format on */
