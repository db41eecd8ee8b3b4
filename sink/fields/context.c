/* The fields that put an event in its context: what rules have marked, and what the process is in the midst
 * of. */
#include <sys/stat.h>

#include "fields/field.h"
#include "track/command_line.h"
#include "track/marks.h"

static bool get_is_marked(struct lookup *lookup)
{
    const struct event *event = lookup->event;
    return yield_number(lookup, marks_test(&event->sandbox->marks, event, (uint64_t)lookup->argument->index,
                                           (enum mark_target)lookup->which));
}

static bool get_is_created(struct lookup *lookup)
{
    return yield_number(lookup, lookup->event->file->created);
}

/* A link can lead out of the walk. */
static bool get_walk_root(struct lookup *lookup)
{
    const struct file *file = lookup->event->file;
    struct str root = str_head(file->name, file->walk_root), path = event_path(lookup->event);
    return root.len && str_equal(path_basename(path), path_basename(file->name)) && str_starts(path, root) &&
           yield_text(lookup, root);
}

static bool get_is_script(struct lookup *lookup)
{
    char room[PATH_LIMIT];
    const struct event *event = lookup->event;
    struct str script =
        lookup->process ? script_of(event->sandbox->reserved, lookup->process, room) : STR_NONE;
    if (!script.ptr)
        return yield_number(lookup, false);
    int64_t fd;
    if (str_is(path_directory(script), "/dev/fd") && str_to_int(path_basename(script), &fd) == 0 &&
        fd == event->fd)
        return yield_number(lookup, true);
    if (str_is(script, "-"))
        return yield_number(lookup, event->fd == STDIN_FILENO || str_is(event->file->name, "/dev/stdin"));
    return yield_number(lookup, str_equal(script, event->file->name) || str_equal(script, event_path(event)));
}

enum { SOURCES, TARGETS };

static bool get_renamed(struct lookup *lookup)
{
    struct renaming renaming;
    size_t skip = lookup->which == SOURCES ? lookup->item : lookup->item / 2;
    if (skip >= RENAMINGS_LIMIT ||
        !renaming_next(lookup->event->sandbox->reserved, lookup->process, &(struct str){0}, skip, &renaming))
        return false;
    struct str target = lookup->item % 2 ? renaming.inside_target : renaming.target;
    return yield_text(lookup,
                      arena_copy(lookup->scratch, lookup->which == SOURCES ? renaming.source : target));
}

static bool get_sets_uid(struct lookup *lookup)
{
    const struct event *event = lookup->event;
    struct str type = str_of(event_type_name(event->type));
    bool takes_mode = str_contains(type, STR("chmod")) || event_type_is_open(event->type);
    return takes_mode &&
           yield_number(lookup, (event->args[str_starts(type, STR("fchmodat")) ? 2 : 1] & S_ISUID) != 0);
}

static bool get_fork_depth(struct lookup *lookup)
{
    return lookup->event->type == EVT_CLONE && yield_number(lookup, lookup->event->fork_depth);
}

static bool get_threads(struct lookup *lookup)
{
    return lookup->event->type == EVT_THREADS && yield_number(lookup, lookup->event->args[1]);
}

/* clang-format off */
const struct field context_fields[] = {
    {.name = "proc.marked", .type = VALUE_BOOL, .get = get_is_marked, .which = ON_PROCESS,
     .flags = FIELD_MARK | FIELD_REMEMBERED,
     .help = "the process has this mark, its own or inherited"},
    {.name = "proc.stdin.marked", .type = VALUE_BOOL, .get = get_is_marked, .which = ON_STDIN, .flags = FIELD_MARK,
     .help = "so has the file, pipe or terminal that was its input at its exec"},
    {.name = "proc.stdout.marked", .type = VALUE_BOOL, .get = get_is_marked, .which = ON_STDOUT, .flags = FIELD_MARK,
     .help = "likewise its output"},
    {.name = "file.marked", .type = VALUE_BOOL, .get = get_is_marked, .which = ON_FILE,
     .flags = FIELD_MARK | FIELD_REMEMBERED,
     .help = "so has fs.path.name"},
    {.name = "connection.marked", .type = VALUE_BOOL, .get = get_is_marked, .which = ON_CONNECTION, .flags = FIELD_MARK,
     .help = "so have the socket's address and port: its peer's, if it has one"},
    {.name = "sandbox.marked", .type = VALUE_BOOL, .get = get_is_marked, .which = ON_SANDBOX, .flags = FIELD_MARK,
     .help = "so has the sandbox"},
    {.name = "fd.is_created", .type = VALUE_BOOL, .subject = OF_FILE, .get = get_is_created, .flags = FIELD_IN_OUTLINE,
     .help = "it was opened for writing with O_TRUNC, or O_CREAT and O_EXCL"},
    {.name = "file.walk_root", .type = VALUE_TEXT, .subject = OF_FILE, .get = get_walk_root, .flags = FIELD_REMEMBERED,
     .help = "if the file was met on a walk over a folder, the folder where that began"},
    {.name = "file.is_script", .type = VALUE_BOOL, .subject = OF_FILE, .get = get_is_script, .flags = FIELD_NOT_STORED,
     .help = "by its arguments, an interpreter would take its program from this file or pipe"},
    {.name = "file.gets_setuid", .type = VALUE_BOOL, .get = get_sets_uid,
     .help = "on an open or a chmod: the mode has the set-uid bit"},
    {.name = "proc.old_names", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_renamed, .which = SOURCES,
     .flags = FIELD_ANY_ITEM | FIELD_NOT_STORED, .help = "for one of renaming_programs: the paths that it moves or links"},
    {.name = "proc.new_names", .type = VALUE_TEXT, .subject = OF_PROCESS, .get = get_renamed, .which = TARGETS,
     .flags = FIELD_ANY_ITEM | FIELD_NOT_STORED, .help = "the paths that they may get"},
    {.name = "proc.fork_depth", .type = VALUE_NUMBER, .get = get_fork_depth,
     .help = "on clone: generations of this program in its line, born while processes were piling up"},
    {.name = "sandbox.threads", .type = VALUE_NUMBER, .get = get_threads,
     .help = "on threads: how many are alive, besides each process's first"},
    {0},
};
/* clang-format on */
