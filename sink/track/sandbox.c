#include "track/sandbox.h"

#include <malloc.h>

#include "track/descriptors.h"
#include "track/process.h"

void sandbox_init(struct sandbox *sandbox, event_handler *handler, void *context)
{
    *sandbox = (struct sandbox){.arch = ARCH_HOST, .handler = handler, .context = context};
}

struct str sandbox_fact(const struct sandbox *sandbox, const struct container *container, const char *name)
{
    if (!container)
        container = sandbox->last_container;
    struct str fact = json_str(json_object_get(container ? container->facts : NULL, name));
    return fact.ptr ? fact : json_str(json_object_get(sandbox->facts, name));
}

void *sandbox_alloc(struct sandbox *sandbox, size_t size)
{
    void *memory = malloc(size);
    sandbox->memory += malloc_usable_size(memory);
    return memory;
}

void sandbox_release(struct sandbox *sandbox, const void *memory)
{
    sandbox->memory -= malloc_usable_size((void *)memory);
    free((void *)memory);
}

void sandbox_emit(struct sandbox *sandbox, struct event *event)
{
    event->sandbox = sandbox;
    event->time = sandbox->now;
    event->number = ++sandbox->events;
    if (sandbox->handler)
        sandbox->handler(sandbox->context, event);
}

void sandbox_gap(struct sandbox *sandbox, struct process *process, enum gap_cause cause, int64_t from,
                 int64_t lost)
{
    from = from > 0 ? MIN(from, sandbox->now) : sandbox->now;
    sandbox_emit(sandbox, &(struct event){.type = EVT_GAP, .process = process, .args = {cause, lost, from}});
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
    sandbox_report_violations(sandbox, false);
}

static bool discard_unused_container(void *value, void *context)
{
    struct container *container = value;
    struct sandbox *sandbox = context;
    if (container->refs || container == sandbox->last_container)
        return false;
    json_decref(container->facts);
    sandbox_release(sandbox, container);
    return true;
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
        map_prune(&sandbox->containers, discard_unused_container, sandbox);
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
        container->facts = json_incref(sandbox->facts);
        container->described = true;
    }
    return sandbox->last_container = container;
}

struct group *group_find(const struct sandbox *sandbox, int32_t pid)
{
    return map_get(&sandbox->groups, (uint32_t)pid);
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
    *group = (struct group){.process = process, .descriptors = descriptors, .last_seen = sandbox->now};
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
    sandbox->baseline.fewest = MIN(sandbox->baseline.fewest, sandbox->groups.count);
    program_unref(sandbox, group->exec.as_typed);
    descriptors_unref(sandbox, group->descriptors);
    process_unref(sandbox, group->process);
    sandbox_release(sandbox, group);
}

void group_forget(struct sandbox *sandbox, struct group *group)
{
    if (group && sandbox->on_forget)
        sandbox->on_forget(sandbox->context, group->process);
    group_remove(sandbox, group);
}

void group_revise(struct sandbox *sandbox, struct group *group, const struct process *changed)
{
    struct process *old = group->process, *revised = process_new(sandbox, changed);
    if (!revised)
        return;
    revised->replaces = old->stored_as ? old->stored_as : old->replaces;
    group->process = revised;
    process_unref(sandbox, old);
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

static int64_t remove_groups(struct sandbox *sandbox, size_t down_to)
{
    int64_t removed = 0;
    while (sandbox->groups.count && sandbox->memory > down_to) {
        struct group *group = map_next(&sandbox->groups, &sandbox->eviction_cursor);
        if (!group)
            sandbox->eviction_cursor = 0;
        removed += group != NULL;
        group_forget(sandbox, group);
    }
    return removed;
}

void sandbox_evict(struct sandbox *sandbox)
{
    int64_t removed = remove_groups(sandbox, SANDBOX_MEMORY_LIMIT - SANDBOX_MEMORY_LIMIT / 32);
    sandbox_gap(sandbox, NULL, GAP_EVICTED, 0, removed);
}

void sandbox_done(struct sandbox *sandbox)
{
    json_t *listed;
    sandbox->on_forget = NULL; /* they may live on, for another worker to restore */
    remove_groups(sandbox, 0);
    sandbox->last_container = NULL;
    map_prune(&sandbox->containers, discard_unused_container, sandbox);
    MAP_FOREACH (listed, &sandbox->listing)
        json_decref(listed);
    map_done(&sandbox->listing);
    map_done(&sandbox->containers);
    map_done(&sandbox->threads);
    map_done(&sandbox->groups);
    json_decref(STEAL(sandbox->facts));
}
