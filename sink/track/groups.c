#include "track/groups.h"

#include "track/descriptors.h"
#include "track/journal_lines.h"
#include "track/marks.h"
#include "track/network.h"
#include "track/process.h"

static void count_in_call(const struct process *process, int change)
{
    if (process->call)
        call_count_processes(process->call, change);
}

struct group *group_add(struct sandbox *sandbox, struct process *process,
                        struct descriptor_table *descriptors)
{
    struct group *group = process && descriptors ? sandbox_alloc(sandbox, sizeof *group) : NULL;
    if (group)
        group_forget(sandbox, group_find(sandbox, process->pid));
    if (!group || map_put(&sandbox->groups, (uint32_t)process->pid, group) < 0) {
        sandbox_release(sandbox, group);
        process_unref(sandbox, process);
        descriptors_unref(sandbox, descriptors);
        return NULL;
    }
    map_remove(&sandbox->evicted, (uint32_t)process->pid);
    count_in_call(process, 1);
    *group = (struct group){.process = process, .descriptors = descriptors, .last_seen = sandbox->now};
    const struct group *parent = process->parent ? group_find(sandbox, process->parent->pid) : NULL;
    group->flags = parent ? parent->flags : 0;
    journal_add_process(sandbox, group);
    return group;
}

void group_remove(struct sandbox *sandbox, struct group *group)
{
    if (!group)
        return;
    for (struct thread *thread = LIST_FIRST(&group->threads), *next; thread; thread = next) {
        next = LIST_NEXT(thread, siblings);
        thread_remove(sandbox, thread);
    }
    map_remove(&sandbox->groups, (uint32_t)group->process->pid);
    journal_add_exit(sandbox, group);
    sandbox->baseline.fewest = MIN(sandbox->baseline.fewest, sandbox_live_processes(sandbox));
    count_in_call(group->process, -1);
    program_unref(sandbox, group->exec.as_typed);
    descriptors_unref(sandbox, group->descriptors);
    process_unref(sandbox, group->process);
    sandbox_release(sandbox, group);
}

void group_forget_process(struct sandbox *sandbox, const struct process *process)
{
    if (sandbox->on_forget)
        sandbox->on_forget(sandbox->context, process);
}

void group_forget(struct sandbox *sandbox, struct group *group)
{
    if (!group)
        return;
    struct call *call = group->process->call;
    if (call)
        call_charge_gap(call, GAP_UNKNOWN_PROCESS);
    if (call_began_with(call, group->process->pid))
        call_advance(call, (struct call_change){
                               .input = CALL_EXITS, .time = sandbox->now, .exit_status = NO_EXIT_STATUS});
    group_forget_process(sandbox, group->process);
    group_remove(sandbox, group);
}

void group_revise(struct sandbox *sandbox, struct group *group, const struct process *changed)
{
    struct process *old = group->process, *revised = process_new(sandbox, changed);
    if (!revised)
        return;
    revised->replaces = old->stored_as ? old->stored_as : old->replaces;
    group->process = revised;
    count_in_call(revised, 1);
    count_in_call(old, -1);
    if (revised->program != old->program || revised->call != old->call || revised->sid != old->sid)
        journal_add_process(sandbox, group);
    process_unref(sandbox, old);
}

void group_set_flags(struct sandbox *sandbox, struct group *group, unsigned set, unsigned cleared)
{
    unsigned before = group->flags;
    group->flags = (before & ~cleared) | set;
    if (group->flags != before)
        journal_add_process(sandbox, group);
}

void group_target_tree(struct sandbox *sandbox, const struct process *root)
{
    struct group *group;
    MAP_FOREACH (group, &sandbox->groups)
        for (const struct process *up = group->process; up; up = up->parent)
            if (up->pid == root->pid && up->started == root->started)
                group_set_flags(sandbox, group, GROUP_TARGETED, 0);
}

struct thread *thread_add(struct sandbox *sandbox, struct group *group, int32_t tid)
{
    thread_remove(sandbox, map_get(&sandbox->threads, (uint32_t)tid));
    struct thread *thread = sandbox_alloc(sandbox, sizeof *thread);
    if (!thread || map_put(&sandbox->threads, (uint32_t)tid, thread) < 0) {
        sandbox_release(sandbox, thread);
        return NULL;
    }
    *thread = (struct thread){.tid = tid, .group = group};
    LIST_INSERT_HEAD(&group->threads, thread, siblings);
    return thread;
}

void thread_remove(struct sandbox *sandbox, struct thread *thread)
{
    if (!thread)
        return;
    if (sandbox->last_thread == thread)
        sandbox->last_thread = NULL;
    sandbox->hanging_connects -= thread->connecting.file != NULL;
    file_unref(sandbox, thread->connecting.file);
    LIST_REMOVE(thread, siblings);
    map_remove(&sandbox->threads, (uint32_t)thread->tid);
    sandbox_release(sandbox, thread);
}

static struct group *next_victim(struct sandbox *sandbox)
{
    struct group *group = map_next(&sandbox->groups, &sandbox->eviction_cursor);
    if (group)
        return group;
    sandbox->eviction_cursor = 0;
    return map_next(&sandbox->groups, &sandbox->eviction_cursor);
}

static void evict_group(struct sandbox *sandbox, struct group *group)
{
    const struct process *process = group->process;
    if (process->call)
        call_charge(process->call, CHARGE_UNTRACKED);
    if (group->flags & GROUP_TAINTED)
        sandbox_reach(sandbox, MILESTONE_LOST_COPIES);
    if (sandbox->evicted.count < EVICTED_PROCESS_LIMIT)
        (void)map_put_number(&sandbox->evicted, (uint32_t)process->pid,
                             (uintptr_t)(uint32_t)process->ppid + 1);
    group_forget(sandbox, group);
}

void sandbox_evict(struct sandbox *sandbox)
{
    const size_t goal = SANDBOX_MEMORY_LIMIT - SANDBOX_MEMORY_LIMIT / 16;
    int64_t removed = 0;
    for (uint32_t left = sandbox->groups.count; left && sandbox->memory > goal; left--) {
        removed += descriptors_shrink(sandbox, next_victim(sandbox)->descriptors) > 0;
    }
    for (; sandbox->groups.count && sandbox->memory > goal; removed++)
        evict_group(sandbox, next_victim(sandbox));
    sandbox_gap(sandbox, NULL, GAP_EVICTED, 0, removed);
}

void sandbox_init(struct sandbox *sandbox, event_handler *handler, void *context)
{
    *sandbox = (struct sandbox){.arch = ARCH_HOST, .handler = handler, .context = context};
}

void sandbox_done(struct sandbox *sandbox)
{
    json_t *listed;
    /* Nobody is told: they may live on, for another worker to restore. */
    while (sandbox->groups.count)
        group_remove(sandbox, next_victim(sandbox));
    for (size_t i = 0; sandbox_call_at(sandbox, i); i++)
        call_unref(sandbox_call_at(sandbox, i));
    for (size_t i = 0; i < BUF_COUNT(&sandbox->announced, struct announced); i++)
        process_unref(sandbox, BUF_ITEMS(&sandbox->announced, struct announced)[i].first);
    buf_done(&sandbox->announced);
    buf_done(&sandbox->calls);
    call_unref(STEAL(sandbox->whole));
    buf_done(&sandbox->declared);
    map_done(&sandbox->copies);
    fading_map_done(&sandbox->tainted_pipes);
    marks_done(&sandbox->marks);
    network_state_done(&sandbox->network);
    fading_map_done(&sandbox->walks);
    json_decref(STEAL(sandbox->policy));
    json_decref(STEAL(sandbox->judge));
    buf_done(&sandbox->journal.lines);
    map_done(&sandbox->evicted);
    sandbox->last_container = NULL;
    sandbox_prune_containers(sandbox);
    MAP_FOREACH (listed, &sandbox->listing)
        json_decref(listed);
    map_done(&sandbox->listing);
    map_done(&sandbox->containers);
    map_done(&sandbox->threads);
    map_done(&sandbox->groups);
    workload_unref(STEAL(sandbox->workload));
    assert(sandbox->memory == 0);
}
