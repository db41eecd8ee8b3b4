/* Checking events against a profile. */
#include <stdio.h>

#include "base/glob.h"
#include "base/path.h"
#include "profile/profile.h"

#define EXAMPLES_SHOWN 3

static const int64_t scores[PROFILE_KIND_COUNT] = {
    [ANOMALY_PROGRAM] = 80,   [ANOMALY_DESTINATION] = 70, [ANOMALY_LISTEN] = 70, [ANOMALY_WRITE] = 60,
    [ANOMALY_PROCESSES] = 60, [ANOMALY_PARENT] = 50,      [ANOMALY_RATE] = 40,   [ANOMALY_READ] = 30,
};

static struct str describe_socket(const struct event *event, const struct endpoint *end,
                                  struct observation *observation)
{
    const struct file *file = event->file;
    observation->end = end;
    observation->names = event->names;
    if (event->names.ptr)
        snprintf(observation->room, sizeof observation->room, "%.*s:%u", STR_ARG(event_host(event)),
                 end->port);
    else if (file->kind == FILE_UNIX)
        snprintf(observation->room, sizeof observation->room, "unix:%.*s", STR_ARG(file->name));
    else if (file_is_ip(file))
        snprintf(observation->room, sizeof observation->room, "%s:%u",
                 end->ip.version ? ip_format(&end->ip).text : "0.0.0.0", end->port);
    else
        return STR_NONE;
    return str_of(observation->room);
}

bool observe(const struct event *event, struct observation *ret)
{
    ret->subject = ret->parent = ret->names = STR_NONE;
    if (!event->process || event->traits & EVENT_OUTCOME || (event->result < 0 && event->type != EVT_CONNECT))
        return false;
    if (event_type_is_exec(event->type)) {
        const struct process *parent = event->process->parent;
        ret->kind = ANOMALY_PROGRAM;
        ret->subject = event->process->program->path;
        ret->parent = parent && parent->program->path.ptr ? parent->program->path : STR(NO_PARENT);
    } else if (event->file && (event->type == EVT_CONNECT || event->type == EVT_LISTEN)) {
        ret->kind = event->type == EVT_CONNECT ? ANOMALY_DESTINATION : ANOMALY_LISTEN;
        ret->subject = describe_socket(
            event, event->type == EVT_CONNECT ? &event->file->remote : &event->file->local, ret);
    } else if (event_opens_for_writing(event) || event->traits & EVENT_READS_FILE) {
        ret->kind = event_opens_for_writing(event) ? ANOMALY_WRITE : ANOMALY_READ;
        ret->subject = event_path(event);
    }
    return ret->subject.len > 0;
}

/* '*' stays within one part of a path, and a last part of "**" takes all below. */
static bool pattern_matches(struct str pattern, struct str subject)
{
    if (!str_starts(subject, str_head(pattern, glob_plain_head(pattern))))
        return false;
    for (struct str wanted, part; str_split(&pattern, '/', &wanted);) {
        if (!pattern.len && str_equal(wanted, STR("**")))
            return subject.len > 0;
        if (!str_split(&subject, '/', &part) || !glob_match(wanted, part, false))
            return false;
    }
    return !subject.len;
}

int64_t pace_count(struct pace *pace, const struct event *event)
{
    bool counts = event_type_is_open(event->type) || event_type_is_exec(event->type) ||
                  event->type == EVT_CLONE ||
                  (event->type == EVT_CONNECT && !(event->traits & EVENT_OUTCOME));
    if (event->steady / SECOND != pace->second)
        *pace = (struct pace){.second = event->steady / SECOND};
    return pace->count += counts;
}

/* A list's items, or a map's keys. */
static const struct yaml *pattern_at(const struct yaml *patterns, size_t i)
{
    if (patterns->kind != YAML_MAP)
        return yaml_item(patterns, i);
    return i < patterns->count ? yaml_key(patterns, i) : NULL;
}

static bool allows(const struct yaml *patterns, struct str subject)
{
    const struct yaml *pattern;
    for (size_t i = 0; (pattern = pattern_at(patterns, i)); i++)
        if (pattern_matches(pattern->text, subject))
            return true;
    return false;
}

static size_t shared_start(struct str a, struct str b)
{
    size_t len = 0;
    while (len < a.len && len < b.len && a.ptr[len] == b.ptr[len])
        len++;
    return len;
}

/* The patterns that come nearest to the subject. */
static void add_expectation(struct buf *out, const struct yaml *patterns, struct str subject)
{
    const struct yaml *pattern;
    size_t nearest = 0, shown = 0, count = 0;
    for (; (pattern = pattern_at(patterns, count)); count++)
        nearest = MAX(nearest, shared_start(pattern->text, path_directory(subject)));
    for (size_t i = 0; i < count && shown < EXAMPLES_SHOWN; i++)
        if (shared_start(pattern_at(patterns, i)->text, path_directory(subject)) == nearest)
            buf_printf(out, "%s%s", shown++ ? ", " : "", pattern_at(patterns, i)->text.ptr);
    if (count > shown)
        buf_printf(out, " or %zu more", count - shown);
    buf_puts(out, count ? "" : "none");
}

struct departure {
    enum anomaly_kind kind;
    uint64_t key;
    bool is_repeat;
};

static bool is_news(struct conformance *conformance, const struct event *event, enum anomaly_kind kind,
                    uint64_t key)
{
    uint16_t *reported = &conformance->reported_of_kind[kind];
    if (*reported > ANOMALY_LIMIT || map_get(&conformance->reported, key))
        return false;
    if (++*reported <= ANOMALY_LIMIT && map_put_number(&conformance->reported, key, 1) == 0)
        return true;
    sandbox_gap(event->sandbox, NULL, GAP_EVICTED, 0, 0);
    return false;
}

static struct departure departure_of(struct conformance *conformance, const struct event *event,
                                     enum anomaly_kind kind, struct str thing)
{
    uint64_t key = hash_join(kind, hash_text(thing));
    return (struct departure){.kind = kind, .key = key, .is_repeat = !is_news(conformance, event, kind, key)};
}

static void report(const struct event *event, const struct profile *profile, struct departure departure,
                   struct str value, struct buf *expected)
{
    buf_printf(expected, " (profile %s)", profile->name);
    sandbox_emit(event->sandbox, &(struct event){.type = EVT_ANOMALY,
                                                 .process = event->process,
                                                 .tid = event->tid,
                                                 .args = {departure.kind, scores[departure.kind],
                                                          departure.is_repeat, (int64_t)departure.key},
                                                 .path = value,
                                                 .typed = buf_str(expected)});
}

static void check_ceiling(struct conformance *conformance, const struct event *event,
                          const struct profile *profile, enum anomaly_kind kind, int64_t amount)
{
    int64_t ceiling = kind == ANOMALY_RATE ? profile->max_rate : profile->max_processes;
    if (!ceiling || amount <= ceiling)
        return;
    struct departure departure = departure_of(conformance, event, kind, STR(""));
    if (departure.is_repeat && !conformance->repeats)
        return;
    CLEANUP(buf_done) struct buf value = {0}, expected = {0};
    buf_printf(&value, "%" PRId64 " %s", amount,
               kind == ANOMALY_RATE ? "events in a second" : "live processes");
    buf_printf(&expected, "at most %" PRId64, ceiling);
    report(event, profile, departure, buf_str(&value), &expected);
}

/* Returns the parents of a known program if none of them fits, or NULL. */
static const struct yaml *unexpected_parent(const struct yaml *programs, const struct observation *seen)
{
    const struct yaml *refusing = NULL;
    for (size_t i = 0; i < programs->count; i++)
        if (pattern_matches(yaml_key(programs, i)->text, seen->subject)) {
            refusing = yaml_value(programs, i);
            if (!yaml_item(refusing, 0) || allows(refusing, seen->parent))
                return NULL;
        }
    return refusing;
}

/* A destination that has a name may be listed by its address, or by any other of its names. */
static bool allows_by_another_name(const struct yaml *patterns, const struct observation *seen)
{
    CLEANUP(buf_done) struct buf subject = {0};
    struct formatted address = ip_format(&seen->end->ip);
    struct str rest = seen->names, name = str_of(address.text);
    do {
        buf_clear(&subject);
        buf_printf(&subject, "%.*s:%u", STR_ARG(name), seen->end->port);
        if (allows(patterns, buf_str(&subject)))
            return true;
    } while (str_split(&rest, ' ', &name));
    return false;
}

bool profile_expects(const struct profile *profile, const struct observation *seen)
{
    const struct yaml *patterns = profile->lists[seen->kind];
    if (patterns && seen->names.ptr)
        return allows_by_another_name(patterns, seen);
    return !patterns || (allows(patterns, seen->subject) &&
                         (seen->kind != ANOMALY_PROGRAM || !unexpected_parent(patterns, seen)));
}

static void check_observation(struct conformance *conformance, const struct event *event,
                              const struct profile *profile, const struct observation *seen)
{
    CLEANUP(buf_done) struct buf value = {0}, expected = {0};
    const struct yaml *patterns = profile->lists[seen->kind];
    enum anomaly_kind kind = seen->kind;
    if (profile_expects(profile, seen))
        return;
    if (allows(patterns, seen->subject)) {
        patterns = unexpected_parent(patterns, seen);
        kind = ANOMALY_PARENT;
    }
    buf_add(&value, seen->subject);
    if (kind == ANOMALY_PARENT)
        buf_printf(&value, " started by %.*s", STR_ARG(seen->parent));
    /* A new folder is one new thing, however many files it has; but at the top, each file is. */
    struct str folder = path_directory(seen->subject);
    bool by_folder = (kind == ANOMALY_READ || kind == ANOMALY_WRITE) && path_directory(folder).len > 1;
    struct departure departure = departure_of(conformance, event, kind, by_folder ? folder : buf_str(&value));
    if (departure.is_repeat && !conformance->repeats)
        return;
    add_expectation(&expected, patterns, kind == ANOMALY_PARENT ? seen->parent : seen->subject);
    report(event, profile, departure, buf_str(&value), &expected);
}

void profiles_check(const struct profiles *profiles, struct conformance *conformance,
                    const struct event *event, bool repeats)
{
    struct observation seen;
    conformance->repeats = repeats;
    int64_t before = conformance->pace.count, rate = pace_count(&conformance->pace, event);
    bool observed = observe(event, &seen);
    if (!event->process || (!observed && rate == before))
        return;
    const struct profile *profile = profiles_select(profiles, event->sandbox, event->process->container);
    if (!profile)
        return;
    if (observed)
        check_observation(conformance, event, profile, &seen);
    if (event->type == EVT_CLONE)
        check_ceiling(conformance, event, profile, ANOMALY_PROCESSES, event->args[1]);
    check_ceiling(conformance, event, profile, ANOMALY_RATE, rate);
}

void conformance_done(struct conformance *conformance)
{
    map_done(&conformance->reported);
}
