#include "track/walks.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/path.h"
#include "track/descriptors.h"
#include "track/marks.h"

#define FACTS_KEPT 16384
#define GENERATIONS_TRIED 8
/* So many of a folder's files on one command line are what a pattern or another program has listed. It takes
 * more where the lister is no relation. */
#define MANY_ARGUMENTS 4
#define VERY_MANY_ARGUMENTS 12
#define ARGUMENTS_TRIED 64
#define ANY_PROCESS 0

/* Each is known of a name, by its hash, or of a process, by its number, or of the two together. */
enum fact {
    LISTED,     /* of a folder and a lister: the length of the walk's root */
    UNDER_WAY,  /* of a root and a process: one of its descendants has opened a file below */
    CARRIES,    /* of a pipe: the lister whose output it has */
    IS_FED_BY,  /* of a process: the lister whose output is its input */
    WAS_TOLD_BY /* of a shell: the lister whose output it has read as words, as for $(find ...) */
};

static uint64_t number_of(const struct process *process)
{
    return (uint64_t)process->started + (uint64_t)process->pid;
}

/* The same in every process, for the journal. A sandbox that forged one would gain no more than by listing.
 */
static uint64_t key_of(enum fact fact, uint64_t name, uint64_t process)
{
    return name + (process << 3) + fact;
}

static uintptr_t recall(const struct sandbox *sandbox, enum fact fact, uint64_t name, uint64_t process)
{
    return fading_map_get(&sandbox->walks, key_of(fact, name, process));
}

static void add_line(struct sandbox *sandbox, uint64_t key, uintptr_t value)
{
    JOURNAL_ADD(&sandbox->journal, "walk %" PRId64 " %" PRId64, (int64_t)key, (int64_t)value);
}

static void note(struct sandbox *sandbox, enum fact fact, uint64_t name, uint64_t process, uintptr_t value)
{
    if (recall(sandbox, fact, name, process) != value)
        add_line(sandbox, key_of(fact, name, process), value);
    fading_map_put(&sandbox->walks, key_of(fact, name, process), value, FACTS_KEPT);
}

void walks_add_lines(struct sandbox *sandbox)
{
    const struct map *maps[] = {&sandbox->walks.older, &sandbox->walks.newer};
    for (size_t i = 0; i < COUNT(maps); i++)
        for (uint32_t at = 0; map_next(maps[i], &at);)
            add_line(sandbox, maps[i]->slots[at - 1].key, (uintptr_t)maps[i]->slots[at - 1].value);
}

void walks_restore_line(struct sandbox *sandbox, struct str line)
{
    int64_t numbers[2];
    if (journal_take_numbers(&line, numbers, COUNT(numbers)) && numbers[1])
        fading_map_put(&sandbox->walks, (uint64_t)numbers[0], (uintptr_t)numbers[1], FACTS_KEPT);
}

/* Both yield the length of the root, or 0. */
static size_t root_via_pipe(const struct sandbox *sandbox, const struct process *process, enum fact how,
                            uint64_t folder)
{
    uint64_t lister = recall(sandbox, how, 0, number_of(process));
    return lister ? recall(sandbox, LISTED, folder, lister) : 0;
}

static size_t knows_of(const struct sandbox *sandbox, const struct process *process, uint64_t folder)
{
    size_t root = recall(sandbox, LISTED, folder, number_of(process));
    root = root ? root : root_via_pipe(sandbox, process, IS_FED_BY, folder);
    return root ? root : root_via_pipe(sandbox, process, WAS_TOLD_BY, folder);
}

static bool names(const struct process *process, struct str path)
{
    return str_contains(process->program->args, path);
}

static bool has_arguments_under(const struct process *process, struct str root, size_t wanted)
{
    char room[PATH_LIMIT];
    size_t count = 0, tries = 0;
    for (struct str rest = process->program->arg_list, word;
         count < wanted && tries++ < ARGUMENTS_TRIED && str_split(&rest, '\0', &word);)
        count += word.len && word.ptr[0] != '-' && str_starts(path_resolve(process->cwd, word, room), root);
    return count == wanted;
}

/* A file that is being opened, or a folder that is being listed, and by whom. */
struct visit {
    struct sandbox *sandbox;
    const struct process *process;
    struct str path;
    uint64_t folder;   /* the hash of the one that holds it */
    bool may_be_libcs; /* the loader's and libc's own opens do not put a loop under way */
};

/* What one ancestor, or the visitor itself, shows. `latest_root` is the root by whoever listed the folder
 * last.
 */
static size_t root_by(const struct visit *visit, const struct process *relative, size_t latest_root)
{
    struct sandbox *sandbox = visit->sandbox;
    size_t root = knows_of(sandbox, relative, visit->folder);
    if (root && has_arguments_under(visit->process, str_head(visit->path, root), MANY_ARGUMENTS))
        return root;
    if (names(relative, visit->path))
        return 0;
    /* A fork knows what its parent did, and a program that is fed names acts on each. */
    if (root && (relative->program == visit->process->program ||
                 root_via_pipe(sandbox, relative, IS_FED_BY, visit->folder)))
        return root;
    /* A loop that runs a program for each file. */
    size_t loops = root ? root : latest_root;
    uint64_t loop = lasting_hash(str_head(visit->path, loops));
    if (recall(sandbox, UNDER_WAY, loop, number_of(relative)))
        return loops;
    if (root && !visit->may_be_libcs)
        note(sandbox, UNDER_WAY, loop, number_of(relative), true);
    return 0;
}

static size_t find_root(struct visit *visit)
{

    struct str folder = visit->sandbox->walks.newer.count ? path_directory(visit->path) : STR_NONE;
    visit->folder = folder.len ? lasting_hash(folder) : 0;
    size_t latest_root = folder.len ? recall(visit->sandbox, LISTED, visit->folder, ANY_PROCESS) : 0;
    bool is_spread = false, is_named_above = false;
    const struct process *relative = visit->process;
    if (!latest_root)
        return 0;
    size_t own = recall(visit->sandbox, LISTED, visit->folder, number_of(relative));
    if (own && !names(relative, visit->path))
        return own;
    for (int up = 0; relative && up <= GENERATIONS_TRIED; up++, relative = relative->parent) {
        size_t root = root_by(visit, relative, latest_root);
        if (root)
            return root;
        is_named_above |= is_spread && names(relative, visit->path);
        is_spread |=
            up && reserved_fits(visit->sandbox->reserved, RESERVED_FILE_RUNNERS, relative->program->name);
    }
    /* The list may have come by a file. */
    bool is_handed_a_list =
        (is_spread && !is_named_above) ||
        has_arguments_under(visit->process, str_head(visit->path, latest_root), VERY_MANY_ARGUMENTS);
    return is_handed_a_list ? latest_root : 0;
}

/* 0 if it is not a pipe, or gVisor has not named it. */
static uint64_t pipe_name(const struct descriptor *entry)
{
    struct str name =
        entry && entry->file->kind == FILE_PIPE ? str_or(entry->file->resolved, entry->file->name) : STR_NONE;
    return name.len ? lasting_hash(name) : 0;
}

/* This is not left to the write, whose point may come after that of the read. */
static void pass_on(struct sandbox *sandbox, const struct group *group, uint64_t lister)
{
    uint64_t output = pipe_name(descriptor_find(group->descriptors, STDOUT_FILENO));
    if (output)
        note(sandbox, CARRIES, output, 0, lister);
}

void walks_note_listing(struct sandbox *sandbox, const struct group *group, struct str folder)
{
    if (!path_is_absolute(folder))
        return;
    struct visit visit = {
        .sandbox = sandbox, .process = group->process, .path = folder, .may_be_libcs = true};
    uint64_t name = lasting_hash(folder), lister = number_of(group->process);
    size_t root = recall(sandbox, LISTED, lasting_hash(path_directory(folder)), lister);
    root = root ? root : find_root(&visit);
    note(sandbox, LISTED, name, lister, root ? root : folder.len);
    note(sandbox, LISTED, name, ANY_PROCESS, root ? root : folder.len);
    pass_on(sandbox, group, lister);
}

void walks_note_pipe_read(struct sandbox *sandbox, const struct group *group, const struct descriptor *pipe)
{
    uint64_t lister = sandbox->walks.newer.count ? recall(sandbox, CARRIES, pipe_name(pipe), 0) : 0;
    if (!lister || (pipe->fd != STDIN_FILENO && !reserved_fits(sandbox->reserved, RESERVED_SHELLS,
                                                               path_basename(group->process->program->path))))
        return;
    note(sandbox, pipe->fd == STDIN_FILENO ? IS_FED_BY : WAS_TOLD_BY, 0, number_of(group->process), lister);
    pass_on(sandbox, group, lister);
}

size_t walks_note_open(struct sandbox *sandbox, const struct process *process, struct str path, int64_t flags)
{
    return find_root(&(struct visit){
        .sandbox = sandbox, .process = process, .path = path, .may_be_libcs = flags & O_CLOEXEC});
}
