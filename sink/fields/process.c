/* proc.*, thread.*, user.* and group.*. */
#include "fields/field.h"

/* The device number of /dev/pts/0. */
#define FIRST_TERMINAL (136 << 8)
#define PROGRAM(member) ((int)offsetof(struct program, member))

/* Rules match all of an exec's arguments, though only the start is kept and shown. */
static bool has_more_args(const struct lookup *lookup)
{
    return !lookup->is_for_show && lookup->process == lookup->event->process && lookup->event->argv.count &&
           lookup->process->program->args.len == ARGS_LIMIT;
}

static bool yield_all_args(struct lookup *lookup, struct str first)
{
    struct buf line = {0};
    buf_add(&line, first);
    for (size_t i = 1; i < lookup->event->argv.count; i++) {
        buf_puts(&line, first.ptr || i > 1 ? " " : "");
        buf_add(&line, lookup->event->argv.items[i]);
    }
    return yield_buf(lookup, &line);
}

static bool get_program_text(struct lookup *lookup)
{
    if (lookup->which == PROGRAM(cmdline) && has_more_args(lookup))
        return yield_all_args(lookup, lookup->process->program->name);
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
    if (has_more_args(lookup)) {
        const struct str_list *argv = &lookup->event->argv;
        uint64_t index = (uint64_t)lookup->argument->index + 1;
        return lookup->argument->text.ptr ? index < argv->count && yield_text(lookup, argv->items[index])
                                          : yield_all_args(lookup, STR_NONE);
    }
    if (!lookup->argument->text.ptr)
        return yield_text(lookup, lookup->process->program->args);
    for (int64_t i = 0; i <= lookup->argument->index; i++)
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
    if (has_more_args(lookup))
        return yield_all_args(lookup, program->argv0);
    buf_add(&line, program->argv0);
    buf_add(&line, str_skip(program->cmdline, program->name.len));
    return yield_buf(lookup, &line);
}

static bool get_environment(struct lookup *lookup)
{
    struct str rest = lookup->process->program->environment, entry, name, wanted = lookup->argument->text;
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
        [VPID] = process_vpid(process),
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
    return group && yield_number(lookup, group->descriptors->set->count);
}

/* The spec gives those of the first process, which say nothing of one that has changed its user. */
static bool get_capabilities(struct lookup *lookup)
{
    const struct workload *workload = sandbox_workload(lookup->event->sandbox, lookup->process->container);
    const struct str sets[] = {workload->cap_effective, workload->cap_permitted, workload->cap_inheritable};
    return workload->uid == lookup->process->uid && yield_text(lookup, sets[lookup->which]);
}

static bool get_user_name(struct lookup *lookup)
{
    const struct process *process = lookup->process;
    const struct workload *workload = sandbox_workload(lookup->event->sandbox, process->container);
    if ((lookup->which == UID && !process->uid) || (lookup->which == GID && !process->gid))
        return yield_text(lookup, STR("root"));
    struct str name = STR_NONE;
    if (lookup->which == GID)
        name = workload_name_of(workload, process->gid, true);
    else if (lookup->which == UID)
        name = workload->uid == process->uid && workload->user.len
                   ? workload->user
                   : workload_name_of(workload, process->uid, false);
    return yield_text(lookup, str_or(name, STR("<NA>")));
}

#define ANCESTOR FIELD_INDEXED

/* clang-format off */
const struct field process_fields[] = {
    {.name = "proc.name", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_program_text, .which = PROGRAM(name),
     .source = FROM_PROCESS,
     .help = "the name that it was run by, at most 15 bytes; unlike Falco's, it does not follow prctl(PR_SET_NAME)"},
    {.name = "proc.pname", .type = VALUE_TEXT, .subject = OF_PARENT, .get = get_program_text, .which = PROGRAM(name),
     .source = FROM_PROCESS,
     .help = "the parent's"},
    {.name = "proc.aname", .type = VALUE_TEXT, .subject = OF_ANCESTOR, .get = get_program_text,
     .which = PROGRAM(name), .flags = ANCESTOR,
     .source = FROM_PROCESS,
     .help = "an ancestor's; with no index, any"},
    {.name = "proc.sname", .type = VALUE_TEXT, .subject = OF_SESSION_LEADER, .get = get_program_text, .which = PROGRAM(name),
     .help = "the session leader's"},
    {.name = "proc.exepath", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_program_text, .which = PROGRAM(path),
     .source = FROM_PROCESS, .exception = EXCEPT_WHO,
     .help = "the executable, links resolved; for a #! script the script, where Falco has its interpreter"},
    {.name = "proc.pexepath", .type = VALUE_TEXT, .subject = OF_PARENT, .get = get_program_text, .which = PROGRAM(path),
     .source = FROM_PROCESS, .exception = EXCEPT_PARENT,
     .help = "the parent's"},
    {.name = "proc.aexepath", .type = VALUE_TEXT, .subject = OF_ANCESTOR, .get = get_program_text,
     .which = PROGRAM(path), .flags = ANCESTOR,
     .source = FROM_PROCESS,
     .help = "an ancestor's"},
    {.name = "proc.sid.exepath", .type = VALUE_TEXT, .subject = OF_SESSION_LEADER, .get = get_program_text,
     .which = PROGRAM(path),
     .help = "the session leader's"},
    {.name = "proc.exe", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_program_text,
     .which = PROGRAM(argv0), .flags = FIELD_MASKED,
     .source = FROM_PROCESS,
     .help = "argv[0]"},
    {.name = "proc.pexe", .type = VALUE_TEXT, .subject = OF_PARENT, .get = get_program_text,
     .which = PROGRAM(argv0), .flags = FIELD_MASKED,
     .help = "the parent's"},
    {.name = "proc.aexe", .type = VALUE_TEXT, .subject = OF_ANCESTOR, .get = get_program_text,
     .which = PROGRAM(argv0), .flags = ANCESTOR | FIELD_MASKED,
     .help = "an ancestor's"},
    {.name = "proc.sid.exe", .type = VALUE_TEXT, .subject = OF_SESSION_LEADER, .get = get_program_text,
     .which = PROGRAM(argv0), .flags = FIELD_MASKED,
     .help = "the session leader's"},
    {.name = "proc.cmdline", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_program_text,
     .which = PROGRAM(cmdline), .flags = FIELD_MASKED,
     .source = FROM_PROCESS, .exception = EXCEPT_COMMAND,
     .help = "proc.name, then proc.args"},
    {.name = "proc.pcmdline", .type = VALUE_TEXT, .subject = OF_PARENT, .get = get_program_text,
     .which = PROGRAM(cmdline), .flags = FIELD_MASKED,
     .source = FROM_PROCESS,
     .help = "the parent's"},
    {.name = "proc.acmdline", .type = VALUE_TEXT, .subject = OF_ANCESTOR, .get = get_program_text,
     .which = PROGRAM(cmdline), .flags = ANCESTOR | FIELD_MASKED,
     .source = FROM_PROCESS,
     .help = "an ancestor's"},
    {.name = "proc.args", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_args, .flags = FIELD_INDEXED | FIELD_MASKED,
     .source = FROM_PROCESS,
     .help = "the arguments: all at the exec, and later 4096 bytes; with an index, one of them"},
    {.name = "proc.aargs", .type = VALUE_TEXT, .subject = OF_ANCESTOR, .get = get_program_text,
     .which = PROGRAM(args), .flags = ANCESTOR | FIELD_MASKED,
     .help = "an ancestor's"},
    {.name = "proc.exeline", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_exeline, .flags = FIELD_MASKED,
     .help = "proc.exe, then proc.args"},
    {.name = "proc.cmdnargs", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_arg_count, .flags = FIELD_NOT_STORED,
     .help = "the number of arguments"},
    {.name = "proc.cmdlenargs", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_arg_count, .which = 1,
     .flags = FIELD_NOT_STORED,
     .help = "their total length"},
    {.name = "proc.env", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_environment,
     .flags = FIELD_TAKES_ARG | FIELD_ENVIRONMENT | FIELD_NOT_STORED,
     .help = "the environment, or one variable; prints as withheld"},
    {.name = "proc.aenv", .type = VALUE_TEXT, .subject = OF_ANCESTOR, .get = get_environment,
     .flags = FIELD_TAKES_ARG | FIELD_ENVIRONMENT | FIELD_NOT_STORED,
     .help = "any ancestor's"},
    {.name = "proc.cwd", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_cwd,
     .source = FROM_PROCESS,
     .help = "the working directory, ending in /"},
    {.name = "proc.pid", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_number, .which = PID,
     .source = FROM_PROCESS,
     .help = "its id in the sandbox"},
    {.name = "proc.ppid", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_number, .which = PPID,
     .source = FROM_PROCESS,
     .help = "the parent's"},
    {.name = "proc.apid", .type = VALUE_NUMBER, .subject = OF_ANCESTOR, .get = get_number, .which = PID, .flags = ANCESTOR,
     .help = "an ancestor's"},
    {.name = "proc.vpid", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_number, .which = VPID,
     .help = "its id in its container; reckoned, in a pod's later containers, from the order of forks"},
    {.name = "proc.pvpid", .type = VALUE_NUMBER, .subject = OF_PARENT, .get = get_number, .which = VPID,
     .help = "the parent's"},
    {.name = "proc.sid", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_number, .which = SID,
     .help = "the session's id"},
    {.name = "proc.is_sid_leader", .type = VALUE_BOOL, .subject = OF_PROCESS, .get = get_number, .which = LEADS_SESSION,
     .help = "it leads its session"},
    {.name = "proc.pid.ts", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_number, .which = STARTED,
     .help = "when it was forked"},
    {.name = "proc.ppid.ts", .type = VALUE_NUMBER, .subject = OF_PARENT, .get = get_number, .which = STARTED,
     .help = "when the parent was"},
    {.name = "proc.duration", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_number, .which = DURATION,
     .help = "nanoseconds since it was forked"},
    {.name = "proc.ppid.duration", .type = VALUE_NUMBER, .subject = OF_PARENT, .get = get_number, .which = DURATION,
     .help = "the parent's"},
    {.name = "proc.tty", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_terminal,
     .help = "not 0 if its container has a terminal"},
    {.name = "proc.is_exe_from_memfd", .type = VALUE_BOOL, .subject = OF_PROCESS, .get = get_trait,
     .which = PROGRAM_FROM_MEMFD,
     .help = "the executable exists only in memory"},
    {.name = "proc.is_exe_inferred", .type = VALUE_BOOL, .subject = OF_PROCESS, .get = get_trait, .which = PROGRAM_INFERRED,
     .help = "proc.exepath is as typed: gVisor did not confirm it"},
    {.name = "proc.is_exe_upper_layer", .type = VALUE_BOOL, .subject = OF_PROCESS, .get = get_trait,
     .which = PROGRAM_UPPER_LAYER, .flags = FIELD_BINARY_INFO,
     .help = "the executable was written in this sandbox"},
    {.name = "proc.is_exe_lower_layer", .type = VALUE_BOOL, .subject = OF_PROCESS, .get = get_trait,
     .which = PROGRAM_LOWER_LAYER, .flags = FIELD_BINARY_INFO,
     .help = "it is from the image"},
    {.name = "proc.exe_ino", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_program_number,
     .which = PROGRAM(inode), .flags = FIELD_BINARY_INFO,
     .help = "its inode"},
    {.name = "proc.exe_ino.ctime", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_program_number,
     .which = PROGRAM(ctime), .flags = FIELD_BINARY_INFO,
     .help = "when that changed"},
    {.name = "proc.exe_ino.ctime_duration_proc_start", .type = VALUE_NUMBER, .subject = OF_PROCESS,
     .get = get_age_at_start, .flags = FIELD_BINARY_INFO,
     .help = "from then to the fork"},
    {.name = "proc.exe_ino.ctime_duration_pidns_start", .type = VALUE_NUMBER, .subject = OF_PROCESS,
     .get = get_age_at_start, .which = 1, .flags = FIELD_BINARY_INFO,
     .help = "from the container's start to then"},
    {.name = "proc.exe_sha256", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_program_text,
     .which = PROGRAM(sha256), .flags = FIELD_BINARY_HASH,
     .help = "the executable's SHA-256, in hex"},
    {.name = "proc.stdin.type", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_stdio_type,
     .help = "fd.type of descriptor 0 at its exec"},
    {.name = "proc.stdout.type", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_stdio_type, .which = 1,
     .help = "of descriptor 1"},
    {.name = "proc.stderr.type", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_stdio_type, .which = 2,
     .help = "of descriptor 2"},
    {.name = "proc.stdin.name", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_program_text,
     .which = PROGRAM(stdio[0].name), .exception = EXCEPT_CONNECTION,
     .help = "fd.name of descriptor 0 at its exec"},
    {.name = "proc.stdout.name", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_program_text,
     .which = PROGRAM(stdio[1].name),
     .help = "of descriptor 1"},
    {.name = "proc.stderr.name", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_program_text,
     .which = PROGRAM(stdio[2].name),
     .help = "of descriptor 2"},
    {.name = "proc.fdopencount", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_descriptor_count,
     .flags = FIELD_NOT_STORED,
     .help = "descriptors known to be open"},
    {.name = "thread.tid", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_number, .which = TID,
     .flags = FIELD_NOT_STORED,
     .help = "the thread's id"},
    {.name = "thread.vtid", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_number, .which = TID,
     .flags = FIELD_NOT_STORED,
     .help = "the same"},
    {.name = "thread.ismain", .type = VALUE_BOOL, .subject = OF_PROCESS, .get = get_number, .which = IS_MAIN,
     .flags = FIELD_NOT_STORED,
     .help = "it is the process's first"},
    {.name = "thread.cap_effective", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_capabilities,
     .help = "as in the OCI spec, while the user is the spec's"},
    {.name = "thread.cap_permitted", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_capabilities, .which = 1,
     .help = "likewise"},
    {.name = "thread.cap_inheritable", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_capabilities, .which = 2,
     .help = "likewise"},
    {.name = "user.uid", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_number, .which = UID,
     .source = FROM_PROCESS,
     .help = "the effective user id"},
    {.name = "user.name", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_user_name, .which = UID,
     .help = "by the container's /etc/passwd at its start, or <NA>"},
    {.name = "user.loginname", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_user_name, .which = PID,
     .help = "always <NA>"},
    {.name = "group.gid", .type = VALUE_NUMBER, .subject = OF_PROCESS, .get = get_number, .which = GID,
     .help = "the effective group id"},
    {.name = "group.name", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_user_name, .which = GID,
     .help = "by the container's /etc/group at its start, or <NA>"},
    {0},
};
/* clang-format on */
