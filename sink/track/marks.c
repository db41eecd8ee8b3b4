#include "track/marks.h"

#include <inttypes.h>

#include "base/units.h"
#include "track/command_line.h"

/* To lose an older mark for want of room is no gap: its process or file is most likely gone. */
#define RECENT (10 * MINUTE)

const char *const mark_target_names[] = {"process",    "descendants", "file",      "stdin",     "stdout",
                                         "connection", "sandbox",     "new_names", "everything"};

struct mark {
    uint64_t key;
    int64_t set, expires; /* as events' `steady` */
    int64_t journalled;   /* when it expires by the journal */
};

/* The marks of one name. */
struct family {
    struct sandbox *owner;
    uint64_t name;
    struct map by_key;
    int64_t now, cutoff; /* while pruning: those set before the cutoff go too */
};

static uint64_t key_of_numbers(enum mark_target target, uint64_t first, uint64_t second, uint64_t third)
{
    const uint64_t numbers[] = {target, first, second, third};
    return lasting_hash((struct str){(const char *)numbers, sizeof numbers});
}

static uint64_t key_of_process(const struct process *process, enum mark_target target)
{
    bool begins_call = process->call && !process->ppid; /* rules see it before it has a pid */
    return key_of_numbers(target, (uint64_t)(begins_call ? process->call->key : process->pid),
                          (uint64_t)process->started,
                          target == ON_PROCESS ? lasting_hash(process->program->path) : 0);
}

static uint64_t key_of_path(struct str path)
{
    return path.len ? lasting_hash(path) : 0;
}

static uint64_t key_of_peer(const struct endpoint *peer)
{
    return key_of_numbers(ON_CONNECTION, lasting_hash(str_of(ip_format(&peer->ip).text)), peer->port, 0);
}

/* 0 if the event has no such thing. */
static uint64_t key_of(const struct event *event, enum mark_target target)
{
    const struct process *process = event->process;
    switch (target) {
    case ON_PROCESS:
    case ON_DESCENDANTS:
        return process ? key_of_process(process, target) : 0;
    case ON_FILE:
        return key_of_path(event_path(event));
    case ON_STDIN:
    case ON_STDOUT:
        return process ? key_of_path(process->program->stdio[target == ON_STDOUT].name) : 0;
    case ON_CONNECTION:
        return file_is_ip(event->file) ? key_of_peer(file_main_end(event->file)) : 0;
    default:
        return key_of_numbers(ON_SANDBOX, 0, 0, 0);
    }
}

static bool has(const struct family *family, uint64_t key, int64_t now)
{
    const struct mark *mark = map_get(&family->by_key, key);
    return mark && now <= mark->expires;
}

static bool line_has(const struct family *family, const struct event *event)
{
    bool is_fork = true;
    for (const struct process *process = event->process; process; process = process->parent) {
        is_fork = is_fork && str_equal(process->program->path, event->process->program->path);
        if ((is_fork && has(family, key_of_process(process, ON_PROCESS), event->steady)) ||
            has(family, key_of_process(process, ON_DESCENDANTS), event->steady))
            return true;
    }
    return false;
}

bool marks_test(const struct marks *marks, const struct event *event, uint64_t name, enum mark_target target)
{
    const struct family *family = map_get(&marks->by_name, name);
    if (!family || !family->by_key.count)
        return false;
    return target == ON_PROCESS ? line_has(family, event) : has(family, key_of(event, target), event->steady);
}

/* A key of 0 stands for all, and an expiry of 0 takes the mark off. */
static void add_line(const struct family *family, uint64_t key, int64_t expires)
{
    bool is_a_time = expires && expires != INT64_MAX;
    JOURNAL_ADD(&family->owner->journal, "mark %" PRId64 " %" PRId64 " %" PRId64, (int64_t)family->name,
                (int64_t)key, expires - (is_a_time ? family->owner->skew : 0));
}

static bool discard(void *value, void *context)
{
    struct mark *mark = value;
    const struct family *family = context;
    if (mark->expires >= family->now && mark->set >= family->cutoff)
        return false;
    family->owner->marks.evicted += mark->expires >= family->now && mark->set > family->now - RECENT;
    if (mark->expires >= family->now)
        add_line(family, mark->key, 0);
    free(mark);
    return true;
}

/* Drops the oldest, and enough of them that this is seldom needed. */
static void make_room(struct family *family, int64_t now)
{
    family->now = now;
    for (int64_t age = now; family->by_key.count > MARK_LIMIT * 3 / 4; age = MIN(age / 2, 24 * HOUR)) {
        family->cutoff = age ? now - age : INT64_MAX;
        map_prune(&family->by_key, discard, family);
    }
}

static void put(struct sandbox *sandbox, uint64_t name, struct mark mark)
{
    struct marks *marks = &sandbox->marks;
    struct family *family = map_get_or_add(&marks->by_name, name, sizeof *family, SIZE_MAX);
    if (family) {
        family->owner = sandbox;
        family->name = name;
    }
    if (family && family->by_key.count >= MARK_LIMIT)
        make_room(family, mark.set);
    struct mark *placed = family ? map_get_or_add(&family->by_key, mark.key, sizeof *placed, SIZE_MAX) : NULL;
    marks->evicted += !placed;
    if (!placed)
        return;
    /* A rule may renew its mark at every event. */
    mark.journalled = imaxabs(mark.expires - placed->journalled) > SECOND ? mark.expires : placed->journalled;
    if (mark.journalled != placed->journalled)
        add_line(family, mark.key, mark.expires);
    *placed = mark;
}

static bool take_off(struct family *family, uint64_t key)
{
    uint32_t before = family->by_key.count;
    if (key)
        free(map_remove(&family->by_key, key));
    else
        map_free_values(&family->by_key);
    if (family->by_key.count < before)
        add_line(family, key, 0);
    return family->by_key.count < before;
}

static bool apply_to(const struct event *event, const struct mark_change *change, uint64_t key)
{
    struct family *family = map_get(&event->sandbox->marks.by_name, change->name);
    if (!key)
        return false;
    if (change->removes)
        return family && take_off(family, change->target == ON_EVERYTHING ? 0 : key);
    bool is_new = !family || !has(family, key, event->steady);
    int64_t expires = change->lifetime ? event->steady + change->lifetime : INT64_MAX;
    put(event->sandbox, change->name, (struct mark){.key = key, .set = event->steady, .expires = expires});
    return is_new;
}

bool marks_apply(const struct event *event, const struct mark_change *change)
{
    struct renaming renaming;
    struct str rest = STR_NONE;
    bool has_changed = false;
    if (change->target != ON_NEW_NAMES)
        return apply_to(event, change, key_of(event, change->target));
    for (int n = 0; event->process && n < RENAMINGS_LIMIT &&
                    renaming_next(event->sandbox->reserved, event->process, &rest, 0, &renaming);
         n++) {
        has_changed |= apply_to(event, change, key_of_path(renaming.target));
        has_changed |= apply_to(event, change, key_of_path(renaming.inside_target));
    }
    return has_changed;
}

void marks_restore(struct sandbox *sandbox, uint64_t name, uint64_t key, int64_t expires)
{
    struct family *family = map_get(&sandbox->marks.by_name, name);
    if (expires > 0)
        put(sandbox, name, (struct mark){.key = key, .expires = expires});
    else if (family)
        take_off(family, key);
}

void marks_restore_line(struct sandbox *sandbox, struct str line)
{
    int64_t numbers[3];
    if (journal_take_numbers(&line, numbers, COUNT(numbers)))
        marks_restore(sandbox, (uint64_t)numbers[0], (uint64_t)numbers[1], numbers[2]);
}

void marks_add_lines(struct sandbox *sandbox)
{
    const struct family *family;
    const struct mark *mark;
    MAP_FOREACH (family, &sandbox->marks.by_name)
        for (uint32_t at = 0; (mark = map_next(&family->by_key, &at));)
            if (mark->expires >= sandbox->now + sandbox->skew)
                add_line(family, mark->key, mark->expires);
}

static bool discard_family(void *value, void *context)
{
    struct family *family = value;
    map_free_values(&family->by_key);
    free(family);
    return true;
}

void marks_done(struct marks *marks)
{
    map_prune(&marks->by_name, discard_family, NULL);
    map_done(&marks->by_name);
}
