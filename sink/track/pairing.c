#include "track/pairing.h"

#include "base/path.h"
#include "base/units.h"
#include "track/descriptors.h"
#include "track/groups.h"
#include "track/listing.h"
#include "track/process.h"

#define ANNOUNCEMENT_LIFE (30 * SECOND)

static struct announced *announced_at(const struct sandbox *sandbox, size_t i)
{
    return i < BUF_COUNT(&sandbox->announced, struct announced)
               ? &BUF_ITEMS(&sandbox->announced, struct announced)[i]
               : NULL;
}

static struct announced *find(const struct sandbox *sandbox, const struct call *call)
{
    struct announced *entry;
    for (size_t i = 0; (entry = announced_at(sandbox, i)) && entry->call != call; i++)
        ;
    return entry;
}

/* Yields the reference to its first process, or NULL. */
static struct process *take_first(struct sandbox *sandbox, const struct call *call)
{
    struct announced *entry = find(sandbox, call);
    struct process *first = entry ? entry->first : NULL;
    if (entry) {
        *entry = *announced_at(sandbox, BUF_COUNT(&sandbox->announced, struct announced) - 1);
        buf_truncate(&sandbox->announced, sandbox->announced.len - sizeof *entry);
    }
    return first;
}

int pairing_await(struct sandbox *sandbox, struct process *first)
{
    struct announced entry = {.call = first->call,
                              .first = first,
                              .number = ++sandbox->calls_announced,
                              .expires = sandbox->now + sandbox->skew + ANNOUNCEMENT_LIFE};
    process_unref(sandbox, take_first(sandbox, first->call));
    TRY(sandbox_add_call(sandbox, first->call));
    sandbox->announced.failed = false;
    BUF_PUSH(&sandbox->announced, entry);
    first->refs += !sandbox->announced.failed;
    return sandbox->announced.failed ? -ENOMEM : 0;
}

int pairing_announce(struct sandbox *sandbox, struct call *call, const struct point *start)
{
    struct str argv0 = start->argv.count ? start->argv.items[0] : STR("");
    struct program program = {.traits = PROGRAM_INFERRED | (start->args[0] ? PROGRAM_TERMINAL : 0),
                              .path = str_or(start->fd_path, argv0),
                              .name = path_basename(argv0),
                              .argv0 = argv0};
    struct process model = {.uid = start->uid,
                            .gid = start->gid,
                            .started = sandbox->now,
                            .call = call,
                            .container = sandbox_container(sandbox, start->container),
                            .program = program_new(sandbox, &program, start->argv, start->env),
                            .cwd = path_is_absolute(start->path) ? start->path : STR_NONE};
    struct process *first = process_new(sandbox, &model);
    int r = first ? pairing_await(sandbox, first) : -ENOMEM;
    program_unref(sandbox, model.program);
    process_unref(sandbox, first);
    return r;
}

struct process *pairing_first_process(const struct sandbox *sandbox, const struct call *call)
{
    const struct announced *entry = find(sandbox, call);
    return entry ? entry->first : NULL;
}

void pairing_emit_exec(struct sandbox *sandbox, const struct call *call, struct str_list argv)
{
    sandbox_emit(
        sandbox,
        &(struct event){.type = EVT_EXECVE, .process = pairing_first_process(sandbox, call), .argv = argv});
}

static bool descends_from(const struct process *process, int32_t pid)
{
    while (process->parent)
        process = process->parent;
    return process->pid == pid && !process->ppid;
}

/* Its points were let through before its pid was known, so it may have children by now, or be gone. */
static void pair_late(struct sandbox *sandbox, struct call *call)
{
    struct group *group;
    call_charge_gap(call, GAP_UNKNOWN_PROCESS);
    MAP_FOREACH (group, &sandbox->groups)
        if (!group->process->call && descends_from(group->process, call->pid)) {
            struct process joined = *group->process;
            joined.call = call;
            group_revise(sandbox, group, &joined);
        }
}

void pairing_started(struct sandbox *sandbox, struct call *call, int32_t pid)
{
    struct process *first = take_first(sandbox, call);
    bool is_late = call->state == CALL_OVERDUE;
    assert(first);
    call_advance(call, (struct call_change){.input = CALL_STARTS, .pid = pid});
    first->pid = first->sid = pid;
    first->vpid = container_count_task(sandbox, first->container, pid);
    if (is_late)
        pair_late(sandbox, call);
    const struct group *known = group_find(sandbox, pid);
    if (known && known->process->call == call) {
        group_forget_process(sandbox, first);
        process_unref(sandbox, first);
        return;
    }
    struct group *group = group_add(sandbox, first, descriptors_new(sandbox, NULL));
    if (!group) {
        sandbox_gap(sandbox, NULL, GAP_EVICTED, 0, 1);
        call_advance(call, (struct call_change){
                               .input = CALL_EXITS, .time = sandbox->now, .exit_status = NO_EXIT_STATUS});
        return;
    }
    listing_forget(sandbox, pid);
    group->unsure = is_late;
    sandbox->listing_needed |= is_late;
}

void pairing_drop(struct sandbox *sandbox, const struct call *call)
{
    struct process *first = take_first(sandbox, call);
    if (first)
        group_forget_process(sandbox, first);
    process_unref(sandbox, first);
}

void pairing_abandon(struct sandbox *sandbox, struct call *call, enum call_input input)
{
    pairing_drop(sandbox, call);
    call_advance(call, (struct call_change){.input = input, .time = sandbox->now});
}

static bool is_awaited(const struct sandbox *sandbox, const struct announced *entry)
{
    return entry->call->state == CALL_ANNOUNCED && entry->number <= sandbox->awaited_call;
}

bool pairing_holds_back(struct sandbox *sandbox, const struct point *point)
{
    const struct announced *entry;
    if (sandbox->announced.len && point->kind > POINT_START && !group_find(sandbox, point->pid)) {
        if (!sandbox->awaited_call)
            sandbox->awaited_call = sandbox->calls_announced;
        for (size_t i = 0; (entry = announced_at(sandbox, i)); i++)
            if (is_awaited(sandbox, entry))
                return true;
    }
    sandbox->awaited_call = 0;
    return false;
}

void pairing_stop_waiting(struct sandbox *sandbox)
{
    const struct announced *entry;
    for (size_t i = 0; (entry = announced_at(sandbox, i)); i++)
        if (!sandbox->awaited_call || is_awaited(sandbox, entry))
            call_advance(entry->call, (struct call_change){.input = CALL_IS_LATE});
}

void pairing_expire(struct sandbox *sandbox)
{
    for (size_t i = BUF_COUNT(&sandbox->announced, struct announced); i--;) {
        struct announced entry = *announced_at(sandbox, i);
        if (sandbox->now + sandbox->skew > entry.expires) {
            call_charge_gap(entry.call, GAP_UNKNOWN_PROCESS);
            pairing_abandon(sandbox, entry.call, CALL_NEVER_STARTS);
        }
    }
}

void pairing_end_all(struct sandbox *sandbox)
{
    struct call *call;
    buf_clear(&sandbox->declared);
    for (size_t i = 0; (call = sandbox_call_at(sandbox, i)); i++) {
        if (!call_has_ended(call)) /* any loss after its last point goes unreported */
            call_charge_gap(call, GAP_DETACHED);
        pairing_abandon(sandbox, call, CALL_NEVER_STARTS);
        call_advance(call, (struct call_change){
                               .input = CALL_EXITS, .time = sandbox->now, .exit_status = NO_EXIT_STATUS});
        call_advance(call, (struct call_change){.input = CALL_STOP_SUCCEEDS, .time = sandbox->now});
    }
}
