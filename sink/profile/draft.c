#include "profile/draft.h"

#include "base/glob.h"
#include "base/path.h"
#include "profile/variety.h"

#define TRUSTED_RUNS 3
/* YAML needs a "?" before a key of over 1,024 characters, and a byte can take six. */
#define PLAIN_KEY_LIMIT 160
/* Any job may use a modest pool, though none of those that were seen did. */
#define VARIED_PROCESSES 12
/* gVisor hands out ports from here up. */
#define FIRST_EPHEMERAL_PORT 16000

/* Of one profile, as it is written. */
struct progress {
    struct arena *arena;
    unsigned only;
    uint32_t early_runs;
    size_t late, total; /* entries that the early runs did not need, and all */
    bool varies;
};

static void add_program(const struct generaliser *generaliser, struct str text, struct buf *out)
{
    struct str path = text;
    str_split(&text, '\0', &path);
    generaliser_add_file(generaliser, path, out);
    buf_add_char(out, '\0');
    generaliser_add_file(generaliser, text, out);
}

static struct str socket_path(struct str text)
{
    return str_starts(text, STR("unix:/")) ? str_skip(text, strlen("unix:")) : STR_NONE;
}

static void add_socket(const struct generaliser *generaliser, const struct sighting *seen, struct buf *out)
{
    struct endpoint end;
    bool fleeting = seen->runs.first == seen->runs.last;
    if (socket_path(seen->text).ptr) {
        buf_puts(out, "unix:");
        (fleeting && generaliser->runs > 1 && str_starts(seen->text, STR("unix:/tmp/"))
             ? generaliser_add_folder
             : generaliser_add_file)(generaliser, socket_path(seen->text), out);
    } else if (endpoint_parse(seen->text, &end) == 0 && end.port >= FIRST_EPHEMERAL_PORT && fleeting) {
        buf_printf(out, "%s:[1-6]????", ip_format(&end.ip).text);
    } else {
        glob_add_literal(out, seen->text);
    }
}

static void keep_pattern(struct sightings *patterns, struct str text, const struct yaml *node)
{
    struct sighting *kept = sightings_add(patterns, text, (struct span){0});
    if (kept)
        kept->line = node->line;
}

/* Starts the line of one of a profile's keys, with the comments that it had. */
static void write_key(const struct draft *draft, const char *key, struct buf *out)
{
    const struct yaml *map = draft->existing ? draft->existing->definition : NULL;
    for (size_t i = 0; map && i < map->count; i++)
        if (str_is(yaml_key(map, i)->text, key))
            comments_write(draft->comments, yaml_key(map, i)->line, "  ", out);
    buf_printf(out, "\n  %s:", key);
}

static void keep_existing(const struct profile *existing, enum anomaly_kind kind, struct sightings *patterns)
{
    CLEANUP(buf_done) struct buf pair = {0};
    const struct yaml *list = existing ? existing->lists[kind] : NULL, *item;
    for (size_t i = 0; kind == ANOMALY_PROGRAM && list && i < list->count; i++)
        for (size_t parent = 0; (item = yaml_item(yaml_value(list, i), parent)) || !parent; parent++) {
            buf_clear(&pair);
            buf_printf(&pair, "%s%c%s", yaml_key(list, i)->text.ptr, '\0', item ? item->text.ptr : "**");
            keep_pattern(patterns, buf_str(&pair), yaml_key(list, i));
        }
    YAML_FOREACH (item, kind == ANOMALY_PROGRAM ? NULL : list)
        keep_pattern(patterns, item->text, item);
}

static void make_patterns(const struct draft *draft, struct generaliser *generaliser, enum anomaly_kind kind,
                          struct sightings *patterns)
{
    CLEANUP(buf_done) struct buf pattern = {0};
    const struct sighting *seen;
    bool of_files = kind == ANOMALY_READ || kind == ANOMALY_WRITE;
    keep_existing(draft->existing, kind, patterns);
    generaliser_forget_folders(generaliser);
    if (of_files)
        MAP_FOREACH (seen, &draft->seen[kind].by_text)
            generaliser_study_folder(generaliser, seen->text, seen->runs);
    MAP_FOREACH (seen, &draft->seen[kind].by_text) {
        buf_clear(&pattern);
        if (of_files)
            generaliser_add_folder(generaliser, seen->text, &pattern);
        else if (kind == ANOMALY_PROGRAM)
            add_program(generaliser, seen->text, &pattern);
        else
            add_socket(generaliser, seen, &pattern);
        sightings_add(patterns, buf_str(&pattern), seen->runs);
    }
}

static int by_text(const void *a, const void *b)
{
    return str_compare((*(const struct sighting *const *)a)->text,
                       (*(const struct sighting *const *)b)->text);
}

static struct str program_in(const struct sighting *pair)
{
    return str_of(pair->text.ptr);
}

static void write_programs(const struct draft *draft, const struct sighting **sorted, size_t count,
                           struct buf *out)
{
    struct str previous = STR_NONE;
    for (size_t i = 0; i < count; i++) {
        struct str parent = sorted[i]->text, path = parent;
        str_split(&parent, '\0', &path);
        if (previous.ptr && str_equal(path, previous)) {
            buf_puts(out, ", ");
        } else {
            buf_puts(out, previous.ptr ? "]" : "");
            for (size_t same = i; same < count && str_equal(program_in(sorted[same]), path); same++)
                comments_write(draft->comments, sorted[same]->line, "    ", out);
            buf_puts(out, path.len > PLAIN_KEY_LIMIT ? "\n    ? " : "\n    ");
            text_add_yaml(out, path);
            buf_puts(out, path.len > PLAIN_KEY_LIMIT ? "\n    : [" : ": [");
        }
        text_add_yaml(out, parent);
        previous = path;
    }
    buf_puts(out, count ? "]" : " {}");
}

/* Returns how many of the patterns were first needed after run `early`. */
static size_t write_list(const struct draft *draft, const struct sightings *patterns, enum anomaly_kind kind,
                         uint32_t early, struct buf *out)
{
    CLEANUP(buf_done) struct buf sorted = {0};
    const struct sighting *pattern;
    size_t late = 0;
    MAP_FOREACH (pattern, &patterns->by_text) {
        BUF_PUSH(&sorted, pattern);
        late += pattern->runs.first > early;
    }
    size_t count = BUF_COUNT(&sorted, struct sighting *);
    out->failed |= sorted.failed;
    if (count)
        qsort(sorted.data, count, sizeof(struct sighting *), by_text);
    write_key(draft, profile_keys[kind], out);
    if (kind == ANOMALY_PROGRAM) {
        write_programs(draft, BUF_ITEMS(&sorted, const struct sighting *), count, out);
        return late;
    }
    for (size_t i = 0; i < count; i++) {
        comments_write(draft->comments, BUF_ITEMS(&sorted, const struct sighting *)[i]->line, "    ", out);
        buf_puts(out, "\n    - ");
        text_add_yaml(out, BUF_ITEMS(&sorted, const struct sighting *)[i]->text);
    }
    buf_puts(out, count ? "" : " []");
    return late;
}

static void write_mapping(const struct yaml *node, struct buf *out)
{
    if (node->kind != YAML_MAP) {
        text_add_yaml(out, node->text);
        return;
    }
    buf_puts(out, "{");
    for (size_t i = 0; i < node->count; i++) {
        buf_puts(out, i ? ", " : "");
        text_add_yaml(out, yaml_key(node, i)->text);
        buf_puts(out, ": ");
        write_mapping(yaml_value(node, i), out);
    }
    buf_puts(out, "}");
}

static int64_t all_runs_of(const struct draft *draft)
{
    return draft->runs - draft->recounted_runs + (draft->existing ? draft->existing->runs : 0);
}

/* `selector_key` is "image", "namespace", "annotation:KEY" or "label:KEY". */
static void write_new_match(const struct draft *draft, struct buf *out)
{
    CLEANUP(buf_done) struct buf literal = {0};
    struct str key = str_of(draft->selector_key), family;
    str_split(&key, ':', &family);
    buf_printf(out, "\n  match: {%.*s%s", STR_ARG(family), key.len ? "s: {" : "");
    if (key.len)
        text_add_yaml(out, key);
    buf_puts(out, ": ");
    glob_add_literal(&literal, str_of(draft->selector_value));
    text_add_yaml(out, buf_str(&literal));
    buf_puts(out, key.len ? "}}" : "}");
}

static const char *write_heading(const struct draft *draft, struct buf *out)
{
    const struct profile *existing = draft->existing;
    const char *name = draft->selector_value ? draft->selector_value : "default";
    name = existing ? existing->name : name;
    if (existing)
        comments_write_through(draft->comments, existing->definition->line, "", out);
    buf_puts(out, "\n- profile: ");
    text_add_yaml(out, str_of(name));
    if (existing && existing->selector.definition) {
        write_key(draft, "match", out);
        buf_puts(out, " ");
        write_mapping(existing->selector.definition, out);
    } else if (!existing && draft->selector_value) {
        write_new_match(draft, out);
    }
    write_key(draft, "runs", out);
    buf_printf(out, " %" PRId64, all_runs_of(draft));
    write_key(draft, "learned_until", out);
    buf_printf(out, " \"%s\"",
               time_rfc3339(MAX(draft->last_start, existing ? existing->learned_until : 0)).text);
    return name;
}

/* A ceiling that was taken out of an existing profile stays out; one that still fits stays as it is. */
static void write_ceiling(const struct draft *draft, enum anomaly_kind kind, struct buf *out)
{
    bool of_rate = kind == ANOMALY_RATE;
    int64_t seen = of_rate ? draft->fastest_rate : draft->most_processes;
    int64_t ceiling = of_rate ? (4 * seen + 1999) / 1000 * 1000 : 2 * seen + 8;
    if (draft->existing) {
        int64_t old = of_rate ? draft->existing->max_rate : draft->existing->max_processes;
        ceiling = !old || seen <= old ? old : ceiling;
    }
    if (!ceiling)
        return;
    write_key(draft, profile_keys[kind], out);
    buf_printf(out, " %" PRId64, ceiling);
}

/* Whether a file with these would be refused. */
static bool is_too_long(const struct sightings *patterns, enum anomaly_kind kind)
{
    CLEANUP(map_done) struct map programs = {0};
    const struct sighting *pattern;
    if (kind != ANOMALY_PROGRAM)
        return patterns->by_text.count > PROFILE_PATTERN_LIMIT;
    MAP_FOREACH (pattern, &patterns->by_text)
        (void)map_put_number(&programs, hash_text(program_in(pattern)), 1);
    return programs.count > YAML_KEY_LIMIT;
}

static void study(const struct draft *draft, struct generaliser *generaliser)
{
    const struct sighting *seen;
    for (enum anomaly_kind kind = 0; kind <= LAST_LISTED_KIND; kind++)
        MAP_FOREACH (seen, &draft->seen[kind].by_text)
            generaliser_study(generaliser,
                              kind >= ANOMALY_DESTINATION ? socket_path(seen->text) : str_of(seen->text.ptr),
                              seen->runs);
    generaliser_group(generaliser);
}

/* A list that an existing profile has is the operator's choice, and stays as strict as it is. */
static bool write_kind(const struct draft *draft, struct generaliser *generaliser, enum anomaly_kind kind,
                       struct progress *progress, struct buf *out)
{
    CLEANUP(sightings_done)
    struct sightings patterns = {.arena = progress->arena}, wide = {.arena = progress->arena};
    make_patterns(draft, generaliser, kind, &patterns);
    unsigned variety = variety_of(&patterns, draft->runs);
    bool varies = !draft->existing && variety_is_high(variety, draft->runs);
    bool can_widen = kind != ANOMALY_PROGRAM && kind != ANOMALY_READ;
    if (varies && !can_widen && !progress->only) {
        buf_printf(out, "\n  # %s is left out: %u%% of the runs had one of their own.", profile_keys[kind],
                   variety);
        return varies;
    }
    bool widens = can_widen && (varies || progress->varies);
    if (widens)
        variety_widen(&patterns, &wide);
    if (is_too_long(widens ? &wide : &patterns, kind)) {
        buf_printf(out, "\n  # %s is left out: there are more than a profile can hold.", profile_keys[kind]);
        log_warning("%s is left out of a profile: there are more than it can hold", profile_keys[kind]);
        return varies;
    }
    progress->late += write_list(draft, widens ? &wide : &patterns, kind, progress->early_runs, out);
    progress->total += (widens ? &wide : &patterns)->by_text.count;
    return varies;
}

static bool is_wanted(const struct draft *draft, unsigned only, enum anomaly_kind kind)
{
    if (draft->existing)
        return kind > LAST_LISTED_KIND || draft->existing->lists[kind];
    return !only || only & 1u << kind;
}

void draft_write(struct draft *draft, unsigned only, struct arena *arena, struct buf *out)
{
    CLEANUP(generaliser_done) struct generaliser generaliser;
    uint32_t late_runs = (draft->runs + 3) / 4;
    struct progress progress = {.arena = arena, .only = only, .early_runs = draft->runs - late_runs};
    const char *name = write_heading(draft, out);
    generaliser_init(&generaliser, arena, draft->runs);
    study(draft, &generaliser);
    for (enum anomaly_kind kind = 0; kind <= LAST_LISTED_KIND; kind++)
        if (kind != ANOMALY_PARENT && is_wanted(draft, only, kind))
            progress.varies |= write_kind(draft, &generaliser, kind, &progress, out);
    draft->most_processes = MAX(draft->most_processes, progress.varies ? VARIED_PROCESSES : 0);
    if (is_wanted(draft, only, ANOMALY_PROCESSES))
        write_ceiling(draft, ANOMALY_PROCESSES, out);
    if (is_wanted(draft, only, ANOMALY_RATE) && (only || !progress.varies))
        write_ceiling(draft, ANOMALY_RATE, out);
    size_t late = progress.late, total = progress.total;
    int64_t all_runs = all_runs_of(draft);
    if (draft->existing)
        comments_write_through(draft->comments, draft->existing->definition->last_line - 1, "  ", out);
    buf_puts(out, "\n");
    if (draft->runs && (late || all_runs < TRUSTED_RUNS))
        log_warning("profile %s has too few runs to trust: the last %u of %" PRId64
                    " still added %zu of its %zu entries",
                    name, late_runs, all_runs, late, total);
}
