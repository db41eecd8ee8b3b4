#include "secrets/taint.h"

#include "secrets/copies.h"
#include "secrets/holdings.h"
#include "track/groups.h"

#define PIPES_REMEMBERED 4096

/* Which master goes with which slave is settled by a call that we do not trace. */
enum terminal_side { NO_TERMINAL, MASTER, SLAVE };

static struct str name_of(const struct file *file)
{
    return str_or(file->resolved, file->name);
}

static enum terminal_side side_of(const struct file *file)
{
    struct str name = name_of(file);
    if (!str_starts(name, STR("/dev/")))
        return NO_TERMINAL;
    if (str_ends(name, STR("/ptmx")))
        return MASTER;
    return str_starts(name, STR("/dev/pts/")) || str_is(name, "/dev/tty") ? SLAVE : NO_TERMINAL;
}

/* Of one that was never seen to be made, only its number tells. */
static bool is_directed(const struct file *file)
{
    return file->readable || file->writable || file->opened;
}

static bool may_write(const struct descriptor *entry)
{
    return is_directed(entry->file) ? entry->file->writable : entry->fd != STDIN_FILENO;
}

static bool may_read(const struct descriptor *entry)
{
    return is_directed(entry->file) ? entry->file->readable
                                    : entry->fd != STDOUT_FILENO && entry->fd != STDERR_FILENO;
}

static bool leads_to(const struct sandbox *sandbox, const struct file *from, const struct file *to)
{
    if (from->channel && to->channel)
        return from->channel == to->channel && from != to;
    if (side_of(from))
        return side_of(to) && side_of(to) != side_of(from);
    return name_of(from).len && str_equal(name_of(from), name_of(to)) &&
           (from->kind == FILE_PIPE || copies_level(sandbox, name_of(from)));
}

static void mark(struct sandbox *sandbox, struct group *group, struct buf *newly_tainted)
{
    group_set_flags(sandbox, group, GROUP_TAINTED, 0);
    sandbox->may_have_tainted = true;
    BUF_PUSH(newly_tainted, group);
}

static void remember_pipe(struct sandbox *sandbox, const struct file *file)
{
    if (file->kind == FILE_PIPE && name_of(file).len)
        fading_map_put(&sandbox->tainted_pipes, hash_text(name_of(file)), 1, PIPES_REMEMBERED);
}

static void mark_readers(struct sandbox *sandbox, const struct file *written, struct buf *newly_tainted)
{
    struct group *group;
    copies_add_file(sandbox, written, WITHHOLD_ALL);
    remember_pipe(sandbox, written);
    MAP_FOREACH (group, &sandbox->groups) {
        const struct descriptor_set *set = group->descriptors->set;
        for (uint32_t i = 0; !(group->flags & GROUP_TAINTED) && i < set->count; i++)
            if (may_read(&set->entries[i]) && leads_to(sandbox, written, set->entries[i].file))
                mark(sandbox, group, newly_tainted);
    }
}

/* A sandbox can hold very many descriptors. Past this much work, all of it is given up for tainted. */
#define SPREAD_LIMIT 4096

static void spread(struct sandbox *sandbox, struct buf *newly_tainted)
{
    CLEANUP(map_done) struct map written = {0};
    for (size_t done = 0; done < BUF_COUNT(newly_tainted, struct group *); done++) {
        const struct descriptor_set *set = BUF_ITEMS(newly_tainted, struct group *)[done]->descriptors->set;
        for (uint32_t i = 0; i < set->count && written.count < SPREAD_LIMIT; i++) {
            const struct file *file = set->entries[i].file;
            if (may_write(&set->entries[i]) && !file_is_ip(file) && !map_get(&written, (uintptr_t)file)) {
                newly_tainted->failed |= map_put_number(&written, (uintptr_t)file, 1) < 0;
                mark_readers(sandbox, file, newly_tainted);
            }
        }
    }
    if (newly_tainted->failed || written.count == SPREAD_LIMIT)
        copies_lose(sandbox);
    if (newly_tainted->len)
        taint_charge_calls(sandbox);
}

void taint_process(struct sandbox *sandbox, struct group *group)
{
    CLEANUP(buf_done) struct buf newly_tainted = {0};
    if (!(group->flags & GROUP_TAINTED))
        mark(sandbox, group, &newly_tainted);
    spread(sandbox, &newly_tainted);
}

void taint_observe(const struct event *event)
{
    CLEANUP(buf_done) struct buf newly_tainted = {0};
    struct sandbox *sandbox = event->sandbox;
    struct group *group = group_find(sandbox, event->process->pid);
    const struct file *file = event->result >= 0 ? event->file : NULL;
    const struct call *call = event->process->call;
    bool is_tainted = group && group->flags & GROUP_TAINTED;
    if (event->type == EVT_PROCEXIT && (is_tainted || (call && call->pid == event->process->pid)))
        taint_charge_calls(sandbox);
    if (!group || !file)
        return;
    /* A new worker learns of a descriptor only as it is used. */
    if (is_tainted && event_type_is_write(event->type))
        remember_pipe(sandbox, file);
    if (is_tainted && event_type_is_open(event->type) && file->writable)
        mark_readers(sandbox, file, &newly_tainted);
    if (!is_tainted && file->kind == FILE_PIPE && event_type_is_read(event->type) &&
        fading_map_get(&sandbox->tainted_pipes, hash_text(name_of(file))))
        mark(sandbox, group, &newly_tainted);
    spread(sandbox, &newly_tainted);
}

/* One in an exec that is still running belongs to that call alone. */
static bool could_reach(const struct process *process, const struct call *call)
{
    const struct call *own = process->call;
    if (call_has_ended(call) ||
        (own && own != call && (own->state == CALL_STOPPING || own->state == CALL_STOPPED)))
        return false;
    return call->is_declared || !own || own == call || own->is_declared || call_has_ended(own);
}

static void charge(struct sandbox *sandbox, struct call *call, const struct process *process)
{
    CLEANUP(buf_done) struct buf room = {0};
    if (call == process->call && !call->is_declared)
        call_charge_withholding(call, NULL, WITHHOLD_ALL);
    else
        call_charge_tainted_process(call, process_vpid(process),
                                    holdings_hide(sandbox->holdings, process->program->name, &room));
}

bool taint_charge_calls(struct sandbox *sandbox)
{
    const struct group *group;
    struct call *call;
    bool has_any = false, has_first = false;
    if (!sandbox->may_have_tainted)
        return false;
    MAP_FOREACH (group, &sandbox->groups) {
        if (!(group->flags & GROUP_TAINTED))
            continue;
        has_any = true;
        has_first |= group->process->pid == MAX(group->process->container->first_pid, 1);
        for (size_t i = 0; !(group->flags & GROUP_TARGETED) && (call = sandbox_call_at(sandbox, i)); i++)
            if (could_reach(group->process, call) && json_array_size(call->tainted) < TAINTED_LIMIT)
                charge(sandbox, call, group->process);
    }
    sandbox->may_have_tainted = has_any;
    return has_first;
}
