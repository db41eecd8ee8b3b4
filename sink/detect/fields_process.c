/* proc.*, thread.*, user.* and group.*. */
#include "detect/operand.h"

/* The device number of /dev/pts/0. */
#define FIRST_TERMINAL (136 << 8)
#define PROGRAM(member) ((int)offsetof(struct program, member))

static bool get_program_text(struct lookup *lookup)
{
    return yield_text(
        lookup, *(const struct str *)(const void *)((const char *)lookup->process->program + lookup->which));
}

static bool get_program_number(struct lookup *lookup)
{
    int64_t number = *(const int64_t *)(const void *)((const char *)lookup->process->program + lookup->which);
    return number && yield_number(lookup, number);
}

static bool get_args(struct lookup *lookup)
{
    struct str rest = lookup->process->program->arg_list, arg = STR_NONE;
    if (!lookup->operand->arg.ptr)
        return yield_text(lookup, lookup->process->program->args);
    for (int64_t i = 0; i <= lookup->operand->index; i++)
        if (!str_split(&rest, '\0', &arg))
            return false;
    return yield_text(lookup, arg);
}

static bool get_arg_count(struct lookup *lookup)
{
    struct str rest = lookup->process->program->arg_list, arg;
    int64_t count = 0, bytes = 0;
    for (; str_split(&rest, '\0', &arg); count++)
        bytes += (int64_t)arg.len;
    return rest.ptr && yield_number(lookup, lookup->which ? bytes : count);
}

static bool get_exeline(struct lookup *lookup)
{
    const struct program *program = lookup->process->program;
    struct buf line = {0};
    if (!program->argv0.ptr)
        return false;
    buf_add(&line, program->argv0);
    buf_add(&line, str_skip(program->cmdline, program->name.len));
    return yield_buf(lookup, &line);
}

static bool get_environment(struct lookup *lookup)
{
    struct str rest = lookup->process->program->environment, entry, name, wanted = lookup->operand->arg;
    struct buf all = {0};
    while (str_split(&rest, '\0', &entry)) {
        if (!wanted.ptr) {
            buf_separate(&all, " ");
            buf_add(&all, entry);
        } else if (str_split(&entry, '=', &name) && str_equal(name, wanted)) {
            return yield_text(lookup, entry);
        }
    }
    return rest.ptr && !wanted.ptr && yield_buf(lookup, &all);
}

static bool get_cwd(struct lookup *lookup)
{
    struct str cwd = lookup->process->cwd;
    if (!cwd.ptr || str_ends(cwd, STR("/")))
        return yield_text(lookup, cwd);
    return yield_text(lookup, arena_printf(lookup->scratch, "%.*s/", STR_ARG(cwd)));
}

enum number { PID, VPID, PPID, SID, UID, GID, STARTED, DURATION, TID, IS_MAIN, LEADS_SESSION };

static bool get_number(struct lookup *lookup)
{
    const struct process *process = lookup->process;
    const int64_t numbers[] = {
        [PID] = process->pid,
        [VPID] = process->pid == process->container->first_pid ? 1 : process->pid,
        [PPID] = process->ppid,
        [SID] = process->sid,
        [UID] = process->uid,
        [GID] = process->gid,
        [STARTED] = process->started,
        [DURATION] = lookup->event->time - process->started,
        [TID] = lookup->event->tid ? lookup->event->tid : process->pid,
        [IS_MAIN] = !lookup->event->tid || lookup->event->tid == process->pid,
        [LEADS_SESSION] = process->sid == process->pid,
    };
    return yield_number(lookup, numbers[lookup->which]);
}

/* Known only for what descends from a container's first process: `runsc exec -t` goes unreported. */
static bool get_terminal(struct lookup *lookup)
{
    const struct process *first = lookup->process;
    if (first->program->traits & PROGRAM_TERMINAL)
        return yield_number(lookup, FIRST_TERMINAL);
    while (first->parent)
        first = first->parent;
    return first->pid == first->container->first_pid && yield_number(lookup, 0);
}

static bool get_trait(struct lookup *lookup)
{
    unsigned traits = lookup->process->program->traits, wanted = (unsigned)lookup->which;
    bool known = wanted & (PROGRAM_UPPER_LAYER | PROGRAM_LOWER_LAYER) ? traits & PROGRAM_HAS_LAYERS
                                                                      : !(traits & PROGRAM_UNKNOWN);
    return known && yield_number(lookup, (traits & wanted) != 0);
}

static bool get_age_at_start(struct lookup *lookup)
{
    const struct process *process = lookup->process;
    int64_t started = lookup->which ? process->container->started : process->started,
            ctime = process->program->ctime;
    return ctime > 0 && yield_number(lookup, lookup->which ? ctime - started : started - ctime);
}

static bool get_stdio_type(struct lookup *lookup)
{
    enum file_kind kind = lookup->process->program->stdio[lookup->which].kind;
    return kind && yield_text(lookup, str_of(file_kind_names[kind]));
}

static bool get_descriptor_count(struct lookup *lookup)
{
    const struct group *group = group_find(lookup->event->sandbox, lookup->process->pid);
    return group && yield_number(lookup, group->descriptors->count);
}

/* The spec gives those of the first process, which say nothing of one that has changed its user. */
static bool get_capabilities(struct lookup *lookup)
{
    static const char *const sets[] = {"cap_effective", "cap_permitted", "cap_inheritable"};
    const json_t *facts = lookup->process->container->facts;
    return json_int_at(facts, "uid") == lookup->process->uid &&
           yield_text(lookup, json_str_at(facts, sets[lookup->which]));
}

static bool get_user_name(struct lookup *lookup)
{
    const struct process *process = lookup->process;
    const json_t *facts = process->container->facts;
    struct str named = lookup->which == UID && json_int_at(facts, "uid") == process->uid
                           ? json_str_at(facts, "user")
                           : STR_NONE;
    bool root = (lookup->which == UID && !process->uid) || (lookup->which == GID && !process->gid);
    return yield_text(lookup, root ? STR("root") : named.len ? named : STR("<NA>"));
}

#define ANCESTOR FIELD_INDEXED

/* clang-format off */
const struct field process_fields[] = {
    {"proc.name", VALUE_TEXT, OF_PROCESS, get_program_text, PROGRAM(name), 0,
     "the name that it was run by, at most 15 bytes; any program can take any name"},
    {"proc.pname", VALUE_TEXT, OF_PARENT, get_program_text, PROGRAM(name), 0, "the parent's"},
    {"proc.aname", VALUE_TEXT, OF_ANCESTOR, get_program_text, PROGRAM(name), ANCESTOR, "an ancestor's; with no index, any"},
    {"proc.sname", VALUE_TEXT, OF_SESSION_LEADER, get_program_text, PROGRAM(name), 0, "the session leader's"},
    {"proc.exepath", VALUE_TEXT, OF_PROCESS, get_program_text, PROGRAM(path), 0, "the executable, links resolved"},
    {"proc.pexepath", VALUE_TEXT, OF_PARENT, get_program_text, PROGRAM(path), 0, "the parent's"},
    {"proc.aexepath", VALUE_TEXT, OF_ANCESTOR, get_program_text, PROGRAM(path), ANCESTOR, "an ancestor's"},
    {"proc.sid.exepath", VALUE_TEXT, OF_SESSION_LEADER, get_program_text, PROGRAM(path), 0, "the session leader's"},
    {"proc.exe", VALUE_TEXT, OF_PROCESS, get_program_text, PROGRAM(argv0), FIELD_MASKED, "argv[0]"},
    {"proc.pexe", VALUE_TEXT, OF_PARENT, get_program_text, PROGRAM(argv0), FIELD_MASKED, "the parent's"},
    {"proc.aexe", VALUE_TEXT, OF_ANCESTOR, get_program_text, PROGRAM(argv0), ANCESTOR | FIELD_MASKED, "an ancestor's"},
    {"proc.sid.exe", VALUE_TEXT, OF_SESSION_LEADER, get_program_text, PROGRAM(argv0), FIELD_MASKED, "the session leader's"},
    {"proc.cmdline", VALUE_TEXT, OF_PROCESS, get_program_text, PROGRAM(cmdline), FIELD_MASKED, "proc.name, then proc.args"},
    {"proc.pcmdline", VALUE_TEXT, OF_PARENT, get_program_text, PROGRAM(cmdline), FIELD_MASKED, "the parent's"},
    {"proc.acmdline", VALUE_TEXT, OF_ANCESTOR, get_program_text, PROGRAM(cmdline), ANCESTOR | FIELD_MASKED, "an ancestor's"},
    {"proc.args", VALUE_TEXT, OF_PROCESS, get_args, 0, FIELD_INDEXED | FIELD_MASKED,
     "the arguments, up to 4096 bytes; with an index, one of them"},
    {"proc.exeline", VALUE_TEXT, OF_PROCESS, get_exeline, 0, FIELD_MASKED, "proc.exe, then proc.args"},
    {"proc.cmdnargs", VALUE_NUMBER, OF_PROCESS, get_arg_count, 0, FIELD_NOT_STORED, "the number of arguments"},
    {"proc.cmdlenargs", VALUE_NUMBER, OF_PROCESS, get_arg_count, 1, FIELD_NOT_STORED, "their total length"},
    {"proc.env", VALUE_TEXT, OF_PROCESS, get_environment, 0, FIELD_TAKES_ARG | FIELD_ENVIRONMENT | FIELD_NOT_STORED,
     "the environment, or one variable; prints as withheld"},
    {"proc.aenv", VALUE_TEXT, OF_ANCESTOR, get_environment, 0, FIELD_TAKES_ARG | FIELD_ENVIRONMENT | FIELD_NOT_STORED,
     "any ancestor's"},
    {"proc.cwd", VALUE_TEXT, OF_PROCESS, get_cwd, 0, 0, "the working directory, ending in /"},
    {"proc.pid", VALUE_NUMBER, OF_PROCESS, get_number, PID, 0, "its id in the sandbox"},
    {"proc.ppid", VALUE_NUMBER, OF_PROCESS, get_number, PPID, 0, "the parent's"},
    {"proc.apid", VALUE_NUMBER, OF_ANCESTOR, get_number, PID, ANCESTOR, "an ancestor's"},
    {"proc.vpid", VALUE_NUMBER, OF_PROCESS, get_number, VPID, 0, "1 for a container's first process, else proc.pid"},
    {"proc.pvpid", VALUE_NUMBER, OF_PARENT, get_number, VPID, 0, "the parent's"},
    {"proc.sid", VALUE_NUMBER, OF_PROCESS, get_number, SID, 0, "the session's id"},
    {"proc.is_sid_leader", VALUE_BOOL, OF_PROCESS, get_number, LEADS_SESSION, 0, "it leads its session"},
    {"proc.pid.ts", VALUE_NUMBER, OF_PROCESS, get_number, STARTED, 0, "when it was forked"},
    {"proc.ppid.ts", VALUE_NUMBER, OF_PARENT, get_number, STARTED, 0, "when the parent was"},
    {"proc.duration", VALUE_NUMBER, OF_PROCESS, get_number, DURATION, 0, "nanoseconds since it was forked"},
    {"proc.ppid.duration", VALUE_NUMBER, OF_PARENT, get_number, DURATION, 0, "the parent's"},
    {"proc.tty", VALUE_NUMBER, OF_PROCESS, get_terminal, 0, 0, "not 0 if its container has a terminal"},
    {"proc.is_exe_from_memfd", VALUE_BOOL, OF_PROCESS, get_trait, PROGRAM_FROM_MEMFD, 0, "the executable exists only in memory"},
    {"proc.is_exe_inferred", VALUE_BOOL, OF_PROCESS, get_trait, PROGRAM_INFERRED, 0,
     "proc.exepath is as typed: gVisor did not confirm it"},
    {"proc.is_exe_upper_layer", VALUE_BOOL, OF_PROCESS, get_trait, PROGRAM_UPPER_LAYER, FIELD_BINARY_INFO,
     "the executable was written in this sandbox"},
    {"proc.is_exe_lower_layer", VALUE_BOOL, OF_PROCESS, get_trait, PROGRAM_LOWER_LAYER, FIELD_BINARY_INFO, "it is from the image"},
    {"proc.exe_ino", VALUE_NUMBER, OF_PROCESS, get_program_number, PROGRAM(inode), FIELD_BINARY_INFO, "its inode"},
    {"proc.exe_ino.ctime", VALUE_NUMBER, OF_PROCESS, get_program_number, PROGRAM(ctime), FIELD_BINARY_INFO, "when that changed"},
    {"proc.exe_ino.ctime_duration_proc_start", VALUE_NUMBER, OF_PROCESS, get_age_at_start, 0, FIELD_BINARY_INFO,
     "from then to the fork"},
    {"proc.exe_ino.ctime_duration_pidns_start", VALUE_NUMBER, OF_PROCESS, get_age_at_start, 1, FIELD_BINARY_INFO,
     "from the container's start to then"},
    {"proc.exe_sha256", VALUE_TEXT, OF_PROCESS, get_program_text, PROGRAM(sha256), FIELD_BINARY_HASH,
     "the executable's SHA-256, in hex"},
    {"proc.stdin.type", VALUE_TEXT, OF_PROCESS, get_stdio_type, 0, 0, "fd.type of descriptor 0 at its exec"},
    {"proc.stdout.type", VALUE_TEXT, OF_PROCESS, get_stdio_type, 1, 0, "of descriptor 1"},
    {"proc.stderr.type", VALUE_TEXT, OF_PROCESS, get_stdio_type, 2, 0, "of descriptor 2"},
    {"proc.stdin.name", VALUE_TEXT, OF_PROCESS, get_program_text, PROGRAM(stdio[0].name), 0, "fd.name of descriptor 0 at its exec"},
    {"proc.stdout.name", VALUE_TEXT, OF_PROCESS, get_program_text, PROGRAM(stdio[1].name), 0, "of descriptor 1"},
    {"proc.stderr.name", VALUE_TEXT, OF_PROCESS, get_program_text, PROGRAM(stdio[2].name), 0, "of descriptor 2"},
    {"proc.fdopencount", VALUE_NUMBER, OF_PROCESS, get_descriptor_count, 0, FIELD_NOT_STORED, "descriptors known to be open"},
    {"thread.tid", VALUE_NUMBER, OF_PROCESS, get_number, TID, FIELD_NOT_STORED, "the thread's id"},
    {"thread.vtid", VALUE_NUMBER, OF_PROCESS, get_number, TID, FIELD_NOT_STORED, "the same"},
    {"thread.ismain", VALUE_BOOL, OF_PROCESS, get_number, IS_MAIN, FIELD_NOT_STORED, "it is the process's first"},
    {"thread.cap_effective", VALUE_TEXT, OF_PROCESS, get_capabilities, 0, 0, "as in the OCI spec, while the user is the spec's"},
    {"thread.cap_permitted", VALUE_TEXT, OF_PROCESS, get_capabilities, 1, 0, "likewise"},
    {"thread.cap_inheritable", VALUE_TEXT, OF_PROCESS, get_capabilities, 2, 0, "likewise"},
    {"user.uid", VALUE_NUMBER, OF_PROCESS, get_number, UID, 0, "the effective user id"},
    {"user.name", VALUE_TEXT, OF_PROCESS, get_user_name, UID, 0, "root, the OCI spec's user name, or <NA>"},
    {"user.loginname", VALUE_TEXT, OF_PROCESS, get_user_name, PID, 0, "always <NA>"},
    {"group.gid", VALUE_NUMBER, OF_PROCESS, get_number, GID, 0, "the effective group id"},
    {"group.name", VALUE_TEXT, OF_PROCESS, get_user_name, GID, 0, "root, or <NA>"},
    {0},
};
/* clang-format on */
