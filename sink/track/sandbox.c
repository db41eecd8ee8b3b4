#include "track/sandbox.h"

#include <malloc.h>

/* Threads stamp their points before they queue, so times can be out of order by a little. */
#define LEAST_STEP (5 * SECOND)
#define SKEW_LIMIT (INT64_MAX / 16)

const struct workload *sandbox_root_workload(const struct sandbox *sandbox)
{
    return sandbox->workload ? sandbox->workload : &unknown_workload;
}

const struct workload *sandbox_workload(const struct sandbox *sandbox, const struct container *container)
{
    container = container ? container : sandbox->last_container;
    if (!container)
        return sandbox_root_workload(sandbox);
    return container->workload ? container->workload : &unknown_workload;
}

void *sandbox_alloc(struct sandbox *sandbox, size_t size)
{
    void *memory = malloc(size);
    sandbox->memory += malloc_usable_size(memory);
    return memory;
}

void sandbox_release(struct sandbox *sandbox, const void *memory)
{
    assert(sandbox->memory >= malloc_usable_size((void *)memory));
    sandbox->memory -= malloc_usable_size((void *)memory);
    free((void *)memory);
}

void sandbox_emit(struct sandbox *sandbox, struct event *event)
{
    event->sandbox = sandbox;
    event->time = sandbox->now;
    event->steady = sandbox->now + sandbox->skew;
    event->number = ++sandbox->events;
    if (sandbox->handler)
        sandbox->handler(sandbox->context, event);
}

/* 0 stands for never, and stays. */
static void shift(int64_t *time, int64_t step)
{
    if (*time)
        *time += step;
}

void sandbox_step_clock(struct sandbox *sandbox, int64_t step)
{
    struct group *group;
    struct thread *thread;
    sandbox->skew -= step;
    shift(&sandbox->now, step);
    shift(&sandbox->baseline.since, step);
    shift(&sandbox->listed_at, step);
    shift(&sandbox->listing_asked_at, step);
    for (enum violation kind = 0; kind < VIOLATION_COUNT; kind++)
        shift(&sandbox->violations[kind].reported, step);

    MAP_FOREACH (group, &sandbox->groups)
        shift(&group->last_seen, step);
    MAP_FOREACH (thread, &sandbox->threads)
        shift(&thread->connecting.time, step);
}

int64_t sandbox_guess_step(const struct sandbox *sandbox, int64_t time)
{
    int64_t back = time > 0 ? sandbox->now - time : 0;
    return back > LEAST_STEP && back < SKEW_LIMIT - sandbox->skew ? -back : 0;
}

int sandbox_add_call(struct sandbox *sandbox, struct call *call)
{
    const struct call *known;
    for (size_t i = 0; (known = sandbox_call_at(sandbox, i)); i++)
        if (known == call)
            return 0;
    sandbox->calls.failed = false;
    BUF_PUSH(&sandbox->calls, call);
    if (sandbox->calls.failed)
        return -ENOMEM;
    call_ref(call);
    sandbox_reach(sandbox, call_is_probe(call) ? 0 : MILESTONE_CALL);
    return 0;
}

struct call *sandbox_find_call(const struct sandbox *sandbox, int64_t key)
{
    struct call *call;
    for (size_t i = 0; key && (call = sandbox_call_at(sandbox, i)); i++)
        if (call->key == key)
            return call;
    return NULL;
}

void sandbox_prune_calls(struct sandbox *sandbox)
{
    struct call *call;
    size_t kept = 0;
    for (size_t i = 0; (call = sandbox_call_at(sandbox, i)); i++)
        if (call_is_active(call) || call->outdated & COPY_IN_STORE ||
            (sandbox->journal.is_kept && call->outdated))
            BUF_ITEMS(&sandbox->calls, struct call *)[kept++] = call;
        else
            call_unref(call);
    buf_truncate(&sandbox->calls, kept * sizeof call);
}

static void charge_active_calls(struct sandbox *sandbox, enum gap_cause cause,
                                void (*charge)(struct call *call, enum gap_cause cause))
{
    struct call *call;
    for (size_t i = 0; (call = sandbox_call_at(sandbox, i)); i++)
        if (call_is_active(call))
            charge(call, cause);
    if (sandbox->whole)
        charge(sandbox->whole, cause);
}

void sandbox_note_gap_in_calls(struct sandbox *sandbox, enum gap_cause cause)
{
    charge_active_calls(sandbox, cause, call_charge_gap);
}

static void emit_gap(struct sandbox *sandbox, struct process *process, enum gap_cause cause, int64_t from,
                     int64_t lost)
{
    from = from > 0 ? MIN(from, sandbox->now) : sandbox->now;
    sandbox_emit(sandbox, &(struct event){.type = EVT_GAP, .process = process, .args = {cause, lost, from}});
}

void sandbox_gap(struct sandbox *sandbox, struct process *process, enum gap_cause cause, int64_t from,
                 int64_t lost)
{
    sandbox_note_gap_in_calls(sandbox, cause);
    emit_gap(sandbox, process, cause, from, lost);
}

void sandbox_minor_gap(struct sandbox *sandbox, int64_t from, int64_t lost)
{
    charge_active_calls(sandbox, GAP_DROPPED, call_charge_minor_gap);
    emit_gap(sandbox, NULL, GAP_DROPPED, from, lost);
}

void sandbox_reach(struct sandbox *sandbox, unsigned milestones)
{
    if (milestones & ~sandbox->milestones)
        JOURNAL_ADD(&sandbox->journal, "reached %u", milestones);
    sandbox->milestones |= milestones;
}

void sandbox_note_birth(struct sandbox *sandbox, int64_t time)
{
    if (sandbox->born || time <= 0)
        return;
    sandbox->born = time;
    JOURNAL_ADD(&sandbox->journal, "born %" PRId64, time);
}

void sandbox_report_violations(struct sandbox *sandbox, bool at_once)
{
    for (enum violation kind = 0; kind < VIOLATION_COUNT; kind++) {
        int64_t count = (int64_t)sandbox->violations[kind].count, last = sandbox->violations[kind].reported;
        if (!count || (!at_once && last && sandbox->now - last < SECOND))
            continue;
        sandbox->violations[kind].count = 0;
        sandbox->violations[kind].reported = MAX(sandbox->now, 1);
        sandbox_emit(sandbox, &(struct event){.type = EVT_VIOLATION, .args = {kind, count}});
        if (kind == VIOLATION_MALFORMED || kind == VIOLATION_OVERSIZED)
            sandbox_gap(sandbox, NULL, GAP_REJECTED, 0, count);
    }
}

void sandbox_violation(struct sandbox *sandbox, enum violation kind)
{
    sandbox->violations[kind].count++;
    if (kind == VIOLATION_MALFORMED || kind == VIOLATION_OVERSIZED) /* its gap may come after a call's end */
        sandbox_note_gap_in_calls(sandbox, GAP_REJECTED);
    sandbox_report_violations(sandbox, false);
}

/* The trace has only the sandbox's pids. Each namespace gives out its own in the same order, from 1. */
int32_t container_count_task(struct sandbox *sandbox, const struct container *container, int32_t pid)
{
    struct container *other;
    if (sandbox->containers.count > 1)
        MAP_FOREACH (other, &sandbox->containers)
            other->foreign_tasks += other != container && other->first_pid && pid > other->first_pid;
    int64_t vpid = (int64_t)pid - container->first_pid + 1 - container->foreign_tasks;
    return container->first_pid > 1 && vpid > 0 && vpid <= INT32_MAX ? (int32_t)vpid : 0;
}

int32_t process_vpid(const struct process *process)
{
    const struct workload *workload = process->container->workload;
    bool shares_pids = workload && workload->described && !workload->own_pids;
    if (shares_pids)
        return process->pid;
    if (process->vpid)
        return process->vpid;
    return process->pid == process->container->first_pid ? 1 : process->pid;
}

static bool discard_unused_container(void *value, void *context)
{
    struct container *container = value;
    struct sandbox *sandbox = context;
    if (container->refs || container == sandbox->last_container)
        return false;
    workload_unref(container->workload);
    sandbox_release(sandbox, container);
    return true;
}

void sandbox_prune_containers(struct sandbox *sandbox)
{
    map_prune(&sandbox->containers, discard_unused_container, sandbox);
}

struct container *sandbox_container(struct sandbox *sandbox, struct str id)
{
    id = str_head(id, CONTAINER_ID_LIMIT);
    if (sandbox->last_container && (!id.len || str_equal(sandbox->last_container->id, id)))
        return sandbox->last_container;
    uint64_t key = hash_text(id);
    struct container *container = map_get(&sandbox->containers, key);
    if (container)
        return sandbox->last_container = container;

    if (sandbox->containers.count >= SANDBOX_CONTAINER_LIMIT)
        sandbox_prune_containers(sandbox);
    if (sandbox->containers.count >= SANDBOX_CONTAINER_LIMIT) {
        sandbox_violation(sandbox, VIOLATION_LIMIT);
        return sandbox->last_container;
    }
    container = sandbox_alloc(sandbox, sizeof *container + id.len + 1);
    if (!container || map_put(&sandbox->containers, key, container) < 0) {
        sandbox_release(sandbox, container);
        return sandbox->last_container;
    }
    *container = (struct container){.id = {(char *)(container + 1), id.len}, .started = sandbox->now};
    str_copy((char *)(container + 1), id.len + 1, id);
    if (!sandbox->id[0])
        str_copy(sandbox->id, sizeof sandbox->id, id);
    if (sandbox->verified && (!id.len || str_is(id, sandbox->id))) {
        container->workload = workload_ref(sandbox->workload);
        container->described = true;
    }
    return sandbox->last_container = container;
}
