#include "track/pairing.h"

#include "base/path.h"
#include "base/units.h"
#include "track/descriptors.h"
#include "track/groups.h"
#include "track/listing.h"
#include "track/process.h"

#define ANNOUNCEMENT_LIFE (30 * SECOND)

int pairing_announce(struct sandbox *sandbox, struct call *call, const struct point *start)
{
    struct str argv0 = start->argv.count ? start->argv.items[0] : STR("");
    struct program model = {.traits = PROGRAM_INFERRED | (start->args[0] ? PROGRAM_TERMINAL : 0),
                            .path = str_or(start->fd_path, argv0),
                            .name = path_basename(argv0),
                            .argv0 = argv0};
    struct process first = {.uid = start->uid,
                            .gid = start->gid,
                            .started = sandbox->now,
                            .call = call,
                            .container = sandbox_container(sandbox, start->container),
                            .program = program_new(sandbox, &model, start->argv, start->env),
                            .cwd = path_is_absolute(start->path) ? start->path : STR_NONE};
    call->first = process_new(sandbox, &first);
    program_unref(sandbox, first.program);
    if (!call->first || sandbox_add_call(sandbox, call) < 0) {
        process_unref(sandbox, STEAL(call->first));
        return -ENOMEM;
    }
    call->state = CALL_ANNOUNCED;
    call->number = ++sandbox->calls_announced;
    call->started = sandbox->now;
    call->changed = true;
    return 0;
}

void pairing_emit_exec(struct sandbox *sandbox, const struct call *call, struct str_list argv)
{
    sandbox_emit(sandbox, &(struct event){.type = EVT_EXECVE, .process = call->first, .argv = argv});
}

void pairing_report_cut_args(struct sandbox *sandbox, struct call *call)
{
    call_note_gap(call, GAP_EVICTED);
    if (sandbox->whole)
        call_note_gap(sandbox->whole, GAP_EVICTED);
    sandbox_emit(
        sandbox,
        &(struct event){.type = EVT_GAP, .process = call->first, .args = {GAP_EVICTED, 0, sandbox->now}});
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
    call_note_gap(call, GAP_UNKNOWN_PROCESS);
    MAP_FOREACH (group, &sandbox->groups)
        if (!group->process->call && descends_from(group->process, call->pid)) {
            struct process joined = *group->process;
            joined.call = call;
            group_revise(sandbox, group, &joined);
        }
}

void pairing_started(struct sandbox *sandbox, struct call *call, int32_t pid)
{
    struct process *first = STEAL(call->first);
    assert(call->state == CALL_ANNOUNCED && first);
    call->state = CALL_RUNNING;
    call->pid = first->pid = first->sid = pid;
    first->vpid = container_count_task(sandbox, first->container, pid);
    call->changed = true;
    if (call->overdue)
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
        call_end(call, sandbox->now, NO_EXIT_STATUS);
        return;
    }
    listing_forget(sandbox, pid);
    group->unsure = call->overdue;
    sandbox->listing_needed |= call->overdue;
}

void pairing_abandon(struct sandbox *sandbox, struct call *call)
{
    if (call->first)
        group_forget_process(sandbox, call->first);
    process_unref(sandbox, STEAL(call->first));
    call_end(call, sandbox->now, NO_EXIT_STATUS);
}

static bool is_awaited(const struct sandbox *sandbox, const struct call *call)
{
    return call->state == CALL_ANNOUNCED && !call->overdue && call->number <= sandbox->awaited_call;
}

bool pairing_holds_back(struct sandbox *sandbox, const struct point *point)
{
    const struct call *call;
    if (sandbox->calls.len && point->kind > POINT_START && !group_find(sandbox, point->pid)) {
        if (!sandbox->awaited_call)
            sandbox->awaited_call = sandbox->calls_announced;
        for (size_t i = 0; (call = sandbox_call_at(sandbox, i)); i++)
            if (is_awaited(sandbox, call))
                return true;
    }
    sandbox->awaited_call = 0;
    return false;
}

void pairing_stop_waiting(struct sandbox *sandbox)
{
    struct call *call;
    for (size_t i = 0; (call = sandbox_call_at(sandbox, i)); i++)
        call->overdue |=
            call->state == CALL_ANNOUNCED && (!sandbox->awaited_call || is_awaited(sandbox, call));
}

void pairing_expire(struct sandbox *sandbox)
{
    struct call *call;
    for (size_t i = 0; (call = sandbox_call_at(sandbox, i)); i++)
        if (call->state == CALL_ANNOUNCED && sandbox->now - call->started > ANNOUNCEMENT_LIFE) {
            call_note_gap(call, GAP_UNKNOWN_PROCESS);
            pairing_abandon(sandbox, call);
        }
}

void pairing_end_all(struct sandbox *sandbox)
{
    struct call *call;
    for (size_t i = 0; (call = sandbox_call_at(sandbox, i)); i++)
        if (call->state != CALL_ENDED) { /* any loss after its last point goes unreported */
            call_note_gap(call, GAP_DETACHED);
            pairing_abandon(sandbox, call);
        }
}
