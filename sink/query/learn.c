#include "query/learn.h"

#include "profile/draft.h"
#include "query/lists.h"

#define MEMORY_LIMIT (512 * MIB)
#define ANNOTATION "annotation:"
#define LABEL "label:"

struct lesson {
    struct filter *filter;
    const struct learning *learning;
    struct arena arena;
    struct map by_key;
    struct buf drafts; /* pointers, in the order in which they were met */
    struct pace pace;
    struct comments comments;
    int64_t started; /* of the sandbox in hand */
    size_t learned, with_alerts, with_gaps;
    struct error *error;
};

static struct draft *draft_at(const struct lesson *lesson, size_t i)
{
    return i < BUF_COUNT(&lesson->drafts, struct draft *) ? BUF_ITEMS(&lesson->drafts, struct draft *)[i]
                                                          : NULL;
}

static void lesson_done(struct lesson *lesson)
{
    struct draft *draft;
    for (size_t i = 0; (draft = draft_at(lesson, i)); i++)
        for (enum anomaly_kind kind = 0; kind <= LAST_LISTED_KIND; kind++)
            sightings_done(&draft->seen[kind]);
    comments_done(&lesson->comments);
    buf_done(&lesson->drafts);
    map_done(&lesson->by_key);
    arena_done(&lesson->arena);
}

static struct draft *find_draft(struct lesson *lesson, const struct profile *existing, struct str value)
{
    uint64_t key = existing ? (uintptr_t)existing : hash_text(value);
    struct draft *draft = map_get(&lesson->by_key, key);
    if (draft || lesson->by_key.count >= PROFILE_LIMIT)
        return draft;
    draft = ARENA_NEW(&lesson->arena, struct draft, 1);
    if (!draft || map_put(&lesson->by_key, key, draft) < 0)
        return NULL;
    *draft = (struct draft){.selector_key = lesson->learning->by,
                            .selector_value = value.len ? arena_copy(&lesson->arena, value).ptr : NULL,
                            .existing = existing,
                            .comments = &lesson->comments};
    for (enum anomaly_kind kind = 0; kind <= LAST_LISTED_KIND; kind++)
        draft->seen[kind].arena = &lesson->arena;
    BUF_PUSH(&lesson->drafts, draft);
    return lesson->drafts.failed ? NULL : draft;
}

static struct str group_of(const char *by, const struct event *event)
{
    const struct container *container = event->process->container;
    const struct workload *workload = sandbox_workload(event->sandbox, container);
    if (str_starts(str_of(by), STR(ANNOTATION)))
        return labels_find(workload->annotations, str_of(by + strlen(ANNOTATION)));
    if (str_starts(str_of(by), STR(LABEL)))
        return str_or(labels_find(workload->labels, str_of(by + strlen(LABEL))),
                      labels_find(sandbox_root_workload(event->sandbox)->labels, str_of(by + strlen(LABEL))));
    if (strcmp(by, "namespace") == 0)
        return SANDBOX_FACT(event->sandbox, container, namespace);
    return strcmp(by, "image") == 0 ? workload->repository : STR_NONE;
}

static int learn_event(void *context, struct event *event, int64_t sandbox)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct lesson *lesson = context;
    struct observation seen;
    int64_t rate = pace_count(&lesson->pace, event);
    if (!event->process || !filter_admits_event(lesson->filter, event))
        return 0;
    const struct profile *existing =
        profiles_select(lesson->learning->existing, event->sandbox, event->process->container);
    struct draft *draft = find_draft(lesson, existing, group_of(lesson->learning->by, event));
    if (!draft)
        return error_set(lesson->error, "more than %d workloads; try another --by", PROFILE_LIMIT);
    draft->runs += draft->last_sandbox != sandbox;
    draft->recounted_runs +=
        draft->last_sandbox != sandbox && existing && lesson->started <= existing->learned_until;
    draft->last_sandbox = sandbox;
    draft->last_start = MAX(draft->last_start, lesson->started);
    draft->fastest_rate = MAX(draft->fastest_rate, rate);
    draft->most_processes = MAX(draft->most_processes, event->type == EVT_CLONE ? event->args[1] : 1);
    if (!observe(event, &seen) || (existing && profile_expects(existing, &seen)))
        return 0;
    buf_add(&text, seen.subject);
    if (seen.kind == ANOMALY_PROGRAM)
        buf_printf(&text, "%c%.*s", '\0', STR_ARG(seen.parent));
    if (!sightings_add(&draft->seen[seen.kind], buf_str(&text),
                       (struct span){.first = draft->runs, .last = draft->runs}))
        return error_set(lesson->error,
                         "there is too much to learn at once; narrow it with --since or --limit");
    return 0;
}

static int learn_sandbox(void *context, json_t *sandbox)
{
    struct lesson *lesson = context;
    bool alerted = json_int_at(sandbox, "alerts"), has_gaps = json_int_at(sandbox, "gaps");
    struct history_filter range = lesson->filter->range;
    if ((alerted || has_gaps) && !lesson->learning->include_suspect) {
        lesson->with_alerts += alerted;
        lesson->with_gaps += !alerted;
        return 0;
    }
    range.sandbox = json_int_at(sandbox, "sandbox");
    range.prefilter = NULL; /* every event counts towards the pace */
    lesson->learned++;
    lesson->started = json_int_at(sandbox, "started_ns");
    lesson->pace = (struct pace){0};
    return history_walk(lesson->filter->db, &range,
                        &(struct history_visitor){.event = learn_event, .context = lesson}, lesson->error);
}

/* Yields a bit for each kind of anomaly. */
static int read_only_keys(const struct strings *only, unsigned *ret, struct error *error)
{
    for (size_t i = 0; i < only->count; i++)
        for (struct str rest = str_of(only->items[i]), key; str_split(&rest, ',', &key);) {
            int kind = str_index(str_trim(key), profile_keys, PROFILE_KIND_COUNT);
            if (kind < 0)
                return error_set(error,
                                 "--only: '%.*s' is none of programs, reads, writes, destinations, listens, "
                                 "max_processes and max_events_per_second",
                                 STR_ARG(key));
            *ret |= 1u << kind;
        }
    return 0;
}

int learn(struct filter *filter, const struct learning *learning, struct buf *out, struct error *error)
{
    static const char *const groupings[] = {"image", "namespace", "none"};
    CLEANUP(lesson_done)
    struct lesson lesson = {
        .filter = filter, .learning = learning, .arena = {.limit = MEMORY_LIMIT}, .error = error};
    struct draft *draft;
    unsigned only = 0;
    TRY(read_only_keys(learning->only, &only, error));
    struct str by = str_of(learning->by);
    int known = str_index(by, groupings, COUNT(groupings));
    bool is_keyed =
        (str_starts(by, STR(ANNOTATION)) || str_starts(by, STR(LABEL))) && !str_ends(by, STR(":"));
    if ((known < 0 || !str_is(by, groupings[known])) && !is_keyed)
        return error_set(error, "--by must be image, namespace, label:KEY, annotation:KEY or none, not '%s'",
                         learning->by);
    for (size_t i = 0; i < learning->existing->count; i++)
        if (!find_draft(&lesson, &learning->existing->items[i], STR_NONE))
            return error_errno(error, ENOMEM, "profiles");
    TRY(list_rows(filter, LIST_SANDBOXES, &(int64_t){0},
                  &(struct row_sink){learn_sandbox, .context = &lesson}, error));
    if (lesson.with_alerts || lesson.with_gaps)
        log_info("left out %zu sandboxes: %zu with alerts, %zu with gaps; --include-suspect takes them",
                 lesson.with_alerts + lesson.with_gaps, lesson.with_alerts, lesson.with_gaps);
    if (!lesson.learned || !draft_at(&lesson, 0))
        return error_set(error, "there are no sandboxes to learn from");
    log_info("learned from %zu sandbox%s", lesson.learned, lesson.learned == 1 ? "" : "es");
    if (learning->existing->count)
        comments_read(&lesson.comments, learning->existing->items[0].definition->file->source);
    else
        buf_puts(out,
                 "# A sandwatch profile. In a pattern, * stays within one part of a path, and a last /** "
                 "takes all below.");
    for (size_t i = 0; (draft = draft_at(&lesson, i)); i++)
        draft_write(draft, only, &lesson.arena, out);
    comments_write_through(&lesson.comments, UINT32_MAX, "", out);
    buf_puts(out, str_ends(buf_str(out), STR("\n")) ? "" : "\n");
    return out->failed ? error_errno(error, ENOMEM, "profiles") : 0;
}
