/* Programs starting. sentry/execve is the exec that succeeded, but it is lost if any string in it, the
 * environment included, is not UTF-8; and new gVisor sends the syscall's exit, as a success, before it has
 * even looked for the file. So an exec that is not reported is judged by what the process does next. */
#include <fcntl.h>
#include <sodium.h>

#include "track/tracking.h"

#define SHA256_SIZE 32

void track_start(struct sandbox *sandbox, const struct point *point)
{
    char room[PATH_LIMIT];
    struct str argv0 = point->argv.count ? point->argv.items[0] : STR("");
    struct str path = str_contains(argv0, STR("/")) ? path_resolve(point->path, argv0, room) : STR_NONE;
    struct program model = {.traits = PROGRAM_INFERRED | (point->args[0] ? PROGRAM_TERMINAL : 0),
                            .path = path.ptr ? path : argv0,
                            .name = path_basename(argv0),
                            .argv0 = argv0};
    int32_t pid = point->pid ? point->pid : 1;
    struct process first = {.pid = pid,
                            .sid = pid,
                            .uid = point->uid,
                            .gid = point->gid,
                            .started = sandbox->now,
                            .container = sandbox_container(sandbox, point->container),
                            .program = program_new(sandbox, &model, point->argv, point->env),
                            .cwd = path_is_absolute(point->path) ? point->path : STR_NONE};
    struct group *group = group_add(sandbox, process_new(sandbox, &first), descriptors_new(sandbox, NULL));
    program_unref(sandbox, first.program);
    if (!group) {
        sandbox_gap(sandbox, NULL, GAP_EVICTED, 0, 1);
        return;
    }
    first.container->started = sandbox->now;
    first.container->first_pid = pid;
    if (pid == 1)
        sandbox_note_birth(sandbox, point->args[1]);
    first.container->foreign_tasks = 0;
    container_count_task(sandbox, first.container, pid);
    listing_forget(sandbox, pid);
    sandbox_emit(sandbox, &(struct event){.type = EVT_CONTAINER, .process = group->process, .tid = pid});
    sandbox_emit(
        sandbox,
        &(struct event){.type = EVT_EXECVE, .process = group->process, .tid = pid, .argv = point->argv});
}

/* gVisor's own account, where it gives one, beats what we have tracked. */
static struct stdio describe_stdio(struct tracking *tracking, int fd, const struct exec_facts *facts,
                                   struct buf *name)
{
    const struct descriptor *entry = descriptor_find(tracking->group->descriptors, fd);
    struct file file = entry ? *entry->file : (struct file){0};
    struct str reported = facts ? file_tidy_report(facts->stdio[fd].path) : STR_NONE;
    if (reported.ptr && !str_equal(reported, file.resolved))
        file = file_from_report(reported);
    if (facts && facts->stdio[fd].family && !file_is_ip(&file)) {
        file.kind = socket_kind(facts->stdio[fd].family);
        file.remote = (struct endpoint){.ip = ip_from_bytes(facts->stdio[fd].peer_ip),
                                        .port = facts->stdio[fd].peer_port};
    }
    file.name = str_or(file.name, file.resolved); /* a pipe has only gVisor's */
    file_add_name(name, &file);
    return (struct stdio){.kind = file.kind, .name = name->len ? buf_str(name) : STR_NONE};
}

static void end_attempt(struct tracking *tracking)
{
    program_unref(tracking->sandbox, tracking->group->exec.as_typed);
    tracking->group->exec = (struct exec_attempt){0};
}

static unsigned attempt_type(const struct group *group)
{
    return group->exec.type ? group->exec.type : EVT_EXECVE;
}

static void become(struct tracking *tracking, struct program model, const struct point *report)
{
    static const struct point nothing;
    struct group *group = tracking->group;
    struct buf names[COUNT(model.stdio)] = {0};
    report = report ? report : &nothing;
    descriptors_after_exec(tracking->sandbox, group);
    for (int fd = 0; fd < (int)COUNT(names); fd++)
        model.stdio[fd] = describe_stdio(tracking, fd, report->exec, &names[fd]);
    model.traits |= group->process->program->traits & PROGRAM_TERMINAL;

    struct process changed = *group->process;
    changed.program = program_new(tracking->sandbox, &model, report->argv, report->env);
    group_revise(tracking->sandbox, group, &changed);
    program_unref(tracking->sandbox, changed.program);
    for (size_t fd = 0; fd < COUNT(names); fd++)
        buf_done(&names[fd]);
    /* What one of `per_file_programs` has listed bears on the programs that it runs. */
    const struct process *parent = group->process->parent;
    bool is_handed_files =
        parent && reserved_fits(tracking->sandbox->reserved, RESERVED_FILE_RUNNERS, parent->program->name);
    group_set_flags(tracking->sandbox, group, 0,
                    GROUP_LOOKS_UP_ACCOUNTS | (is_handed_files ? 0 : GROUP_HISTORY_LOST));
    group->opened_passwd_last = group->lost_exec = false;
    group->unsure = model.traits & PROGRAM_UNKNOWN;
    tracking->sandbox->listing_needed |= group->unsure;
    listing_forget(tracking->sandbox, group->process->pid);
    sandbox_emit(tracking->sandbox, &(struct event){.type = attempt_type(group),
                                                    .process = group->process,
                                                    .tid = tracking->thread->tid,
                                                    .argv = report->argv});
}

static void report_failure(struct tracking *tracking, int64_t result)
{
    const struct program *typed = tracking->group->exec.as_typed;
    sandbox_emit(tracking->sandbox, &(struct event){.type = attempt_type(tracking->group),
                                                    .process = tracking->group->process,
                                                    .tid = tracking->thread->tid,
                                                    .result = result,
                                                    .path = typed ? typed->path : STR("")});
    end_attempt(tracking);
}

static void assume_success(struct tracking *tracking)
{
    const struct program *typed = tracking->group->exec.as_typed;
    become(tracking, typed ? *typed : (struct program){.traits = PROGRAM_UNKNOWN}, NULL);
    if (typed) /* else the loss of the entry point has been reported */
        sandbox_gap(tracking->sandbox, tracking->group->process, GAP_UNENCODABLE, 0, 1);
    end_attempt(tracking);
}

static void begin_attempt(struct tracking *tracking)
{
    char room[PATH_LIMIT];
    struct program model = {.traits = PROGRAM_INFERRED, .path = tracking_path(tracking, room)};
    model.name = path_basename(model.path);
    if (str_starts(model.path, STR("/memfd:")))
        model.traits |= PROGRAM_FROM_MEMFD;
    end_attempt(tracking);
    tracking->group->exec = (struct exec_attempt){
        .type = tracking->event.type,
        .tid = tracking->thread->tid,
        .as_typed = program_new(tracking->sandbox, &model, tracking->point->argv, (struct str_list){0}),
    };
}

void track_exec_call(struct tracking *tracking)
{
    struct exec_attempt *attempt = &tracking->group->exec;
    if (!tracking->point->is_exit || !attempt->type)
        begin_attempt(tracking);
    if (!tracking->point->is_exit)
        return;
    attempt->returned = true;
    if (attempt->reported) {
        tracking->sandbox->exec_exit_is_final = true;
        end_attempt(tracking);
    } else if (tracking->event.result < 0) {
        report_failure(tracking, tracking->event.result);
    } else if (tracking->sandbox->exec_exit_is_final) {
        assume_success(tracking);
    }
}

void track_exec(struct tracking *tracking)
{
    const struct exec_facts *facts = tracking->point->exec;
    struct exec_attempt *attempt = &tracking->group->exec;
    char hex[2 * SHA256_SIZE + 1];
    struct program model = {
        .path = tracking->point->path, .argv0 = STR(""), .inode = facts->inode, .ctime = facts->ctime};
    if (facts->typed_path.len)
        model.name = path_basename(facts->typed_path);
    else
        model.name = attempt->as_typed ? attempt->as_typed->name : path_basename(model.path);
    /* A file can be given this name, but only deleted does it earn gVisor's suffix. */
    if (str_starts(model.path, STR("/memfd:")) && str_ends(model.path, STR(" (deleted)")))
        model.traits |= PROGRAM_FROM_MEMFD;
    model.traits |= (facts->has_layers ? PROGRAM_HAS_LAYERS : 0) |
                    (facts->upper_layer ? PROGRAM_UPPER_LAYER : 0) |
                    (facts->lower_layer ? PROGRAM_LOWER_LAYER : 0);
    if (facts->sha256.len == SHA256_SIZE)
        model.sha256 =
            str_of(sodium_bin2hex(hex, sizeof hex, (const unsigned char *)facts->sha256.ptr, SHA256_SIZE));
    become(tracking, model, tracking->point);
    if (attempt->returned) {
        end_attempt(tracking);
        return;
    }
    attempt->type = attempt_type(tracking->group);
    attempt->tid = tracking->thread->tid;
    attempt->reported = true;
}

void exec_entry_was_lost(struct tracking *tracking, unsigned type)
{
    end_attempt(tracking);
    tracking->group->exec = (struct exec_attempt){.type = type, .tid = tracking->thread->tid};
}

/* What a runtime or dynamic loader does first, and a process whose exec has failed does not. */
static bool is_start_up(const struct point *point)
{
    if (point->kind == POINT_RAW)
        return point->type == EVT_ARCH_PRCTL || point->type == EVT_SET_TID_ADDRESS;
    return point->kind == POINT_SYSCALL && event_type_is_open(point->type) && point->args[0] & O_CLOEXEC &&
           (str_starts(point->path, STR("/etc/ld")) || str_contains(path_basename(point->path), STR(".so")));
}

void exec_settle(struct tracking *tracking)
{
    const struct exec_attempt *attempt = &tracking->group->exec;
    const struct point *point = tracking->point;
    bool starts_up = is_start_up(point),
         is_exec = point->kind >= POINT_RAW && event_type_is_exec(point->type);
    /* An exec gives the thread its leader's id. */
    bool same_thread = point->tid == attempt->tid || (starts_up && point->tid == point->pid);
    bool says_nothing = point->kind == POINT_EXEC || (is_exec && point->is_exit) ||
                        (point->kind == POINT_RAW && event_type_is_open(point->type)) ||
                        (point->kind == POINT_SYSCALL && point->type == EVT_MMAP && point->fd < 0);
    if (!same_thread || says_nothing)
        return;
    if (attempt->reported)
        end_attempt(tracking);
    else if (starts_up || (!is_exec && !attempt->as_typed))
        assume_success(tracking);
    else
        report_failure(tracking, -ERRNO_UNKNOWN);
}
