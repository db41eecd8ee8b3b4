#include "secrets/copies.h"

#include "track/command_line.h"
#include "track/descriptors.h"
#include "track/groups.h"

static bool is_secret(const struct sandbox *sandbox, struct str path)
{
    return path.len && map_get(&sandbox->secret_files, lasting_hash(path));
}

static bool can_hold_data(struct str path)
{
    return path_is_absolute(path) && !str_starts(path, STR("/proc/")) &&
           (!str_starts(path, STR("/dev/")) || str_starts(path, STR("/dev/shm/")));
}

void secrets_restore(struct sandbox *sandbox, uint64_t mark)
{
    if (secrets_overflowed(sandbox) || map_put_number(&sandbox->secret_files, mark, 1) < 0)
        sandbox_note_gap_in_calls(sandbox, GAP_EVICTED);
}

static void add_secret(struct sandbox *sandbox, struct str path)
{
    if (!can_hold_data(path) || is_secret(sandbox, path))
        return;
    uint64_t mark = lasting_hash(path);
    if (!secrets_overflowed(sandbox))
        BUF_PUSH(&sandbox->unstored_secrets, mark);
    secrets_restore(sandbox, mark);
}

static void add_file(struct sandbox *sandbox, const struct file *file)
{
    add_secret(sandbox, file->name);
    add_secret(sandbox, file->resolved);
}

void secrets_learned(struct sandbox *sandbox, struct call *call)
{
    const struct group *group;
    if (call->knows_secret)
        return;
    call->knows_secret = call->changed = true;
    MAP_FOREACH (group, &sandbox->groups)
        for (uint32_t i = 0; group->process->call == call && i < group->descriptors->set->count; i++)
            if (group->descriptors->set->entries[i].file->writable)
                add_file(sandbox, group->descriptors->set->entries[i].file);
}

void secrets_may_be_printed(struct sandbox *sandbox, const struct process *process)
{
    const struct group *group = group_find(sandbox, process->pid);
    for (int fd = STDOUT_FILENO; group && fd <= STDERR_FILENO; fd++) {
        const struct descriptor *entry = descriptor_find(group->descriptors, fd);
        if (entry)
            add_file(sandbox, entry->file);
    }
}

void secrets_follow_names(struct sandbox *sandbox, const struct process *process, bool of_any_file)
{
    struct renaming renaming;
    for (struct str rest = STR_NONE; renaming_next(process, &rest, 0, &renaming);)
        if (of_any_file || is_secret(sandbox, renaming.source)) {
            add_secret(sandbox, renaming.target);
            add_secret(sandbox, renaming.inside_target);
        }
}

static void observe_exec(struct sandbox *sandbox, struct event *event)
{
    if (is_secret(sandbox, event->process->program->path))
        event->traits |= EVENT_SECRET_COPY;
    secrets_follow_names(sandbox, event->process, false);
}

void secrets_observe(struct sandbox *sandbox, struct event *event)
{
    const struct call *call = event->process->call;
    const struct file *file = event->file;
    bool knows_secret = call && call->knows_secret;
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
