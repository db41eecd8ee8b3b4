#include "secrets/taint.h"

#include "secrets/copies.h"
#include "secrets/holdings.h"
#include "track/groups.h"

#define PIPES_REMEMBERED 4096
/* Processes can share very many descriptors. Past so many, the whole sandbox is given up for tainted. */
#define SPREAD_LIMIT (1 << 21)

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

/* The spreading of taint that one event causes. */
struct spreading {
    struct sandbox *sandbox;
    struct buf tainted; /* pointers to the groups that it has reached */
    struct map written; /* the files that have been followed */
    size_t descriptors; /* how many have been looked at */
};

static void spreading_done(struct spreading *spreading)
{
    buf_done(&spreading->tainted);
    map_done(&spreading->written);
}

/* Counts so many descriptors as looked at. Once copies are lost, all output is withheld in any case. */
static bool can_look_at(struct spreading *spreading, size_t count)
{
    spreading->descriptors += count + 1;
    return spreading->descriptors < SPREAD_LIMIT && !(spreading->sandbox->milestones & MILESTONE_LOST_COPIES);
}

static void mark(struct spreading *spreading, struct group *group)
{
    group_set_flags(spreading->sandbox, group, GROUP_TAINTED, 0);
    spreading->sandbox->may_have_tainted = true;
    BUF_PUSH(&spreading->tainted, group);
}

static void remember_pipe(struct sandbox *sandbox, const struct file *file)
{
    if (file->kind == FILE_PIPE && name_of(file).len)
        fading_map_put(&sandbox->tainted_pipes, hash_text(name_of(file)), 1, PIPES_REMEMBERED);
}

static void mark_readers(struct spreading *spreading, const struct file *written)
{
    struct sandbox *sandbox = spreading->sandbox;
    struct group *group;
    copies_add_file(sandbox, written, WITHHOLD_ALL);
    remember_pipe(sandbox, written);
    MAP_FOREACH (group, &sandbox->groups) {
        const struct descriptor_set *set = group->descriptors->set;
        if (!can_look_at(spreading, group->flags & GROUP_TAINTED ? 0 : set->count))
            return;
        for (uint32_t i = 0; !(group->flags & GROUP_TAINTED) && i < set->count; i++)
            if (may_read(&set->entries[i]) && leads_to(sandbox, written, set->entries[i].file))
                mark(spreading, group);
    }
}

static void spread(struct spreading *spreading)
{
    for (size_t done = 0; done < BUF_COUNT(&spreading->tainted, struct group *); done++) {
        const struct descriptor_set *set =
            BUF_ITEMS(&spreading->tainted, struct group *)[done]->descriptors->set;
        if (!can_look_at(spreading, set->count))
            break;
        for (uint32_t i = 0; i < set->count; i++) {
            const struct file *file = set->entries[i].file;
            if (may_write(&set->entries[i]) && !file_is_ip(file) &&
                !map_get(&spreading->written, (uintptr_t)file)) {
                spreading->tainted.failed |= map_put_number(&spreading->written, (uintptr_t)file, 1) < 0;
                mark_readers(spreading, file);
            }
        }
    }
    if (spreading->tainted.failed || spreading->descriptors >= SPREAD_LIMIT)
        copies_lose(spreading->sandbox);
    if (spreading->tainted.len)
        taint_charge_calls(spreading->sandbox);
}

void taint_process(struct sandbox *sandbox, struct group *group)
{
    CLEANUP(spreading_done) struct spreading spreading = {.sandbox = sandbox};
    if (!(group->flags & GROUP_TAINTED))
        mark(&spreading, group);
    spread(&spreading);
}

void taint_observe(const struct event *event)
{
    CLEANUP(spreading_done) struct spreading spreading = {.sandbox = event->sandbox};
    struct sandbox *sandbox = event->sandbox;
    struct group *group = group_find(sandbox, event->process->pid);
    const struct file *file = event->result >= 0 ? event->file : NULL;
    const struct call *call = event->process->call;
    bool is_tainted = group && group->flags & GROUP_TAINTED;
    if (event->type == EVT_PROCEXIT && (is_tainted || call_began_with(call, event->process->pid)))
        taint_charge_calls(sandbox);
    if (!group || !file)
        return;
    /* A new worker learns of a descriptor only as it is used. */
    if (is_tainted && event_type_is_write(event->type))
        remember_pipe(sandbox, file);
    if (is_tainted && event_type_is_open(event->type) && file->writable)
        mark_readers(&spreading, file);
    if (!is_tainted && file->kind == FILE_PIPE && event_type_is_read(event->type) &&
        fading_map_get(&sandbox->tainted_pipes, hash_text(name_of(file))))
        mark(&spreading, group);
    spread(&spreading);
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
        has_first |= process_is_first(group->process);
        for (size_t i = 0; !(group->flags & GROUP_TARGETED) && (call = sandbox_call_at(sandbox, i)); i++)
            if (could_reach(group->process, call) && json_array_size(call->tainted) < TAINTED_LIMIT)
                charge(sandbox, call, group->process);
    }
    sandbox->may_have_tainted = has_any;
    return has_first;
}
