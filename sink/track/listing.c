#include "track/listing.h"

#include "base/path.h"
#include "base/units.h"
#include "track/descriptors.h"
#include "track/groups.h"
#include "track/process.h"

#define LISTING_LIMIT 4096
#define LISTED_TEXT_LIMIT (2 * KIB)
#define LINE_LIMIT (64 * KIB)
#define LISTED_ARGS_LIMIT 256

void listing_forget(struct sandbox *sandbox, int32_t pid)
{
    json_decref(map_remove(&sandbox->listing, (uint32_t)pid));
}

/* Takes the string that `rest` starts with, and yields it without its closing quote. A long one is cut short,
 * at an ASCII character that is no part of an escape. */
static struct str take_string(struct str *rest)
{
    size_t end = 1, cut = 1;
    while (end < rest->len && rest->ptr[end] != '"') {
        if (end <= LISTED_TEXT_LIMIT && (unsigned char)rest->ptr[end] < 0x80)
            cut = end;
        if (rest->ptr[end] == '\\')
            end += str_starts(str_skip(*rest, end), STR("\\u")) ? 5 : 1;
        end++;
    }
    struct str kept = str_head(*rest, end <= LISTED_TEXT_LIMIT ? end : cut);
    *rest = str_skip(*rest, end + 1);
    return kept;
}

/* A process chooses how large its entry is, and must not thereby keep itself out of the listing. So before it
 * is parsed, each list is cut to about ARGS_LIMIT, and those that are of no use here are emptied. */
static void add_shortened(struct buf *out, struct str line)
{
    size_t depth = 0, list_start = 0;
    bool skipping = false;
    while (line.len) {
        char c = line.ptr[0];
        if (c == '"') {
            struct str text = take_string(&line);
            if (!skipping) {
                buf_add(out, text);
                buf_add_char(out, '"');
            }
            continue;
        }
        line = str_skip(line, 1);
        depth += c == '[' || c == '{';
        depth -= depth && (c == ']' || c == '}');
        skipping = depth >= 2 && (skipping || (c == ',' && depth == 2 && out->len - list_start > ARGS_LIMIT));
        if (!skipping)
            buf_add_char(out, c);
        if (depth == 2 && (c == '[' || c == '{') && !skipping) {
            list_start = out->len;
            skipping = str_ends(buf_str(out), STR("\"maps\":[")) ||
                       str_ends(buf_str(out), STR("\"env\":[")) ||
                       str_ends(buf_str(out), STR("\"fdlist\":["));
        }
    }
}

void track_listing(struct sandbox *sandbox, struct str dump)
{
    CLEANUP(buf_done) struct buf entry = {.limit = LINE_LIMIT};
    size_t budget = SANDBOX_MEMORY_LIMIT / 8;
    for (struct str line; str_split(&dump, '\n', &line) && sandbox->listing.count < LISTING_LIMIT;) {
        buf_clear(&entry);
        add_shortened(&entry, line);
        if (entry.len >= budget)
            break;
        budget -= entry.len + 1;
        JSON_AUTO json_t *listed = json_parse(buf_str(&entry));
        int32_t pid = (int32_t)json_int_at(listed, "status.pid");
        if (!pid)
            continue;

        listing_forget(sandbox, pid);
        if (map_put(&sandbox->listing, (uint32_t)pid, listed) == 0)
            json_incref(listed);
        sandbox->listed_at = MAX(sandbox->now, 1);
    }
}

/* The listing does not say what a socket is, so stdio is as we have tracked it. `descriptors` may be NULL. */
static struct program *listed_program(struct sandbox *sandbox, const json_t *listed,
                                      const struct descriptor_table *descriptors)
{
    struct str argv[LISTED_ARGS_LIMIT];
    const json_t *args = json_at(listed, "args");
    size_t count = MIN(json_array_size(args), COUNT(argv));
    for (size_t i = 0; i < count; i++)
        argv[i] = json_str(json_array_get(args, i));
    struct program model = {.path = json_str_at(listed, "exe"), .name = json_str_at(listed, "status.comm")};
    if (str_starts(model.path, STR("/memfd:")))
        model.traits |= PROGRAM_FROM_MEMFD;
    struct buf names[COUNT(model.stdio)] = {0};
    for (int fd = 0; descriptors && fd < (int)COUNT(names); fd++) {
        const struct descriptor *entry = descriptor_find(descriptors, fd);
        if (entry) {
            file_add_name(&names[fd], entry->file);
            model.stdio[fd] = (struct stdio){.kind = entry->file->kind,
                                             .name = names[fd].len ? buf_str(&names[fd]) : STR_NONE};
        }
    }
    struct program *program =
        program_new(sandbox, &model, (struct str_list){argv, count}, (struct str_list){0});
    for (size_t fd = 0; fd < COUNT(names); fd++)
        buf_done(&names[fd]);
    return program;
}

static void announce(struct sandbox *sandbox, struct group *group)
{
    sandbox_emit(sandbox,
                 &(struct event){.type = EVT_EXECVE, .process = group->process, .tid = group->process->pid});
}

static void follow_root(struct sandbox *sandbox, struct group *group, const json_t *listed)
{
    struct str root = json_str_at(listed, "root");
    if (root.len)
        group_set_flags(sandbox, group, str_is(root, "/") ? 0 : GROUP_CHROOTED, GROUP_CHROOTED);
}

/* An orphan keeps the session of its call's first process, unless it has made its own. */
static struct call *call_of(const struct sandbox *sandbox, const struct process *process)
{
    struct call *call;
    if (process->parent && process->parent->call)
        return process->parent->call;
    for (size_t i = 0; (call = sandbox_call_at(sandbox, i)); i++)
        if (call->pid && (call->pid == process->sid || call->pid == process->pid) &&
            process->started > call->started - SECOND)
            return call;
    return NULL;
}

/* What has to be doubted of a process that nobody saw start. */
static unsigned doubts_about(const struct sandbox *sandbox, const struct process *process, bool is_listed)
{
    bool predates_loss = sandbox->last_missed &&
                         process->started <= sandbox->last_missed + (is_listed ? SECOND : LISTING_LIFETIME);
    int32_t first_pid = container_first_pid(process->container);
    bool may_be_in_call = !process->call && process->sid != first_pid && process->pid != first_pid &&
                          (sandbox->announced.len || (predates_loss && sandbox->calls.len));
    return (predates_loss ? GROUP_HISTORY_LOST : 0) | (may_be_in_call ? GROUP_ORIGIN_LOST : 0);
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
        changed.sid = (int32_t)json_int_at(listed, "stat.sid");
        changed.call = changed.call ? changed.call : call_of(sandbox, &changed);
    }
    follow_root(sandbox, group, listed);
    const struct program *known = changed.program;
    bool same_program =
        str_equal(known->path, json_str_at(listed, "exe")) ||
        (!(known->traits & PROGRAM_UNKNOWN) && str_equal(known->name, json_str_at(listed, "status.comm")) &&
         str_equal(known->argv0, json_str(json_array_get(json_at(listed, "args"), 0))));
    struct program *learned =
        same_program && !group->lost_exec ? NULL : listed_program(sandbox, listed, group->descriptors);
    /* A program can run itself again; but if nothing at all has changed, the exec most likely failed. */
    if (learned && same_program && str_equal(learned->argv0, known->argv0) &&
        str_equal(learned->arg_list, known->arg_list))
        program_unref(sandbox, STEAL(learned));
    if (learned)
        descriptors_after_exec(sandbox, group);
    struct str cwd = json_str_at(listed, "cwd");
    changed.program = learned ? learned : changed.program;
    changed.cwd = path_is_absolute(cwd) ? cwd : changed.cwd;
    if (learned || changed.parent != group->process->parent || changed.call != group->process->call ||
        !str_equal(changed.cwd, group->process->cwd))
        group_revise(sandbox, group, &changed);
    program_unref(sandbox, learned);
    group->unsure = group->lost_exec = false;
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
    uintptr_t evicted_with = map_get_number(&sandbox->evicted, (uint32_t)model.pid);
    if (evicted_with)
        model.ppid = (int32_t)(evicted_with - 1);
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
    model.call = call_of(sandbox, &model);
    model.program = listed ? listed_program(sandbox, listed, NULL) : program_unknown(sandbox);
    struct group *group = group_add(sandbox, process_new(sandbox, &model), descriptors_new(sandbox, NULL));
    program_unref(sandbox, model.program);
    if (!group)
        return NULL;
    /* It was there all along, and so is no part of a storm. */
    sandbox->baseline.fewest += !evicted_with;
    sandbox->baseline.fewest_before += !evicted_with;
    group->unsure = !listed;
    group_set_flags(sandbox, group, doubts_about(sandbox, group->process, listed), 0);
    follow_root(sandbox, group, listed);
    sandbox->listing_needed |= group->unsure;
    if (!listed || !(sandbox->milestones & MILESTONE_RESTORED) || model.started >= sandbox->started)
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

void listing_adopt_restored(struct sandbox *sandbox)
{
    CLEANUP(buf_done) struct buf pids = {0};
    const json_t *listed;
    MAP_FOREACH (listed, &sandbox->listing) {
        int32_t pid = (int32_t)json_int_at(listed, "status.pid");
        if (json_int_at(listed, "clone_ts") < sandbox->started)
            BUF_PUSH(&pids, pid);
    }
    for (size_t i = 0; i < BUF_COUNT(&pids, int32_t); i++) {
        struct process model = {.pid = BUF_ITEMS(&pids, int32_t)[i],
                                .container = sandbox_container(sandbox, STR_NONE)};
        if (!group_find(sandbox, model.pid))
            adopt(sandbox, model, ANCESTRY_KEPT);
    }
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
