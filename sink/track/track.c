#include "track/track.h"

#include <sched.h>

#include "base/path.h"
#include "track/declared.h"
#include "track/listing.h"
#include "track/lookups.h"
#include "track/network.h"
#include "track/pairing.h"
#include "track/tracking.h"

/* Growth is measured from the fewest live processes in the last one to two of these. */
#define BASELINE_SPAN (15 * SECOND)
/* The shells that a job starts through are no part of its growth. */
#define LEAST_GROWTH 4
#define THREADS_PER_EVENT 500
/* Those that carry its strings: its entry, its exit and the sentry's own. */
#define POINTS_OF_EXEC 3
#define CONNECT_TIMEOUT SECOND
/* A listing costs a run of runsc, and holds up the sandbox's points meanwhile. */
#define LISTING_INTERVAL (250 * MILLISECOND)
#define IDLE_LISTING_INTERVAL (2 * SECOND)

void track_plain(struct tracking *tracking)
{
    tracking->event.path = tracking->event.typed = str_head(tracking->point->path, PATH_LIMIT);
    tracking_emit(tracking);
}

void track_setsid(struct tracking *tracking)
{
    struct process changed = *tracking->group->process;
    changed.sid = changed.pid;
    if (tracking->event.result >= 0)
        group_revise(tracking->sandbox, tracking->group, &changed);
    tracking_emit(tracking);
}

void track_nothing(struct tracking *tracking)
{
}

static void dispatch(struct tracking *tracking)
{
    static void (*const handlers[EVENT_TYPE_LIMIT])(struct tracking * tracking) = {
#define ROW(enumerator, number, name, handler, ...) [number] = (handler),
#define RAW_SYSCALL(number, name) [number] = track_plain,
#include "decode/event_type_rows.h"
    };
    unsigned type = tracking->point->type;
    if (event_type_has(type, TYPE_AT_BOTH) || tracking->point->is_exit != event_type_has(type, TYPE_AT_ENTRY))
        handlers[type](tracking);
}

static void track_raw(struct tracking *tracking)
{
    const struct point *point = tracking->point;
    const struct event_type_row *row = &event_types[point->type];
    if (!point->is_exit && row->trace & TRACE_TWIN) {
        tracking->thread->awaited = point->type;
        tracking->thread->awaited_flags = point->args[point->type == EVT_OPENAT ? 2 : 1];
        tracking->thread->awaited_fd = (int32_t)point->args[0];
    } else if (point->is_exit && point->type != EVT_UNKNOWN && (!row->message || row->trace & TRACE_RAW)) {
        type_set_add(&tracking->sandbox->raw_exits, point->type);
        dispatch(tracking);
    }
}

static void track_named(struct tracking *tracking)
{
    if (!type_set_has(&tracking->sandbox->raw_exits, tracking->point->type))
        dispatch(tracking);
}

/* The thread's next point after a raw twin must be the named one, unless gVisor could not encode that. */
static void check_twin(struct tracking *tracking)
{
    const struct point *point = tracking->point;
    unsigned awaited = tracking->thread->awaited;
    if (point->kind == POINT_RAW && point->type == awaited && point->is_exit)
        return;
    tracking->thread->awaited = EVT_UNKNOWN;
    if ((point->kind == POINT_SYSCALL && point->type == awaited) || point->kind == POINT_EXEC)
        return;
    /* Old gVisor reads a path for an fchdir from a stray register, which often costs the point. */
    const struct descriptor *folder =
        awaited == EVT_FCHDIR ? descriptor_find(tracking->group->descriptors, tracking->thread->awaited_fd)
                              : NULL;
    struct str cwd = folder ? str_or(folder->file->resolved, folder->file->name) : STR_NONE;
    if (!path_is_absolute(cwd))
        sandbox_gap(tracking->sandbox, tracking->group->process, GAP_UNENCODABLE, 0, 1);
    if (event_type_is_exec(awaited)) {
        exec_entry_was_lost(tracking, awaited);
    } else if (event_type_is_open(awaited)) {
        tracking->group->lost_readable_open |=
            awaited != EVT_CREAT && open_flags_disclose(tracking->thread->awaited_flags);
    } else {
        struct process moved = *tracking->group->process;
        moved.cwd = path_is_absolute(cwd) ? cwd : STR_NONE;
        group_revise(tracking->sandbox, tracking->group, &moved);
    }
}

static uint32_t measure_growth(struct sandbox *sandbox, uint32_t live)
{
    int64_t age = sandbox->now - sandbox->baseline.since;
    if (age >= BASELINE_SPAN) {
        sandbox->baseline.fewest_before = age < 2 * BASELINE_SPAN ? sandbox->baseline.fewest : live - 1;
        sandbox->baseline.fewest = live - 1;
        sandbox->baseline.since = sandbox->now;
    }
    return live - MIN(live, MIN(sandbox->baseline.fewest, sandbox->baseline.fewest_before));
}

static unsigned fork_depth(const struct process *process)
{
    unsigned depth = 0;
    for (const struct process *up = process; up && up->born_in_growth; up = up->parent)
        depth += str_equal(up->program->path, process->program->path);
    return depth;
}

static void track_new_thread(struct tracking *tracking, int32_t tid)
{
    struct sandbox *sandbox = tracking->sandbox;
    thread_add(sandbox, tracking->group, tid);
    container_count_task(sandbox, tracking->group->process->container, tid);
    int64_t count = (int64_t)sandbox->threads.count - sandbox->groups.count;
    if (count > 0 && count % THREADS_PER_EVENT == 0)
        sandbox_emit(sandbox, &(struct event){.type = EVT_THREADS,
                                              .process = tracking->group->process,
                                              .tid = tid,
                                              .args = {0, count}});
}

static void track_clone(struct tracking *tracking)
{
    struct sandbox *sandbox = tracking->sandbox;
    struct group *parent = tracking->group;
    int64_t flags = tracking->point->args[0];
    int32_t tid = (int32_t)tracking->point->args[1], pid = (int32_t)tracking->point->args[2];
    if (flags & CLONE_THREAD || pid == parent->process->pid) {
        track_new_thread(tracking, tid);
        return;
    }
    struct process model = *parent->process;
    model.pid = pid;
    model.call = declared_call_of_child(sandbox, parent->process);
    model.vpid = container_count_task(sandbox, model.container, pid);
    model.started = sandbox->now;
    model.born_in_growth = measure_growth(sandbox, sandbox_live_processes(sandbox) + 1) >= LEAST_GROWTH;
    if (!(flags & CLONE_PARENT)) {
        model.parent = parent->process;
        model.ppid = parent->process->pid;
    }
    struct descriptor_table *table =
        flags & CLONE_FILES ? parent->descriptors : descriptors_new(sandbox, parent->descriptors);
    parent->descriptors->refs += table == parent->descriptors;
    struct group *child = group_add(sandbox, process_new(sandbox, &model), table);
    if (!child) {
        sandbox_gap(sandbox, parent->process, GAP_EVICTED, 0, 1);
        return;
    }
    uint32_t live = sandbox_live_processes(sandbox);
    group_set_flags(sandbox, child, parent->flags, ~0u);
    listing_forget(sandbox, pid);
    sandbox_emit(sandbox, &(struct event){.type = EVT_CLONE,
                                          .process = child->process,
                                          .tid = pid,
                                          .fork_depth = fork_depth(child->process),
                                          .args = {flags, live, measure_growth(sandbox, live)}});
}

static void track_process_exit(struct tracking *tracking)
{
    tracking->event.type = EVT_PROCEXIT;
    tracking_emit(tracking);
    struct call *call = tracking->group->process->call;
    if (call_began_with(call, tracking->group->process->pid))
        call_advance(call, (struct call_change){.input = CALL_EXITS,
                                                .time = tracking->sandbox->now,
                                                .exit_status = exit_status_of(tracking->event.args[0])});
    listing_forget(tracking->sandbox, tracking->group->process->pid);
    group_remove(tracking->sandbox, tracking->group);
}

static void track_thread_exit(struct tracking *tracking)
{
    connect_give_up(tracking->sandbox, tracking->thread);
    thread_remove(tracking->sandbox, tracking->thread);
    /* A sandbox's first process notifies no parent, so there will be no other word of its end. */
    const struct process *process = tracking->group->process;
    if (!process->ppid && !process->call && tracking->point->tid == tracking->point->pid &&
        LIST_EMPTY(&tracking->group->threads))
        track_process_exit(tracking);
}

static bool is_ending(const struct point *point)
{
    return point->kind == POINT_PROCESS_EXIT || point->kind == POINT_THREAD_EXIT;
}

static void note_end_of_unknown(struct sandbox *sandbox, const struct point *point)
{
    listing_forget(sandbox, point->pid);
    if (point->kind == POINT_PROCESS_EXIT && map_remove(&sandbox->evicted, (uint32_t)point->pid))
        sandbox->baseline.fewest = MIN(sandbox->baseline.fewest, sandbox_live_processes(sandbox));
}

static struct thread *find_thread(struct sandbox *sandbox, const struct point *point)
{
    struct thread *thread = sandbox->last_thread;
    if (!thread || thread->tid != point->tid)
        thread = map_get(&sandbox->threads, (uint32_t)point->tid);
    if (!thread || thread->group->process->pid != point->pid) {
        struct group *group = group_find(sandbox, point->pid);
        if (!group && is_ending(point))
            note_end_of_unknown(sandbox, point);
        else if (!group)
            group = listing_adopt(sandbox, point);
        thread = group ? thread_add(sandbox, group, point->tid) : NULL;
    }
    return sandbox->last_thread = thread;
}

static void follow_context(struct tracking *tracking)
{
    const struct point *point = tracking->point;
    const struct process *process = tracking->group->process;
    bool new_ids = point->has_credentials && (point->uid != process->uid || point->gid != process->gid);
    if (!new_ids && (!point->container.len || str_equal(point->container, process->container->id)))
        return;
    struct process changed = *process;
    changed.container =
        point->container.len ? sandbox_container(tracking->sandbox, point->container) : process->container;
    changed.uid = new_ids ? point->uid : process->uid;
    changed.gid = new_ids ? point->gid : process->gid;
    if (new_ids || changed.container != process->container)
        group_revise(tracking->sandbox, tracking->group, &changed);
}

static void note_history_lost(struct sandbox *sandbox)
{
    struct group *group;
    sandbox_reach(sandbox, MILESTONE_LOST_POINTS);
    MAP_FOREACH (group, &sandbox->groups) {
        bool may_have_read = sandbox->declared.len && group->flags & GROUP_SERVES_CALLS;
        group_set_flags(sandbox, group, GROUP_HISTORY_LOST | (may_have_read ? GROUP_TAINTED : 0), 0);
        sandbox->may_have_tainted |= may_have_read;
    }
}

/* A point that is too large to send is dropped at once. Any other is dropped only after a long wait. */
static bool is_oversized_exec(const struct sandbox *sandbox, uint32_t lost, int64_t last_point)
{
    const struct thread *thread;
    if (lost <= POINTS_OF_EXEC && sandbox->now - last_point < SECOND)
        MAP_FOREACH (thread, &sandbox->threads)
            if (event_type_is_exec(thread->awaited) ||
                (thread->group->exec.type && !thread->group->exec.reported) || thread->group->lost_exec)
                return true;
    return false;
}

static void note_missed(struct sandbox *sandbox, uint32_t points)
{
    struct thread *thread;
    struct group *group;
    MAP_FOREACH (thread, &sandbox->threads) {
        thread->group->lost_exec |= event_type_is_exec(thread->awaited);
        thread->awaited = EVT_UNKNOWN;
    }
    MAP_FOREACH (group, &sandbox->groups) {
        group->unsure = true;
        group->lost_exec |= group->exec.type && !group->exec.reported;
    }
    sandbox->last_missed = sandbox->now;
    /* Each may have been an exit, which must not pass for a storm; but a few must not hide one either. */
    uint64_t live = sandbox_live_processes(sandbox);
    sandbox->baseline.fewest = (uint32_t)MIN(live, (uint64_t)sandbox->baseline.fewest + points);
    sandbox->baseline.fewest_before = (uint32_t)MIN(live, (uint64_t)sandbox->baseline.fewest_before + points);
    sandbox->listing_needed = true;
}

void track_point(struct sandbox *sandbox, const struct point *point, int64_t time)
{
    static void (*const by_kind[])(struct tracking * tracking) = {
        [POINT_CLONE] = track_clone,
        [POINT_EXEC] = track_exec,
        [POINT_PROCESS_EXIT] = track_process_exit,
        [POINT_THREAD_EXIT] = track_thread_exit,
        [POINT_RAW] = track_raw,
        [POINT_SYSCALL] = track_named,
    };
    int64_t before = sandbox->now;
    sandbox->now = MAX(sandbox->now, time);
    /* Threads read the counter before they queue, so it can step back a little. */
    int32_t dropped = (int32_t)(point->dropped - sandbox->drop_counter);
    if (dropped > 0 || (dropped < 0 && !sandbox->drop_counter)) {
        uint32_t lost = point->dropped - sandbox->drop_counter;
        sandbox->drop_counter = point->dropped;
        sandbox->dropped += lost;
        bool is_minor = is_oversized_exec(sandbox, lost, before);
        note_missed(sandbox, lost);
        if (is_minor) {
            sandbox_minor_gap(sandbox, before, lost);
        } else {
            note_history_lost(sandbox);
            sandbox_gap(sandbox, NULL, GAP_DROPPED, before, lost);
        }
    }
    if (sandbox->memory > SANDBOX_MEMORY_LIMIT)
        sandbox_evict(sandbox);
    if (point->kind == POINT_START)
        track_start(sandbox, point);
    struct thread *thread = point->kind > POINT_START ? find_thread(sandbox, point) : NULL;
    if (!thread)
        return;

    struct tracking tracking = {
        .sandbox = sandbox,
        .point = point,
        .thread = thread,
        .group = thread->group,
        .event = {.type = point->type, .tid = point->tid, .fd = -1, .result = point->result}};
    memcpy(tracking.event.args, point->args, sizeof tracking.event.args);
    tracking.group->last_seen = sandbox->now;
    follow_context(&tracking);
    if (tracking.group->unsure && sandbox->listing.count)
        listing_confirm(sandbox, tracking.group);
    if (thread->awaited)
        check_twin(&tracking);
    if (tracking.group->exec.type)
        exec_settle(&tracking);
    by_kind[point->kind](&tracking);
}

static void note_listing_asked(struct sandbox *sandbox)
{
    sandbox->listing_needed = false;
    sandbox->listing_asked_at = sandbox->now;
}

enum track_want track_wants(struct sandbox *sandbox, const struct point *point)
{
    if (point->kind == POINT_IGNORED || is_ending(point))
        return WANT_NOTHING;
    struct container *container = point->container.len ? sandbox_container(sandbox, point->container) : NULL;
    if (container && !container->described) {
        container->described = true;
        return WANT_CONTAINER;
    }
    const struct thread *thread = sandbox->last_thread;
    bool known = point->kind == POINT_START || (thread && thread->group->process->pid == point->pid) ||
                 group_find(sandbox, point->pid) || map_get(&sandbox->listing, (uint32_t)point->pid);
    if ((known && !sandbox->listing_needed) || sandbox->now - sandbox->listing_asked_at < LISTING_INTERVAL)
        return WANT_NOTHING;
    note_listing_asked(sandbox);
    return WANT_PROCESSES;
}

bool track_wants_listing(struct sandbox *sandbox, int64_t time)
{
    if (!sandbox->listing_needed || time - sandbox->listing_asked_at <= IDLE_LISTING_INTERVAL)
        return false;
    note_listing_asked(sandbox);
    return true;
}

static void set_workload(struct container *container, struct workload *workload)
{
    workload_ref(workload);
    workload_unref(container->workload);
    container->workload = workload;
    container->described = true;
    container->facts_changed = true;
}

void track_describe(struct sandbox *sandbox, struct str container_id, struct workload *workload)
{
    struct container *container;
    bool is_root = str_is(container_id, sandbox->id);
    if (is_root) {
        workload_unref(sandbox->workload);
        sandbox->workload = workload_ref(workload);
    }
    MAP_FOREACH (container, &sandbox->containers)
        if (str_equal(container->id, container_id) ||
            (is_root && (container->is_alias || !container->id.len)))
            set_workload(container, workload);
}

void track_unknown_container(struct sandbox *sandbox, struct str container_id)
{
    struct container *container = map_get(&sandbox->containers, hash_text(container_id));
    if (!container || !sandbox->workload || sandbox->workload->pod.ptr)
        return;
    container->is_alias = true;
    set_workload(container, sandbox->workload);
}

static void give_up_connects(struct sandbox *sandbox, int64_t begun_by)
{
    struct thread *thread;
    if (sandbox->hanging_connects)
        MAP_FOREACH (thread, &sandbox->threads)
            if (thread->connecting.time <= begun_by)
                connect_give_up(sandbox, thread);
}

void track_tick(struct sandbox *sandbox, int64_t time)
{
    sandbox->now = MAX(sandbox->now, time);
    give_up_connects(sandbox, sandbox->now - CONNECT_TIMEOUT);
    sandbox_report_violations(sandbox, false);
    pairing_expire(sandbox);
    lookups_expire(sandbox, false);
    network_report_losses(sandbox);
    if (sandbox->listed_at && sandbox->now - sandbox->listed_at >= LISTING_LIFETIME)
        listing_expire(sandbox);
}

void track_interruption(struct sandbox *sandbox, bool points_were_lost)
{
    if (points_were_lost)
        note_history_lost(sandbox);
    map_done(&sandbox->evicted);
    note_missed(sandbox, UINT32_MAX);
}

void track_finish(struct sandbox *sandbox)
{
    struct call *call;
    give_up_connects(sandbox, INT64_MAX);
    /* Nobody can say yet whether the sandbox has ended, or lives on unseen. */
    for (size_t i = 0; (call = sandbox_call_at(sandbox, i)); i++)
        if ((call->live || call->is_declared) && call_is_active(call) && call->state != CALL_STOPPED)
            call_charge_gap(call, GAP_DETACHED);
    sandbox_report_violations(sandbox, true);
}
