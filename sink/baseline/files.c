/* What a sandbox writes, and from what. */
#include "baseline/conduct.h"

#include <stdio.h>

#include "base/path.h"

#define WRITTEN_KEPT 2048
#define MANY_FILES 100
#define INSTALLER_DEPTH 4

/* An entry of `written` is a provenance, with this. */
#define WAS_REPLACED 8

enum provenance conduct_provenance(const struct conduct *conduct, struct str path)
{
    return fading_map_get(&conduct->written, hash_text(path)) % WAS_REPLACED;
}

static void note_written(struct conduct *conduct, uint64_t path, enum provenance provenance)
{
    uintptr_t before = fading_map_get(&conduct->written, path);
    fading_map_put(&conduct->written, path, provenance | (before & WAS_REPLACED), WRITTEN_KEPT);
}

void conduct_note_output(struct conduct *conduct, const struct program *program, enum provenance provenance)
{
    const struct stdio *output = &program->stdio[STDOUT_FILENO];
    if (output->kind == FILE_REGULAR && output->name.len)
        note_written(conduct, hash_text(output->name), provenance);
}

static bool is_installing(const struct event *event, unsigned depth)
{
    for (const struct process *process = event->process; process && depth--; process = process->parent)
        if (reserved_fits(event->sandbox->reserved, RESERVED_INSTALLERS, process->program->cmdline))
            return true;
    return false;
}

static struct touch touch_of(const struct event *event, struct str path, bool is_write)
{
    struct str name = path_basename(path);
    const char *first = name.len > 1 ? memchr(name.ptr + 1, '.', name.len - 1) : NULL;
    const char *last = first ? memrchr(name.ptr, '.', name.len) : NULL;
    struct str suffix = str_skip(name, last ? (size_t)(last - name.ptr) + 1 : name.len);
    const struct reserved *reserved = event->sandbox->reserved;
    struct touch touch = {.path = hash_text(path),
                          .stem = hash_text(str_head(name, first ? (size_t)(first - name.ptr) : name.len)),
                          .suffix = hash_text(suffix),
                          .is_write = is_write,
                          .has_usual_suffix =
                              is_write && reserved_fits(reserved, RESERVED_USUAL_SUFFIXES, suffix),
                          .is_source = is_write && reserved_fits(reserved, RESERVED_SOURCE_SUFFIXES, suffix)};
    str_copy(touch.ending, sizeof touch.ending, suffix.len < sizeof touch.ending ? suffix : STR("*"));
    return touch;
}

/* A shell opens the output before the program opens its input, so a twin may be written first. */
static bool replaces(const struct touch *earlier, const struct touch *later)
{
    const struct touch *write = later->is_write ? later : earlier;
    if (earlier->is_write == later->is_write || earlier->stem != later->stem)
        return false;
    return earlier->path == later->path ? later->is_write
                                        : earlier->suffix != later->suffix && !write->has_usual_suffix;
}

static void count_replaced(struct conduct *conduct, const struct touch *write, struct behaviours *ret)
{
    uint64_t path = write->path;
    uintptr_t entry = fading_map_get(&conduct->written, path);
    if (entry & WAS_REPLACED || write->is_source)
        return;
    fading_map_put(&conduct->written, path, entry | WAS_REPLACED, WRITTEN_KEPT);
    if (conduct->replaced < MANY_FILES) {
        conduct->replaced++;
        return;
    }
    snprintf(ret->text, sizeof ret->text, "over %d files rewritten or given a twin, the last as *.%s",
             MANY_FILES, write->ending);
    behaviours_add(ret, ANOMALY_MANY_FILES_REPLACED, str_of(strchr(ret->text, '*')), str_of(ret->text));
}

static void note_touch(struct conduct *conduct, struct touch touch, struct behaviours *ret)
{
    for (const struct touch *earlier = conduct->recent; earlier < conduct->recent + RECENT_FILES; earlier++)
        if (replaces(earlier, &touch))
            count_replaced(conduct, touch.is_write ? &touch : earlier, ret);
    conduct->recent[conduct->touches++ % RECENT_FILES] = touch;
}

/* Most opens are of these, so the test is a quick one. */
static bool is_of_image(struct str path)
{
    return str_starts(path, STR("/usr/")) || str_starts(path, STR("/lib")) ||
           str_starts(path, STR("/etc/")) || str_starts(path, STR("/proc/")) ||
           str_starts(path, STR("/sys/")) || str_starts(path, STR("/dev/"));
}

static void observe_read(struct conduct *conduct, const struct event *event, struct str path,
                         struct behaviours *ret)
{
    bool is_program = str_starts(path, STR("/usr/bin/")) || str_starts(path, STR("/bin/")) ||
                      str_starts(path, STR("/usr/sbin/")) || str_starts(path, STR("/sbin/"));
    conduct->program_read.pid = is_program ? event->process->pid : 0;
    if (is_program) {
        conduct->program_read.name = hash_text(conduct_program_name(path));
        if (!str_equal(path, event->process->program->path))
            conduct_note_output(conduct, event->process->program, FROM_SYSTEM_PROGRAM);
    } else if (!is_of_image(path)) {
        note_touch(conduct, touch_of(event, path, false), ret);
    }
}

static enum provenance provenance_of_write(const struct conduct *conduct, const struct event *event,
                                           struct str path)
{
    if (is_installing(event, 1))
        return FROM_INSTALLER;
    if (conduct->program_read.pid == event->process->pid &&
        conduct->program_read.name != hash_text(conduct_program_name(path)))
        return FROM_SYSTEM_PROGRAM;
    return reserved_fits(event->sandbox->reserved, RESERVED_DECODERS, event->process->program->name)
               ? FROM_DECODER
               : FROM_JOB;
}

/* The first two parts of the path. */
static struct str area_of(struct str path)
{
    struct str rest = str_skip(path, 1), part;
    str_split(&rest, '/', &part);
    str_split(&rest, '/', &part);
    return str_head(path, (size_t)(part.ptr + part.len - path.ptr));
}

/* An attempt on the system counts, though its files are read-only. */
static void observe_write(struct conduct *conduct, const struct event *event, struct str path,
                          struct behaviours *ret)
{
    const struct reserved *reserved = event->sandbox->reserved;
    if (reserved_fits(reserved, RESERVED_SYSTEM_PATHS, path) &&
        !reserved_fits(reserved, RESERVED_CACHE_PATHS, path) && !is_installing(event, INSTALLER_DEPTH))
        behaviours_add(ret, ANOMALY_SYSTEM_WRITE, area_of(path), path);
    if (event->result < 0 || (str_starts(path, STR("/dev/")) && !str_starts(path, STR("/dev/shm/"))))
        return;
    if (reserved_fits(reserved, RESERVED_SHARED_PATHS, path)) {
        struct str top = str_starts(path, STR("/tmp/")) ? area_of(path) : path,
                   hidden = conduct_hidden_part(reserved, top);
        if (hidden.ptr)
            behaviours_add(ret, ANOMALY_HIDDEN_WRITE, hidden, path);
    }
    enum provenance provenance = provenance_of_write(conduct, event, path);
    struct touch touch = touch_of(event, path, true);
    note_written(conduct, touch.path, provenance);
    if (provenance == FROM_INSTALLER || reserved_fits(reserved, RESERVED_CACHE_PATHS, path))
        return;
    if (event->traits & EVENT_READS_FILE) /* one open for both */
        count_replaced(conduct, &touch, ret);
    note_touch(conduct, touch, ret);
}

void conduct_observe_file(struct conduct *conduct, const struct event *event, struct behaviours *ret)
{
    bool writes = event_opens_for_writing(event);
    if (!writes && !(event->traits & EVENT_READS_FILE))
        return;
    struct str path = event_path(event);
    if (path_is_absolute(path))
        (writes ? observe_write : observe_read)(conduct, event, path, ret);
}
