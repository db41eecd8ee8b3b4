#include "secrets/copies.h"

#include "track/command_line.h"
#include "track/descriptors.h"
#include "track/groups.h"

#include <inttypes.h>

const char *const taint_names[] = {"all", "output", "none"};

static bool is_secret(const struct sandbox *sandbox, struct str path)
{
    return path.len && map_get(&sandbox->secret_files, lasting_hash(path));
}

static bool can_hold_data(struct str path)
{
    return path_is_absolute(path) && !str_starts(path, STR("/proc/")) &&
           (!str_starts(path, STR("/dev/")) || str_starts(path, STR("/dev/shm/")));
}

/* A key of 0 says that they have been lost. */
static void add_line(struct sandbox *sandbox, uint64_t key)
{
    JOURNAL_ADD(&sandbox->journal, "copy %" PRId64, (int64_t)key);
}

void copies_lose(struct sandbox *sandbox)
{
    if (!sandbox->secret_files_lost)
        add_line(sandbox, 0);
    sandbox->secret_files_lost = true;
    sandbox_note_gap_in_calls(sandbox, GAP_EVICTED);
}

void copies_add(struct sandbox *sandbox, uint64_t key)
{
    if (map_get(&sandbox->secret_files, key))
        return;
    if (!key || sandbox->secret_files.count >= COPY_LIMIT ||
        map_put_number(&sandbox->secret_files, key, 1) < 0)
        copies_lose(sandbox);
    else
        add_line(sandbox, key);
}

void copies_add_lines(struct sandbox *sandbox)
{
    for (uint32_t at = 0; map_next(&sandbox->secret_files, &at);)
        add_line(sandbox, sandbox->secret_files.slots[at - 1].key);
    if (sandbox->secret_files_lost)
        add_line(sandbox, 0);
}

void copies_restore_line(struct sandbox *sandbox, struct str line)
{
    int64_t key;
    if (journal_take_numbers(&line, &key, 1))
        copies_add(sandbox, (uint64_t)key);
}

static void add_secret(struct sandbox *sandbox, struct str path)
{
    if (can_hold_data(path))
        copies_add(sandbox, lasting_hash(path));
}

static void add_file(struct sandbox *sandbox, const struct file *file)
{
    add_secret(sandbox, file->name);
    add_secret(sandbox, file->resolved);
}

void copies_taint_call(struct sandbox *sandbox, struct call *call)
{
    const struct group *group;
    if (call->charges & CHARGE_TAINTED)
        return;
    call_charge(call, CHARGE_TAINTED);
    MAP_FOREACH (group, &sandbox->groups)
        for (uint32_t i = 0; group->process->call == call && i < group->descriptors->set->count; i++)
            if (group->descriptors->set->entries[i].file->writable)
                add_file(sandbox, group->descriptors->set->entries[i].file);
}

/* The process has read a secret for its own use, and could be made to print it. */
static void taint_output(struct sandbox *sandbox, const struct process *process)
{
    const struct group *group = group_find(sandbox, process->pid);
    for (int fd = STDOUT_FILENO; group && fd <= STDERR_FILENO; fd++) {
        const struct descriptor *entry = descriptor_find(group->descriptors, fd);
        if (entry)
            add_file(sandbox, entry->file);
    }
}

/* The new names that the process gives to secrets, or to any file, are secrets too. */
static void follow_names(struct sandbox *sandbox, const struct process *process, bool of_any_file)
{
    struct renaming renaming;
    for (struct str rest = STR_NONE; renaming_next(sandbox->reserved, process, &rest, 0, &renaming);)
        if (of_any_file || is_secret(sandbox, renaming.source)) {
            add_secret(sandbox, renaming.target);
            add_secret(sandbox, renaming.inside_target);
        }
}

static void observe_exec(struct sandbox *sandbox, struct event *event)
{
    if (is_secret(sandbox, event->process->program->path))
        event->traits |= EVENT_SECRET_COPY;
    follow_names(sandbox, event->process, false);
}

void copies_note_offence(const struct event *event, enum taint taint)
{
    bool has_read = event->traits & (EVENT_READS_FILE | EVENT_SECRET_COPY);
    if (has_read && taint == TAINT_ALL)
        copies_taint_call(event->sandbox, event_call(event));
    else if (has_read && taint == TAINT_OUTPUT)
        taint_output(event->sandbox, event->process);
    if (taint == TAINT_ALL && event_type_is_exec(event->type))
        follow_names(event->sandbox, event->process, true);
}

void copies_observe(struct sandbox *sandbox, struct event *event)
{
    const struct call *call = event->process->call;
    const struct file *file = event->file;
    bool knows_secret = call && call->charges & CHARGE_TAINTED;
    if (event->result < 0)
        return;
    if (event_type_is_exec(event->type) && sandbox->secret_files.count)
        observe_exec(sandbox, event);
    if (!file || file->kind != FILE_REGULAR)
        return;
    if (knows_secret && (file->writable || event_type_is_write(event->type)))
        add_file(sandbox, file);
    /* It may have become one since it was opened. */
    bool reads = event->traits & EVENT_READS_FILE || event_type_is_read(event->type);
    if (!knows_secret && reads && is_secret(sandbox, event_path(event)))
        event->traits |= EVENT_READS_FILE | EVENT_SECRET_COPY;
}
