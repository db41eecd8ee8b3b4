#include "track/secrets.h"

#include <sodium.h>

#include "base/path.h"

/* A sandbox that contrives a collision only makes another of its files a secret. */
static uint64_t mark_of(struct str path)
{
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    uint64_t mark;
    crypto_shorthash((unsigned char *)&mark, (const unsigned char *)path.ptr, path.len, key);
    return mark;
}

static bool is_secret(const struct sandbox *sandbox, struct str path)
{
    return path.len && map_get(&sandbox->secret_files, mark_of(path));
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
    uint64_t mark = mark_of(path);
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

static bool gives_new_names(const struct program *program)
{
    static const char *const names[] = {"mv", "ln", "link"};
    return str_index(program->name, names, COUNT(names)) >= 0;
}

/* The folder of -t or --target-directory, else the last operand, or for `ln FILE`, the current folder. */
static struct str target_among(struct str args)
{
    struct str last = STR_NONE, word, option;
    size_t operands = 0;
    while (str_split(&args, '\0', &word)) {
        bool is_long = str_starts(word, STR("--"));
        if (!str_starts(word, STR("-"))) {
            last = word;
            operands++;
        } else if (is_long ? str_starts(word, STR("--t")) : memchr(word.ptr, 't', word.len) != NULL) {
            str_split(&word, is_long ? '=' : 't', &option);
            if (!word.len)
                str_split(&args, '\0', &word);
            return word;
        }
    }
    return operands > 1 ? last : STR(".");
}

/* gVisor gives no paths for a rename or a link, but these programs' arguments say what they are about to do.
 */
static void follow_new_names(struct sandbox *sandbox, const struct process *process)
{
    char target_room[PATH_LIMIT], source_room[PATH_LIMIT], inside_room[PATH_LIMIT];
    struct str typed = target_among(process->program->arg_list);
    struct str target = typed.len ? path_resolve(process->cwd, typed, target_room) : STR_NONE;
    for (struct str rest = process->program->arg_list, word; target.ptr && str_split(&rest, '\0', &word);)
        if (word.ptr != typed.ptr && word.len &&
            is_secret(sandbox, path_resolve(process->cwd, word, source_room))) {
            add_secret(sandbox, target);
            add_secret(sandbox, path_resolve(target, path_basename(word), inside_room));
        }
}

static void observe_exec(struct sandbox *sandbox, struct event *event)
{
    if (is_secret(sandbox, event->process->program->path))
        event->traits |= EVENT_SECRET_COPY;
    if (gives_new_names(event->process->program))
        follow_new_names(sandbox, event->process);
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
