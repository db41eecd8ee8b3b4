/* Processes that we did not see start, learned from `runsc trace procfs`. The listing shows the present,
 * while queued points still tell of the past, so an entry is used only when the stream cannot explain it. */
#include "track/call.h"
#include "track/track.h"

#define LISTING_LIMIT 4096
#define LINE_LIMIT (64 * KIB)
#define LISTED_ARGS_LIMIT 256

void listing_forget(struct sandbox *sandbox, int32_t pid)
{
    json_decref(map_remove(&sandbox->listing, (uint32_t)pid));
}

void track_listing(struct sandbox *sandbox, struct str dump)
{
    CLEANUP(buf_done) struct buf entry = {.limit = LINE_LIMIT};
    size_t budget = SANDBOX_MEMORY_LIMIT / 8;
    for (struct str line; str_split(&dump, '\n', &line) && sandbox->listing.count < LISTING_LIMIT;) {
        /* The memory map comes last, is most of the line, and is of no use here. */
        const char *maps = line.len ? memmem(line.ptr, line.len, ",\"maps\":[", 9) : NULL;
        buf_clear(&entry);
        buf_add(&entry, maps ? str_head(line, (size_t)(maps - line.ptr)) : line);
        buf_puts(&entry, maps ? "}" : "");
        if (entry.len >= budget)
            break;
        budget -= entry.len + 1;
        JSON_AUTO json_t *listed = json_parse(buf_str(&entry));
        int32_t pid = (int32_t)json_int_at(listed, "status.pid");
        if (!pid)
            continue;
        json_object_del(listed, "env");
        listing_forget(sandbox, pid);
        if (map_put(&sandbox->listing, (uint32_t)pid, listed) == 0)
            json_incref(listed);
        sandbox->listed_at = MAX(sandbox->now, 1);
    }
}

static struct program *listed_program(struct sandbox *sandbox, const json_t *listed)
{
    struct str argv[LISTED_ARGS_LIMIT];
    const json_t *args = json_at(listed, "args");
    size_t count = MIN(json_array_size(args), COUNT(argv));
    for (size_t i = 0; i < count; i++)
        argv[i] = json_str(json_array_get(args, i));
    struct program model = {.path = json_str_at(listed, "exe"), .name = json_str_at(listed, "status.comm")};
    if (str_starts(model.path, STR("/memfd:")))
        model.traits |= PROGRAM_FROM_MEMFD;
    return program_new(sandbox, &model, (struct str_list){argv, count}, (struct str_list){0});
}

static void announce(struct sandbox *sandbox, struct group *group)
{
    sandbox_emit(sandbox,
                 &(struct event){.type = EVT_EXECVE, .process = group->process, .tid = group->process->pid});
}

static void confirm(struct sandbox *sandbox, struct group *group, unsigned generations);
static struct group *adopt(struct sandbox *sandbox, struct process model, unsigned generations);

static struct process *find_parent(struct sandbox *sandbox, const struct process *child, unsigned generations)
{
    struct group *parent = child->ppid && child->ppid != child->pid ? group_find(sandbox, child->ppid) : NULL;
    if (parent && generations && parent->unsure)
        confirm(sandbox, parent, generations - 1);
    if (!parent && generations && map_get(&sandbox->listing, (uint32_t)child->ppid))
        parent = adopt(sandbox, (struct process){.pid = child->ppid, .container = child->container},
                       generations - 1);
    return parent ? parent->process : NULL;
}

static void confirm(struct sandbox *sandbox, struct group *group, unsigned generations)
{
    JSON_AUTO json_t *listed = map_remove(&sandbox->listing, (uint32_t)group->process->pid);
    if (!listed)
        return;
    struct process changed = *group->process;
    if (!changed.parent) {
        changed.ppid = (int32_t)json_int_at(listed, "status.ppid");
        changed.parent = find_parent(sandbox, &changed, generations);
    }
    const struct program *known = changed.program;
    bool same_program =
        str_equal(known->path, json_str_at(listed, "exe")) ||
        (!(known->traits & PROGRAM_UNKNOWN) && str_equal(known->name, json_str_at(listed, "status.comm")) &&
         str_equal(known->argv0, json_str(json_array_get(json_at(listed, "args"), 0))));
    struct program *learned = same_program ? NULL : listed_program(sandbox, listed);
    struct str cwd = json_str_at(listed, "cwd");
    changed.program = learned ? learned : changed.program;
    changed.cwd = path_is_absolute(cwd) ? cwd : changed.cwd;
    if (learned || changed.parent != group->process->parent || !str_equal(changed.cwd, group->process->cwd))
        group_revise(sandbox, group, &changed);
    program_unref(sandbox, learned);
    group->unsure = false;
    group->last_seen = sandbox->now;
    if (learned)
        announce(sandbox, group);
}

void listing_confirm(struct sandbox *sandbox, struct group *group)
{
    confirm(sandbox, group, ANCESTRY_KEPT);
}

static struct group *adopt(struct sandbox *sandbox, struct process model, unsigned generations)
{
    JSON_AUTO json_t *listed = map_remove(&sandbox->listing, (uint32_t)model.pid);
    if (listed) {
        int64_t started = json_int_at(listed, "clone_ts");
        model.ppid = (int32_t)json_int_at(listed, "status.ppid");
        model.sid = (int32_t)json_int_at(listed, "stat.sid");
        model.uid = (uint32_t)json_int_at(listed, "status.uid.effective");
        model.gid = (uint32_t)json_int_at(listed, "status.gid.effective");
        model.started = started > 0 ? MIN(started, sandbox->now) : sandbox->now;
        model.cwd = json_str_at(listed, "cwd");
    }
    model.parent = find_parent(sandbox, &model, generations);
    model.program = listed ? listed_program(sandbox, listed) : program_unknown(sandbox);
    struct group *group = group_add(sandbox, process_new(sandbox, &model), descriptors_new(sandbox, NULL));
    program_unref(sandbox, model.program);
    if (!group)
        return NULL;
    /* It was there all along, and so is no part of a storm. */
    sandbox->baseline.fewest++;
    sandbox->baseline.fewest_before++;
    group->unsure = !listed;
    sandbox->listing_needed |= group->unsure;
    sandbox_gap(sandbox, group->process, GAP_UNKNOWN_PROCESS, model.started, 1);
    if (listed)
        announce(sandbox, group);
    return group;
}

struct group *listing_adopt(struct sandbox *sandbox, const struct point *point)
{
    struct process model = {.pid = point->pid,
                            .ppid = point->ppid,
                            .uid = point->uid,
                            .gid = point->gid,
                            .started = sandbox->now,
                            .container = sandbox_container(sandbox, point->container)};
    return adopt(sandbox, model, ANCESTRY_KEPT);
}

void listing_expire(struct sandbox *sandbox)
{
    CLEANUP(buf_done) struct buf pids = {0};
    const json_t *listed;
    struct group *group;
    MAP_FOREACH (group, &sandbox->groups)
        BUF_PUSH(&pids, group->process->pid);
    MAP_FOREACH (listed, &sandbox->listing) {
        int32_t pid = (int32_t)json_int_at(listed, "status.pid");
        BUF_PUSH(&pids, pid);
    }
    for (size_t i = 0; i < BUF_COUNT(&pids, int32_t); i++) {
        int32_t pid = BUF_ITEMS(&pids, int32_t)[i];
        group = group_find(sandbox, pid);
        listed = map_get(&sandbox->listing, (uint32_t)pid);
        if (listed && !group)
            adopt(sandbox, (struct process){.pid = pid, .container = sandbox_container(sandbox, STR_NONE)},
                  ANCESTRY_KEPT);
        else if (listed && group->unsure)
            listing_confirm(sandbox, group);
        else if (group && group->unsure && group->last_seen <= sandbox->listed_at)
            group_forget(sandbox, group); /* its exit was among the points that we missed */
        listing_forget(sandbox, pid);
    }
    map_done(&sandbox->listing);
    sandbox->listed_at = 0;
}
