#include "track/walks.h"

#include <fcntl.h>

#include "base/path.h"

#define LISTED_FOLDER_LIMIT 32768
/* So many of a folder's files on one command line are what a pattern or another program has listed. */
#define MANY_ARGUMENTS 4
#define ARGUMENTS_TRIED 64

/* An entry is the length of its walk's root, with this once a child of the lister has opened a file there. */
#define IS_UNDER_WAY (1u << 16)
#define ANYONE NULL

static uint64_t key_of(const struct process *lister, struct str folder)
{
    return hash_join(hash_text(folder), lister ? (uint64_t)lister->started + (uint64_t)lister->pid : 0);
}

static uintptr_t find(const struct sandbox *sandbox, const struct process *lister, struct str folder)
{
    uint64_t key = key_of(lister, folder);
    uintptr_t entry = map_get_number(&sandbox->listed_folders[0], key);
    return entry ? entry : map_get_number(&sandbox->listed_folders[1], key);
}

static void put(struct sandbox *sandbox, const struct process *lister, struct str folder, uintptr_t entry)
{
    struct map *listed = sandbox->listed_folders;
    if (listed[0].count == LISTED_FOLDER_LIMIT / 2) {
        map_done(&listed[1]);
        listed[1] = listed[0];
        listed[0] = (struct map){0};
    }
    (void)map_put_number(&listed[0], key_of(lister, folder), entry); /* without it, a read looks aimed */
}

void walks_note_listing(struct sandbox *sandbox, const struct process *process, struct str folder)
{
    if (!path_is_absolute(folder))
        return;
    uintptr_t root = find(sandbox, process, path_directory(folder)) & ~IS_UNDER_WAY;
    put(sandbox, process, folder, root ? root : folder.len);
    put(sandbox, ANYONE, folder, root ? root : folder.len);
}

static bool names(const struct process *process, struct str path)
{
    return str_contains(process->program->args, path);
}

static bool is_handed_a_listing(const struct process *process, struct str root)
{
    static const char *const spreaders[] = {"find", "xargs"};
    char room[PATH_LIMIT];
    size_t count = 0, tries = 0;
    for (const struct process *up = process->parent; up; up = up->parent)
        if (str_index(up->program->name, spreaders, COUNT(spreaders)) >= 0)
            return true;
    for (struct str rest = process->program->arg_list, word;
         count < MANY_ARGUMENTS && tries++ < ARGUMENTS_TRIED && str_split(&rest, '\0', &word);)
        count += word.len && word.ptr[0] != '-' && str_starts(path_resolve(process->cwd, word, room), root);
    return count == MANY_ARGUMENTS;
}

size_t walks_note_open(struct sandbox *sandbox, const struct process *process, struct str path, int64_t flags)
{
    struct str folder = sandbox->listed_folders[0].count ? path_directory(path) : STR_NONE;
    size_t anyones = folder.len ? find(sandbox, ANYONE, folder) : 0;
    if (!anyones)
        return 0;
    size_t own = find(sandbox, process, folder) & ~IS_UNDER_WAY;
    if (own && !names(process, path))
        return own;
    if (is_handed_a_listing(process, str_head(path, anyones)))
        return anyones;
    /* A loop that runs a program for each file. The loader's and libc's own opens have O_CLOEXEC. */
    uintptr_t parents = process->parent ? find(sandbox, process->parent, folder) : 0;
    if (!parents || names(process->parent, path))
        return 0;
    if (!(flags & O_CLOEXEC))
        put(sandbox, process->parent, folder, parents | IS_UNDER_WAY);
    return parents & IS_UNDER_WAY ? parents & ~IS_UNDER_WAY : 0;
}
