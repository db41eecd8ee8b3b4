#include "secrets/copies.h"

#include "secrets/holdings.h"
#include "track/command_line.h"
#include "track/descriptors.h"
#include "track/groups.h"
#include "track/marks.h"

enum withholding copies_level(const struct sandbox *sandbox, struct str path)
{
    return path.len && sandbox->copies.count
               ? (enum withholding)map_get_number(&sandbox->copies, lasting_hash(path))
               : WITHHOLD_NOTHING;
}

static bool can_hold_data(struct str path)
{
    return path_is_absolute(path) && !str_starts(path, STR("/proc/")) &&
           (!str_starts(path, STR("/dev/")) || str_starts(path, STR("/dev/shm/")));
}

static void add_line(struct sandbox *sandbox, uint64_t key, enum withholding level)
{
    JOURNAL_ADD(&sandbox->journal, "copy %" PRId64 " %u", (int64_t)key, level);
}

void copies_lose(struct sandbox *sandbox)
{
    sandbox_reach(sandbox, MILESTONE_LOST_COPIES);
    sandbox_note_gap_in_calls(sandbox, GAP_EVICTED);
}

static void lose_screenable(struct sandbox *sandbox)
{
    sandbox_reach(sandbox, MILESTONE_LOST_SCREENABLE_COPIES);
    for (size_t i = 0; sandbox_call_at(sandbox, i); i++)
        if (!call_has_ended(sandbox_call_at(sandbox, i)))
            call_charge_withholding(sandbox_call_at(sandbox, i), NULL, WITHHOLD_SECRETS);
}

/* The milder kind must not crowd out the other. */
void copies_add(struct sandbox *sandbox, uint64_t key, enum withholding level)
{
    if (map_get_number(&sandbox->copies, key) >= level)
        return;
    if (level == WITHHOLD_SECRETS && sandbox->copies.count >= COPY_LIMIT / 2)
        lose_screenable(sandbox);
    else if (!key || sandbox->copies.count >= COPY_LIMIT || map_put_number(&sandbox->copies, key, level) < 0)
        copies_lose(sandbox);
    else
        add_line(sandbox, key, level);
}

void copies_add_lines(struct sandbox *sandbox)
{
    for (uint32_t at = 0; map_next(&sandbox->copies, &at);)
        add_line(sandbox, sandbox->copies.slots[at - 1].key,
                 (enum withholding)(uintptr_t)sandbox->copies.slots[at - 1].value);
}

void copies_restore_line(struct sandbox *sandbox, struct str line)
{
    int64_t numbers[2];
    if (journal_take_numbers(&line, numbers, COUNT(numbers)))
        copies_add(sandbox, (uint64_t)numbers[0],
                   numbers[1] == WITHHOLD_SECRETS ? WITHHOLD_SECRETS : WITHHOLD_ALL);
}

static void add_path(struct sandbox *sandbox, struct str path, enum withholding level)
{
    if (level && can_hold_data(path))
        copies_add(sandbox, lasting_hash(path), level);
}

void copies_add_file(struct sandbox *sandbox, const struct file *file, enum withholding level)
{
    add_path(sandbox, file->name, level);
    add_path(sandbox, file->resolved, level);
}

static enum withholding level_of_call(const struct call *call)
{
    if (call && call->charges & CHARGE_TAINTED)
        return WITHHOLD_ALL;
    return call && call->charges & CHARGE_HANDLES_SECRET ? WITHHOLD_SECRETS : WITHHOLD_NOTHING;
}

void copies_taint_call(struct sandbox *sandbox, struct call *call, enum withholding level)
{
    CLEANUP(map_done) struct map seen = {0}; /* very many processes can share a large set */
    const struct group *group;
    if (level_of_call(call) >= level)
        return;
    call_charge(call, level == WITHHOLD_ALL ? CHARGE_TAINTED : CHARGE_HANDLES_SECRET);
    MAP_FOREACH (group, &sandbox->groups) {
        const struct descriptor_set *set = group->descriptors->set;
        if (group->process->call != call || map_get(&seen, (uintptr_t)set))
            continue;
        (void)map_put_number(&seen, (uintptr_t)set, 1);
        for (uint32_t i = 0; i < set->count; i++)
            if (set->entries[i].file->writable)
                copies_add_file(sandbox, set->entries[i].file, level);
    }
}

void copies_taint_output(struct sandbox *sandbox, const struct group *group, enum withholding level)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        const struct descriptor *entry = descriptor_find(group->descriptors, fd);
        if (entry)
            copies_add_file(sandbox, entry->file, level);
    }
}

/* The secret files in a folder move with it. */
static void follow_folder(struct sandbox *sandbox, const struct renaming *renaming)
{
    const struct secret_file *file;
    char room[PATH_LIMIT];
    MAP_FOREACH (file, &sandbox->holdings->files) {
        struct str within = str_skip(file->path, renaming->source.len);
        if (!str_starts(file->path, renaming->source) || !str_starts(within, STR("/")) ||
            file->standing == STANDING_HARMLESS)
            continue;
        add_path(sandbox, path_resolve(renaming->target, str_skip(within, 1), room), WITHHOLD_ALL);
        add_path(sandbox, path_resolve(renaming->inside_target, str_skip(within, 1), room), WITHHOLD_ALL);
    }
}

/* With no `least`, only the new names of copies. */
void copies_taint_new_names(struct sandbox *sandbox, const struct process *process, enum withholding least)
{
    struct renaming renaming;
    for (struct str rest = STR_NONE; renaming_next(sandbox->reserved, process, &rest, 0, &renaming);) {
        enum withholding level = MAX(least, copies_level(sandbox, renaming.source));
        add_path(sandbox, renaming.target, level);
        add_path(sandbox, renaming.inside_target, level);
        if (least == WITHHOLD_ALL && sandbox->holdings)
            follow_folder(sandbox, &renaming);
    }
}

static bool is_tainted(const struct event *event)
{
    const struct group *group =
        event->sandbox->may_have_tainted ? group_find(event->sandbox, event->process->pid) : NULL;
    return group && group->flags & GROUP_TAINTED;
}

void copies_observe(struct event *event)
{
    struct sandbox *sandbox = event->sandbox;
    const struct file *file = event->file;
    if (event->result < 0)
        return;
    if (event_type_is_exec(event->type) && sandbox->copies.count) {
        event->traits |= copies_level(sandbox, event->process->program->path) ? EVENT_SECRET_COPY : 0;
        copies_taint_new_names(sandbox, event->process, WITHHOLD_NOTHING);
    }
    if (!file || file->kind != FILE_REGULAR)
        return;
    bool by_tainted = is_tainted(event);
    enum withholding known =
        by_tainted ? WITHHOLD_ALL : MAX(level_of_call(event->call), level_of_call(event->process->call));
    if (known && (file->writable || event_type_is_write(event->type)))
        copies_add_file(sandbox, file, known);
    /* It may have become one since it was opened. */
    bool reads = event->traits & EVENT_READS_FILE || event_type_is_read(event->type);
    if (reads && !by_tainted && copies_level(sandbox, event_path(event)) > MIN(known, WITHHOLD_SECRETS))
        event->traits |= EVENT_READS_FILE | EVENT_SECRET_COPY;
}
