#include "describe/survey.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/glob.h"
#include "base/io.h"
#include "runsc/container.h"
#include "secrets/finding.h"
#include "secrets/holdings.h"

/* A listed file that the walks do not reach is read when the sandbox first reads it. */
#define WALK_DEPTH 4
#define ENTRIES_PER_WALK 2048
#define ENTRY_LIMIT 16384
#define HOME_LIMIT 32
#define CONTENTS_LIMIT (4 * MIB)
#define ENVIRONMENT_SIZE_LIMIT (2 * MIB)

/* Large, and not where secrets are kept but at a fixed place. */
static const char *const system_folders[] = {"/usr",  "/lib", "/lib32", "/lib64", "/bin", "/sbin",
                                             "/proc", "/sys", "/dev",   "/etc",   "/var"};
static const char *const bulky_names[] = {"node_modules", "site-packages", ".cache", "objects",
                                          "__pycache__"};

struct survey {
    int root;
    struct str container;
    struct reserved reserved;
    struct arena arena;
    struct map seen; /* folders and files, by path */
    struct values *values;
    struct buf *out;
    size_t entries_left, files_left, bytes_read;
    bool is_over_limit; /* of the file in hand */
};

static void read_lists(struct survey *survey, const json_t *request)
{
    for (enum reserved_list list = 0; list < RESERVED_COUNT; list++) {
        const json_t *globs = json_object_get(request, reserved_names[list]);
        struct pattern *patterns = ARENA_NEW(&survey->arena, struct pattern, json_array_size(globs) + 1);
        for (size_t i = 0; patterns && i < json_array_size(globs); i++)
            patterns[survey->reserved.lists[list].count++] =
                pattern_of(list, json_str(json_array_get(globs, i)));
        survey->reserved.lists[list].patterns = patterns;
    }
}

static void on_value(void *context, const struct secret *value)
{
    struct survey *survey = context;
    int r = value->text.len > VALUE_SIZE_LIMIT ? 0 : values_add(survey->values, value);
    survey->is_over_limit |= value->text.len > VALUE_SIZE_LIMIT;
    if (r > 0)
        line_add_value(survey->out, value);
    if (r < 0 && !survey->is_over_limit)
        line_add(survey->out, NULL, 0, "overflowed");
    survey->is_over_limit |= r < 0;
}

static enum standing read_secrets(struct survey *survey, struct str path, int fd, int64_t *changed)
{
    CLEANUP(buf_done) struct buf text = {.limit = SECRET_FILE_LIMIT + 1};
    struct finder finder = {
        .reserved = &survey->reserved, .source = path, .on_value = on_value, .context = survey};
    int r = fd < 0 ? fd : container_read(fd, &text, changed);
    survey->bytes_read += text.len;
    if (r == -ENOENT || r == -EFBIG)
        return r == -ENOENT ? STANDING_ABSENT : STANDING_OVER_LIMIT;
    survey->is_over_limit = false;
    bool is_understood = finding_in_file(&finder, buf_str(&text)) && r == 0;
    if (survey->is_over_limit)
        return STANDING_OVER_LIMIT;
    if (!is_understood || finder.has_unscreenable || (finder.has_doubt && !finder.found))
        return STANDING_UNKNOWN;
    return finder.found ? STANDING_SCREENABLE : STANDING_HARMLESS;
}

/* Only a file as the container was given it earns an alias: a later link could be to anything. */
static void report_file(struct survey *survey, struct str path, bool was_asked_for)
{
    char room[PATH_LIMIT];
    int64_t changed = 0;
    CLEANUP(closep) int fd = container_open(survey->root, path, O_PATH);
    enum standing standing = read_secrets(survey, path, fd, &changed);
    struct str real = changed ? container_real_path(survey->root, fd, room) : STR_NONE;
    if (changed || was_asked_for)
        line_add(survey->out, LINE_WORDS(survey->container, path), "file %u %" PRId64, standing, changed);
    if (!real.ptr || str_equal(real, path))
        return;
    line_add(survey->out, LINE_WORDS(survey->container, real), "file %u %" PRId64, standing, changed);
    if (!was_asked_for)
        line_add(survey->out, LINE_WORDS(survey->container, real, path), "alias");
}

/* So that it is known under either name, when the sandbox first reads it. */
static void report_alias_alone(struct survey *survey, struct str path)
{
    char room[PATH_LIMIT];
    CLEANUP(closep) int fd = container_open(survey->root, path, O_PATH);
    struct str real = container_real_path(survey->root, fd, room);
    if (real.ptr && !str_equal(real, path))
        line_add(survey->out, LINE_WORDS(survey->container, real, path), "alias");
}

static bool is_first_visit(struct survey *survey, struct str path, uintptr_t as)
{
    uint64_t key = hash_join(hash_text(path), as);
    return !map_get(&survey->seen, key) && map_put_number(&survey->seen, key, 1) == 0;
}

static void visit_file(struct survey *survey, struct str path)
{
    if (!survey->files_left || !is_first_visit(survey, path, DT_REG))
        return;
    survey->files_left--;
    if (survey->bytes_read < CONTENTS_LIMIT)
        report_file(survey, path, false);
    else
        report_alias_alone(survey, path);
}

struct folder {
    struct str path;
    unsigned depth;
};

struct walk {
    struct buf folders;
    size_t entries_left;
    bool takes_all;
};

static bool is_among(struct str text, const char *const *texts, size_t count)
{
    return str_index(text, texts, count) >= 0;
}

/* A volume's ..data, and the folder behind that, are reached through the links to them. */
static void visit_entry(struct survey *survey, struct walk *walk, struct folder folder,
                        const struct dirent *entry)
{
    struct str name = str_of(entry->d_name);
    char room[PATH_LIMIT];
    struct str path =
        str_is(name, ".") || str_starts(name, STR("..")) ? STR_NONE : path_resolve(folder.path, name, room);
    if (!path.ptr)
        return;
    bool is_listed = walk->takes_all || reserved_fits(&survey->reserved, RESERVED_SCREENED_PATHS, path);
    if (is_listed && entry->d_type != DT_DIR)
        visit_file(survey, path);
    bool may_be_folder =
        entry->d_type == DT_DIR || (entry->d_type != DT_REG && (is_listed || name.ptr[0] == '.'));
    if (may_be_folder && folder.depth < WALK_DEPTH && !is_among(name, bulky_names, COUNT(bulky_names)) &&
        !is_among(path, system_folders, COUNT(system_folders))) {
        struct folder inner = {.path = arena_copy(&survey->arena, path), .depth = folder.depth + 1};
        BUF_PUSH(&walk->folders, inner);
    }
}

static void walk_from(struct survey *survey, struct str top, bool takes_all)
{
    struct walk walk = {.entries_left = ENTRIES_PER_WALK, .takes_all = takes_all};
    struct folder first = {.path = top, .depth = 1};
    BUF_PUSH(&walk.folders, first);
    for (size_t i = 0; i < BUF_COUNT(&walk.folders, struct folder) && walk.entries_left; i++) {
        struct folder folder = BUF_ITEMS(&walk.folders, struct folder)[i];
        int fd = path_is_absolute(folder.path) && is_first_visit(survey, folder.path, DT_DIR)
                     ? container_open(survey->root, folder.path, O_RDONLY | O_DIRECTORY | O_NONBLOCK)
                     : -1;
        CLEANUP(closedirp) DIR *listing = fd < 0 ? NULL : fdopendir(fd);
        for (const struct dirent *entry;
             listing && walk.entries_left && survey->entries_left && (entry = readdir(listing));
             walk.entries_left--, survey->entries_left--)
            visit_entry(survey, &walk, folder, entry);
    }
    buf_done(&walk.folders);
}

static bool is_in_system_folder(struct str path)
{
    const char *slash = path.len > 1 ? memchr(path.ptr + 1, '/', path.len - 1) : NULL;
    struct str top = slash ? str_head(path, (size_t)(slash - path.ptr)) : path;
    return is_among(top, system_folders, COUNT(system_folders)) && !str_starts(path, STR("/var/lib/")) &&
           !str_starts(path, STR("/usr/src/")) && !str_starts(path, STR("/var/www"));
}

static void walk_unless_system(struct survey *survey, struct str top)
{
    if (!str_is(top, "/") && !is_in_system_folder(top))
        walk_from(survey, top, false);
}

/* By where the kubelet keeps it. */
static bool is_secret_volume(struct str source)
{
    bool has_own_name =
        str_contains(source, STR("/volume-subpaths/")) || str_contains(source, STR("/kubernetes.io~csi/"));
    return str_contains(source, STR("/kubernetes.io~secret/")) ||
           str_contains(source, STR("/kubernetes.io~projected/")) ||
           (has_own_name && str_contains(source, STR("secret")));
}

static void visit_secret_volume(struct survey *survey, struct str place)
{
    char room[PATH_LIMIT];
    CLEANUP(closep) int fd = container_open(survey->root, place, O_PATH);
    struct str real = str_or(container_real_path(survey->root, fd, room), place);
    line_add(survey->out, LINE_WORDS(arena_printf(&survey->arena, "%.*s/", STR_ARG(real))), "folder");
    visit_file(survey, place);
    walk_from(survey, place, true);
}

static void visit_fixed_places(struct survey *survey)
{
    for (size_t i = 0; i < survey->reserved.lists[RESERVED_SCREENED_PATHS].count; i++) {
        const struct pattern *pattern = &survey->reserved.lists[RESERVED_SCREENED_PATHS].patterns[i];
        struct str head = str_head(pattern->glob, pattern->plain_head), folder = path_directory(head);
        if (path_is_absolute(head) && head.len == pattern->glob.len)
            visit_file(survey, head);
        else if (folder.len > 1)
            walk_from(survey, folder, false);
    }
}

static void visit_homes(struct survey *survey)
{
    CLEANUP(buf_done) struct buf text = {.limit = SECRET_FILE_LIMIT};
    CLEANUP(closep) int fd = container_open(survey->root, STR("/etc/passwd"), O_PATH);
    (void)container_read(fd, &text, &(int64_t){0});
    struct str rest = buf_str(&text), line, field = STR_NONE;
    for (size_t homes = 0; homes < HOME_LIMIT && str_split(&rest, '\n', &line);
         homes += !is_in_system_folder(field)) {
        for (int i = 0; i < 6; i++)
            str_split(&line, ':', &field);
        walk_unless_system(survey, field);
    }
}

static void report_variables(struct survey *survey, const json_t *environment)
{
    for (size_t i = 0, size = 0; i < json_array_size(environment); i++) {
        struct str entry = json_str(json_array_get(environment, i));
        if ((size += entry.len) > ENVIRONMENT_SIZE_LIMIT) {
            line_add(survey->out, NULL, 0, "overflowed");
            return;
        }
        line_add(survey->out, LINE_WORDS(entry), "variable");
        if (str_starts(entry, STR("HOME=")))
            walk_unless_system(survey, str_skip(entry, strlen("HOME=")));
    }
}

static void visit_container(struct survey *survey, const json_t *spec)
{
    const json_t *mount;
    size_t i;
    json_array_foreach (json_at(spec, "mounts"), i, mount)
        if (is_secret_volume(json_str_at(mount, "source")))
            visit_secret_volume(survey, json_str_at(mount, "destination"));
    report_variables(survey, json_at(spec, "process.env"));
    visit_homes(survey);
    visit_fixed_places(survey);
    walk_unless_system(survey, json_str_at(spec, "process.cwd"));
    json_array_foreach (json_at(spec, "mounts"), i, mount)
        walk_unless_system(survey, json_str_at(mount, "destination"));
    walk_from(survey, STR("/"), false);
    line_add(survey->out, LINE_WORDS(survey->container), "surveyed");
}

void survey_run(const json_t *request, const json_t *state, int root, struct buf *out)
{
    struct survey survey = {.root = root,
                            .container = json_str_at(state, "id"),
                            .values = values_new(),
                            .out = out,
                            .entries_left = ENTRY_LIMIT,
                            .files_left = SECRET_FILE_COUNT_LIMIT / 4};
    const json_t *paths = json_at(request, "paths");
    read_lists(&survey, request);
    for (size_t i = 0; survey.values && i < json_array_size(paths); i++)
        report_file(&survey, json_str(json_array_get(paths, i)), true);
    if (survey.values && !paths)
        visit_container(&survey, json_at(state, "spec"));
    values_unref(survey.values);
    map_done(&survey.seen);
    arena_done(&survey.arena);
}
