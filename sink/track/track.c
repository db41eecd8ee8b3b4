#include "track/track.h"

#include <sched.h>

#include "track/call.h"

/* Growth is measured from the fewest live processes in the last one to two of these. */
#define BASELINE_SPAN (15 * SECOND)
#define CONNECT_PATIENCE SECOND
#define LISTING_LIFETIME (2 * SECOND)
/* A listing costs a run of runsc, and holds up the sandbox's points meanwhile. */
#define LISTING_INTERVAL (250 * MILLISECOND)
#define IDLE_LISTING_INTERVAL (2 * SECOND)

static void track_plain(struct call *call)
{
    call->event.path = call->event.typed = str_head(call->point->path, PATH_LIMIT);
    call_emit(call);
}

static void track_setsid(struct call *call)
{
    struct process changed = *call->group->process;
    changed.sid = changed.pid;
    if (call->event.result >= 0)
        group_revise(call->sandbox, call->group, &changed);
    call_emit(call);
}

static void ignore(struct call *call)
{
}

enum side { AT_EXIT, AT_ENTRY, AT_BOTH };

static const struct handler {
    void (*handle)(struct call *call);
    enum side side;
} handlers[EVT_FIRST_UNLISTED] = {
    [EVT_OPEN] = {track_open},
    [EVT_OPENAT] = {track_open},
    [EVT_CREAT] = {track_open},
    [EVT_CLOSE] = {track_close, AT_ENTRY},
    [EVT_READ] = {track_use},
    [EVT_PREAD] = {track_use},
    [EVT_READV] = {track_use},
    [EVT_PREADV] = {track_use},
    [EVT_PREADV2] = {track_use},
    [EVT_WRITE] = {track_use},
    [EVT_PWRITE] = {track_use},
    [EVT_WRITEV] = {track_use},
    [EVT_PWRITEV] = {track_use},
    [EVT_PWRITEV2] = {track_use},
    [EVT_MMAP] = {track_use},
    [EVT_EXECVE] = {track_exec_call, AT_BOTH},
    [EVT_EXECVEAT] = {track_exec_call, AT_BOTH},
    [EVT_CLONE] = {ignore},
    [EVT_FORK] = {ignore},
    [EVT_VFORK] = {ignore},
    [EVT_SOCKET] = {track_socket},
    [EVT_SOCKETPAIR] = {track_socketpair},
    [EVT_CONNECT] = {track_connect, AT_BOTH},
    [EVT_BIND] = {track_bind},
    [EVT_LISTEN] = {track_listen},
    [EVT_ACCEPT] = {track_accept},
    [EVT_ACCEPT4] = {track_accept},
    [EVT_DUP] = {track_dup},
    [EVT_DUP2] = {track_dup},
    [EVT_DUP3] = {track_dup},
    [EVT_FCNTL] = {track_fcntl},
    [EVT_PIPE] = {track_pipe},
    [EVT_PIPE2] = {track_pipe},
    [EVT_CHDIR] = {track_chdir},
    [EVT_FCHDIR] = {track_chdir},
    [EVT_CHROOT] = {track_chdir},
    [EVT_SETSID] = {track_setsid},
    [EVT_EVENTFD] = {track_special_file},
    [EVT_EVENTFD2] = {track_special_file},
    [EVT_SIGNALFD] = {track_special_file},
    [EVT_SIGNALFD4] = {track_special_file},
    [EVT_TIMERFD_CREATE] = {track_special_file},
    [EVT_INOTIFY_INIT] = {track_special_file},
    [EVT_INOTIFY_INIT1] = {track_special_file},
    [EVT_TIMERFD_SETTIME] = {track_use},
    [EVT_TIMERFD_GETTIME] = {track_use},
    [EVT_INOTIFY_RM_WATCH] = {track_use},
};

static void dispatch(struct call *call)
{
    static const struct handler plain = {track_plain};
    unsigned type = call->point->type;
    const struct handler *handler =
        type < COUNT(handlers) && handlers[type].handle ? &handlers[type] : &plain;
    if (handler->side == AT_BOTH || call->point->is_exit == (handler->side == AT_EXIT))
        handler->handle(call);
}

static bool has_twin(unsigned type)
{
    return event_type_is_open(type) || event_type_is_exec(type) || type == EVT_CHDIR || type == EVT_FCHDIR;
}

static void track_raw(struct call *call)
{
    const struct point *point = call->point;
    if (!point->is_exit && has_twin(point->type)) {
        call->thread->awaited = point->type;
        call->thread->awaited_flags = point->args[point->type == EVT_OPENAT ? 2 : 1];
    } else if (point->is_exit && point->type != EVT_UNKNOWN &&
               (!point_is_named(point->type) || point->type == EVT_LISTEN || point->type == EVT_PTRACE)) {
        type_set_add(&call->sandbox->raw_exits, point->type);
        dispatch(call);
    }
}

static void track_named(struct call *call)
{
    if (!type_set_has(&call->sandbox->raw_exits, call->point->type))
        dispatch(call);
}

/* The thread's next point after a raw twin must be the named one, unless gVisor could not encode that. */
static void check_twin(struct call *call)
{
    const struct point *point = call->point;
    unsigned awaited = call->thread->awaited;
    if (point->kind == POINT_RAW && point->type == awaited && point->is_exit)
        return;
    call->thread->awaited = EVT_UNKNOWN;
    if ((point->kind == POINT_SYSCALL && point->type == awaited) || point->kind == POINT_EXEC)
        return;
    sandbox_gap(call->sandbox, call->group->process, GAP_UNENCODABLE, 0, 1);
    if (event_type_is_exec(awaited)) {
        exec_entry_was_lost(call, awaited);
    } else if (event_type_is_open(awaited)) {
        call->group->lost_readable_open |=
            awaited != EVT_CREAT && open_flags_disclose(call->thread->awaited_flags);
    } else {
        struct process moved = *call->group->process;
        moved.cwd = STR_NONE;
        group_revise(call->sandbox, call->group, &moved);
    }
}

static uint32_t measure_growth(struct sandbox *sandbox)
{
    uint32_t live = sandbox->groups.count;
    int64_t age = sandbox->now - sandbox->baseline.since;
    if (age >= BASELINE_SPAN) {
        sandbox->baseline.fewest_before = age < 2 * BASELINE_SPAN ? sandbox->baseline.fewest : live - 1;
        sandbox->baseline.fewest = live - 1;
        sandbox->baseline.since = sandbox->now;
    }
    return live - MIN(live, MIN(sandbox->baseline.fewest, sandbox->baseline.fewest_before));
}

static void track_clone(struct call *call)
{
    struct sandbox *sandbox = call->sandbox;
    struct group *parent = call->group;
    int64_t flags = call->point->args[0];
    int32_t tid = (int32_t)call->point->args[1], pid = (int32_t)call->point->args[2];
    if (flags & CLONE_THREAD || pid == parent->process->pid) {
        thread_add(sandbox, parent, tid);
        return;
    }
    struct process model = *parent->process;
    model.pid = pid;
    model.started = sandbox->now;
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
    child->chrooted = parent->chrooted;
    child->has_libcrypt = parent->has_libcrypt;
    listing_forget(sandbox, pid);
    sandbox_emit(sandbox, &(struct event){.type = EVT_CLONE,
                                          .process = child->process,
                                          .tid = pid,
                                          .args = {flags, sandbox->groups.count, measure_growth(sandbox)}});
}

static void track_process_exit(struct call *call)
{
    call->event.type = EVT_PROCEXIT;
    call_emit(call);
    listing_forget(call->sandbox, call->group->process->pid);
    group_remove(call->sandbox, call->group);
}

static void track_thread_exit(struct call *call)
{
    connect_give_up(call->sandbox, call->thread);
    thread_remove(call->sandbox, call->thread);
    /* With no parent to notify, there will be no other word of its end. */
    if (!call->group->process->ppid && call->point->tid == call->point->pid &&
        LIST_EMPTY(&call->group->threads))
        track_process_exit(call);
}

static bool is_ending(const struct point *point)
{
    return point->kind == POINT_PROCESS_EXIT || point->kind == POINT_THREAD_EXIT;
}

static struct thread *find_thread(struct sandbox *sandbox, const struct point *point)
{
    struct thread *thread = sandbox->last_thread;
    if (!thread || thread->tid != point->tid)
        thread = map_get(&sandbox->threads, (uint32_t)point->tid);
    if (!thread || thread->group->process->pid != point->pid) {
        struct group *group = group_find(sandbox, point->pid);
        if (!group && is_ending(point))
            listing_forget(sandbox, point->pid);
        else if (!group)
            group = listing_adopt(sandbox, point);
        thread = group ? thread_add(sandbox, group, point->tid) : NULL;
    }
    return sandbox->last_thread = thread;
}

static void follow_context(struct call *call)
{
    const struct point *point = call->point;
    const struct process *process = call->group->process;
    bool new_ids = point->has_credentials && (point->uid != process->uid || point->gid != process->gid);
    if (!new_ids && (!point->container.len || str_equal(point->container, process->container->id)))
        return;
    struct process changed = *process;
    changed.container =
        point->container.len ? sandbox_container(call->sandbox, point->container) : process->container;
    changed.uid = new_ids ? point->uid : process->uid;
    changed.gid = new_ids ? point->gid : process->gid;
    if (new_ids || changed.container != process->container)
        group_revise(call->sandbox, call->group, &changed);
}

void track_point(struct sandbox *sandbox, const struct point *point, int64_t time)
{
    static void (*const by_kind[])(struct call * call) = {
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
        track_interruption(sandbox);
        sandbox_gap(sandbox, NULL, GAP_DROPPED, before, lost);
    }
    if (sandbox->memory > SANDBOX_MEMORY_LIMIT)
        sandbox_evict(sandbox);
    if (point->kind == POINT_START)
        track_start(sandbox, point);
    struct thread *thread = point->kind > POINT_START ? find_thread(sandbox, point) : NULL;
    if (!thread)
        return;

    struct call call = {sandbox,
                        point,
                        thread,
                        thread->group,
                        {.type = point->type, .tid = point->tid, .fd = -1, .result = point->result}};
    memcpy(call.event.args, point->args, sizeof call.event.args);
    call.group->last_seen = sandbox->now;
    follow_context(&call);
    if (call.group->unsure && sandbox->listing.count)
        listing_confirm(sandbox, call.group);
    if (thread->awaited)
        check_twin(&call);
    if (call.group->exec.type)
        exec_settle(&call);
    by_kind[point->kind](&call);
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

void track_describe(struct sandbox *sandbox, struct str container_id, json_t *facts)
{
    struct container *container =
        map_get(&sandbox->containers, hash_text(str_head(container_id, CONTAINER_ID_LIMIT)));
    if (container && !container->facts && json_is_object(facts)) {
        container->facts = json_incref(facts);
        container->stored_as = 0;
    }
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
    give_up_connects(sandbox, sandbox->now - CONNECT_PATIENCE);
    sandbox_report_violations(sandbox, false);
    if (sandbox->listed_at && sandbox->now - sandbox->listed_at >= LISTING_LIFETIME)
        listing_expire(sandbox);
}

void track_interruption(struct sandbox *sandbox)
{
    struct thread *thread;
    struct group *group;
    MAP_FOREACH (thread, &sandbox->threads)
        thread->awaited = EVT_UNKNOWN;
    MAP_FOREACH (group, &sandbox->groups)
        group->unsure = true;
    /* Exits may be among what was missed, and must not pass for a storm. */
    sandbox->baseline.fewest = sandbox->baseline.fewest_before = sandbox->groups.count;
    sandbox->listing_needed = true;
}

void track_finish(struct sandbox *sandbox)
{
    give_up_connects(sandbox, INT64_MAX);
    sandbox_report_violations(sandbox, true);
}
