/* A path's "top" is its first two parts. A top-level folder is never allowed whole, so the second part is
 * always spelled out, but for what is seen to vary in it. Below that, whole folders are allowed. */
#include "profile/generalise.h"

#include <ctype.h>

#include "base/glob.h"
#include "base/path.h"

#define EXTENSION_LIMIT 5
#define RANDOM_LENGTH 8 /* mkstemp uses 6 characters, and Python 8 */
#define NUMBERED_FAMILY 3
#define FOLDERS_IN_A_TREE 3

struct sighting *sightings_find(const struct sightings *sightings, struct str text)
{
    return map_get(&sightings->by_text, hash_text(text));
}

struct sighting *sightings_add(struct sightings *sightings, struct str text, struct span runs)
{
    struct sighting *sighting = sightings_find(sightings, text);
    if (!sighting) {
        sighting = ARENA_NEW(sightings->arena, struct sighting, 1);
        if (!sighting || !(sighting->text = arena_copy(sightings->arena, text)).ptr ||
            map_put(&sightings->by_text, hash_text(text), sighting) < 0)
            return NULL;
    }
    span_join(&sighting->runs, runs);
    sighting->count++;
    return sighting;
}

void sightings_done(struct sightings *sightings)
{
    map_done(&sightings->by_text);
}

/* The first `parts` parts of an absolute path. */
static struct str leading(struct str path, unsigned parts)
{
    for (size_t i = 1; i < path.len; i++)
        if (path.ptr[i] == '/' && --parts == 0)
            return str_head(path, i);
    return path;
}

static bool has_top(struct str path)
{
    return path_is_absolute(path) && leading(path, 1).len < path.len;
}

static bool is_number(struct str name)
{
    size_t digits = 0;
    while (digits < name.len && isdigit((unsigned char)name.ptr[digits]))
        digits++;
    return digits && digits == name.len;
}

static struct str extension_of(struct str name)
{
    const char *dot = name.len ? memrchr(name.ptr, '.', name.len) : NULL;
    size_t len = dot ? name.len - (size_t)(dot - name.ptr) : 0;
    return str_skip(name, len <= EXTENSION_LIMIT && len < name.len ? name.len - len : name.len);
}

/* Mixed case, or digits among letters, in a name too long for that to be a word. */
static bool looks_random(struct str name)
{
    size_t changes = 0;
    for (size_t i = 1; i < name.len; i++) {
        unsigned char before = (unsigned char)name.ptr[i - 1], here = (unsigned char)name.ptr[i];
        changes += isalnum(before) && isalnum(here) &&
                   (!isdigit(before) != !isdigit(here) || (islower(before) && isupper(here)));
    }
    return changes >= 3;
}

static void add_without_numbers(struct buf *out, struct str name)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isdigit((unsigned char)name.ptr[i]))
            glob_add_literal(out, (struct str){name.ptr + i, 1});
        else if (!i || !isdigit((unsigned char)name.ptr[i - 1]))
            buf_puts(out, "[0-9]*");
}

static bool is_fleeting(const struct generaliser *generaliser, const struct sighting *top)
{
    return top->runs.first == top->runs.last &&
           (generaliser->runs > 1 || looks_random(path_basename(top->text)));
}

static bool is_temporary(struct str top)
{
    return str_starts(top, STR("/tmp/"));
}

/* Names that differ only in their numbers are one family. */
static void add_numbered_key(struct buf *out, struct str top)
{
    glob_add_literal(out, str_head(top, top.len - path_basename(top).len));
    add_without_numbers(out, path_basename(top));
}

/* So are fleeting names of one length and extension, and outside /tmp, with the same start. */
static void add_random_key(struct buf *out, struct str top)
{
    struct str name = path_basename(top);
    size_t start = is_temporary(top) || looks_random(name) ? 0 : 3;
    buf_printf(out, "%zu %.*s %.*s", name.len, STR_ARG(str_head(top, top.len - name.len + start)),
               STR_ARG(extension_of(name)));
}

void generaliser_init(struct generaliser *generaliser, struct arena *arena, uint32_t runs)
{
    *generaliser = (struct generaliser){.runs = runs,
                                        .tops = {.arena = arena},
                                        .families = {.arena = arena},
                                        .folders = {.arena = arena},
                                        .trees = {.arena = arena}};
}

void generaliser_study(struct generaliser *generaliser, struct str path, struct span runs)
{
    if (has_top(path))
        sightings_add(&generaliser->tops, leading(path, 2), runs);
}

void generaliser_group(struct generaliser *generaliser)
{
    CLEANUP(buf_done) struct buf key = {0};
    const struct sighting *top;
    MAP_FOREACH (top, &generaliser->tops.by_text) {
        struct str name = path_basename(top->text);
        buf_clear(&key);
        add_numbered_key(&key, top->text);
        sightings_add(&generaliser->families, buf_str(&key), top->runs);
        buf_clear(&key);
        add_random_key(&key, top->text);
        struct sighting *family = is_fleeting(generaliser, top)
                                      ? sightings_add(&generaliser->families, buf_str(&key), top->runs)
                                      : NULL;
        if (!family)
            continue;
        size_t shared = family->count == 1 ? name.len - extension_of(name).len : 0;
        while (shared < family->common.len && family->common.ptr[shared] == name.ptr[shared])
            shared++;
        family->common = str_head(name, shared);
    }
}

static bool add_random_pattern(const struct generaliser *generaliser, struct str top, struct buf *out)
{
    CLEANUP(buf_done) struct buf key = {0};
    struct str name = path_basename(top), extension = extension_of(name);
    size_t stem = name.len - extension.len;
    add_random_key(&key, top);
    const struct sighting *family = sightings_find(&generaliser->families, buf_str(&key));
    if (!family || stem < 6 || (family->count == 1 && !looks_random(name) && !is_temporary(top)))
        return false;
    /* A few samples can share a character by chance, so at least mkstemp's six are let go. */
    size_t kept = family->count > 1 ? MIN(family->common.len, stem - 6) : stem - MIN(stem, RANDOM_LENGTH);
    glob_add_literal(out, str_head(top, top.len - name.len + kept));
    while (kept++ < stem)
        buf_add_char(out, '?');
    glob_add_literal(out, extension);
    return true;
}

static void add_top(const struct generaliser *generaliser, struct str top, struct buf *out)
{
    CLEANUP(buf_done) struct buf numbered = {0};
    const struct sighting *seen = sightings_find(&generaliser->tops, top);
    add_numbered_key(&numbered, top);
    const struct sighting *family = sightings_find(&generaliser->families, buf_str(&numbered));
    bool fleeting = seen && is_fleeting(generaliser, seen),
         is_pid = is_number(path_basename(top)) && str_starts(top, STR("/proc/"));
    /* Of many random names, a few differ only in a digit; they belong with the rest. */
    CLEANUP(buf_done) struct buf random_key = {0};
    add_random_key(&random_key, top);
    const struct sighting *strangers =
        fleeting ? sightings_find(&generaliser->families, buf_str(&random_key)) : NULL;
    bool is_numbered = family && family->count >= (fleeting ? 2 : NUMBERED_FAMILY) &&
                       (!strangers || family->count >= strangers->count);
    if (is_pid || is_numbered)
        buf_add(out, buf_str(&numbered));
    else if (!fleeting || !add_random_pattern(generaliser, top, out))
        glob_add_literal(out, top);
}

void generaliser_add_file(const struct generaliser *generaliser, struct str path, struct buf *out)
{
    if (!has_top(path)) {
        glob_add_literal(out, path);
        return;
    }
    add_top(generaliser, leading(path, 2), out);
    for (struct str rest = str_skip(path, leading(path, 2).len + 1), part; str_split(&rest, '/', &part);) {
        buf_add_char(out, '/');
        if (is_number(part) && str_starts(path, STR("/proc/")))
            add_without_numbers(out, part);
        else if (part.len >= RANDOM_LENGTH && looks_random(part) && !str_starts(path, STR("/usr/")) &&
                 !str_starts(path, STR("/lib")))
            buf_add_char(out, '*');
        else
            glob_add_literal(out, part);
    }
}

/* The nearest folder that may be allowed with all below it. Some second-level folders are too broad for that.
 */
static struct str tree_of(struct str folder)
{
    static const char *const broad[] = {"/home/", "/proc/", "/var/", "/sys/", "/usr/local"};
    for (size_t i = 0; i < COUNT(broad); i++)
        if (str_starts(folder, str_of(broad[i])))
            return leading(folder, 2).len < folder.len ? leading(folder, 3) : STR_NONE;
    return leading(folder, 2);
}

static bool is_deep(struct str path)
{
    return has_top(path) && leading(path, 2).len < path.len;
}

void generaliser_study_folder(struct generaliser *generaliser, struct str path, struct span runs)
{
    CLEANUP(buf_done) struct buf pattern = {0};
    if (!is_deep(path))
        return;
    generaliser_add_file(generaliser, path_directory(path), &pattern);
    const struct sighting *folder = sightings_add(&generaliser->folders, buf_str(&pattern), runs);
    if (folder && folder->count == 1 && tree_of(folder->text).ptr)
        sightings_add(&generaliser->trees, tree_of(folder->text), runs);
}

void generaliser_add_folder(const struct generaliser *generaliser, struct str path, struct buf *out)
{
    CLEANUP(buf_done) struct buf folder = {0};
    /* What a process's own entries in /proc disclose differs too much from one to the next. */
    if (!is_deep(path) || (str_starts(path, STR("/proc/")) && leading(path, 3).len == path.len)) {
        generaliser_add_file(generaliser, path, out);
        return;
    }
    generaliser_add_file(generaliser, path_directory(path), &folder);
    const struct sighting *tree = sightings_find(&generaliser->trees, tree_of(buf_str(&folder)));
    bool whole = tree && tree->count >= FOLDERS_IN_A_TREE;
    buf_add(out, whole ? tree->text : buf_str(&folder));
    buf_puts(out, whole ? "/**" : "/*");
}

void generaliser_forget_folders(struct generaliser *generaliser)
{
    sightings_done(&generaliser->folders);
    sightings_done(&generaliser->trees);
}

void generaliser_done(struct generaliser *generaliser)
{
    generaliser_forget_folders(generaliser);
    sightings_done(&generaliser->tops);
    sightings_done(&generaliser->families);
}
