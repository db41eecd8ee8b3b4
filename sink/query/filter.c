#include "query/filter.h"

#include <ctype.h>

#include "base/moment.h"
#include "decode/session.h"
#include "language/reach.h"
#include "store/calls.h"
#include "store/lookup.h"
#include "store/row.h"

#define AMBIGUOUS_SHOWN 4

static int check_unambiguous(const char *name, const json_t *rows, struct error *error)
{
    CLEANUP(buf_done) struct buf shown = {0};
    JSON_AUTO json_t *ids = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        struct str id = json_str_at(json_array_get(rows, i), "id");
        if (!id.ptr || json_object_get(ids, id.ptr))
            continue;
        json_object_set_new(ids, id.ptr, json_true());
        if (json_object_size(ids) <= AMBIGUOUS_SHOWN) {
            buf_separate(&shown, ", ");
            text_add_printable(&shown, str_head(id, 80));
        }
    }
    if (json_object_size(ids) <= 1)
        return 0;
    return error_set(error, "'%s' is ambiguous: it starts %zu ids, such as %s", name, json_object_size(ids),
                     buf_text(&shown));
}

/* Of rows that come oldest first. */
static int add_keys(const json_t *rows, struct map *keys, int64_t *ret_newest, struct error *error)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        *ret_newest = json_int_at(json_array_get(rows, i), "key");
        if (map_put_number(keys, (uint64_t)*ret_newest, (uintptr_t)*ret_newest) < 0)
            return error_errno(error, ENOMEM, "sandboxes");
    }
    return 0;
}

/* The first way of reading the name that fits anything is taken. An id can be reused, so it may fit several.
 */
static int find_sandboxes(sqlite3 *db, const char *name, struct map *keys, int64_t *ret_newest,
                          struct error *error)
{
    for (enum naming naming = 0; naming < NAMING_COUNT; naming++) {
        JSON_AUTO json_t *rows = NULL;
        TRY(lookup_sandboxes_named(db, naming, name, &rows, error));
        if (naming == NAMED_BY_PREFIX)
            TRY(check_unambiguous(name, rows, error));
        TRY(add_keys(rows, keys, ret_newest, error));
        if (keys->count)
            return 0;
    }
    error_format(error, "no stored sandbox, container or pod is called '%s'", name);
    return -ENOENT;
}

int sandbox_resolve(sqlite3 *db, const char *name, int64_t *ret_key, size_t *ret_count, struct error *error)
{
    CLEANUP(map_done) struct map keys = {0};
    TRY(find_sandboxes(db, name, &keys, ret_key, error));
    *ret_count = keys.count;
    return 0;
}

int sandbox_resolve_for_certain(sqlite3 *db, const char *name, int64_t *ret_key, struct error *error)
{
    CLEANUP(map_done) struct map keys = {0};
    const bool is_loose[NAMING_COUNT] = {
        [NAMED_BY_POD] = !strchr(name, '/'), [NAMED_BY_PREFIX] = strlen(name) < SHORTEST_ID_PREFIX};
    for (enum naming naming = 0; naming < NAMING_COUNT && !keys.count; naming++) {
        JSON_AUTO json_t *rows = NULL;
        if (is_loose[naming])
            continue;
        TRY(lookup_sandboxes_named(db, naming, name, &rows, error));
        if (naming == NAMED_BY_PREFIX)
            TRY(check_unambiguous(name, rows, error));
        TRY(add_keys(rows, &keys, ret_key, error));
    }
    return keys.count ? 0 : -ENOENT;
}

static int find_call(sqlite3 *db, const char *id, struct map *keys, int64_t *ret_newest, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    TRY(calls_sandboxes(db, id, &rows, error));
    TRY(add_keys(rows, keys, ret_newest, error));
    if (keys->count)
        return 0;
    error_format(error, "no stored call has the id '%s'", id);
    return -ENOENT;
}

int call_resolve(sqlite3 *db, const char *id, int64_t *ret_key, size_t *ret_count, struct error *error)
{
    CLEANUP(map_done) struct map keys = {0};
    TRY(find_call(db, id, &keys, ret_key, error));
    *ret_count = keys.count;
    return 0;
}

static int read_time(const char *option, const char *text, int64_t *ret, struct error *error)
{
    int r =
        text ? (strcmp(option, "until") ? time_parse : time_parse_end)(str_of(text), clock_wall(), ret) : 0;
    if (r == -EOPNOTSUPP)
        return error_set(error, "%s: the API takes a zone as an offset, such as +09:00", option);
    if (r < 0)
        return error_set(
            error, "%s: '%s' is not a time; try 10m, yesterday, 09:30, 2026-01-31 or 2026-01-31T09:30:00Z",
            option, text);
    *ret = text ? MAX(*ret, 1) : 0;
    return 0;
}

static void add_types(struct buf *out, const struct type_set *types, enum coverage coverage,
                      const char *remark)
{
    size_t count = 0;
    for (unsigned type = 0; type < event_type_count(); type++) {
        bool fits =
            row_coverage(type) == coverage && (coverage != COVERAGE_WHOLE || !session_always_feeds(type));
        if (!fits || !type_set_has(types, type) || !session_can_feed(type, ARCH_HOST))
            continue;
        buf_separate(out, count++ ? ", " : "; ");
        buf_puts(out, event_type_name(type));
    }
    buf_puts(out, count ? remark : "");
}

void history_add_caveat(struct buf *out, const char *unstored_fields, const struct type_set *named_types)
{
    if (unstored_fields && unstored_fields[0])
        buf_printf(out, "%s: not stored", unstored_fields);
    add_types(out, named_types, COVERAGE_NONE, ": not stored");
    add_types(out, named_types, COVERAGE_PARTIAL, ": stored only in part");
    add_types(out, named_types, COVERAGE_WHOLE, ": traced only while a loaded rule asks");
}

static bool looks_like_list_name(struct str word)
{
    for (size_t i = 0; i < word.len; i++)
        if (!isalnum((unsigned char)word.ptr[i]) && word.ptr[i] != '_')
            return false;
    return str_contains(word, STR("_")) && islower((unsigned char)word.ptr[0]);
}

/* It would be taken for a plain value, and find nothing. */
static int refuse_unknown_lists(const struct ruleset *rules, const struct node *node, struct str typed,
                                struct error *error)
{
    for (size_t i = 0; node->kind < NODE_MACRO && i < node->count; i++)
        TRY(refuse_unknown_lists(rules, node->children[i], typed, error));
    if (node->kind != NODE_COMPARE || node->right || node->types ||
        !str_ends(str_trim(node->source), STR(")")))
        return 0;
    for (size_t i = 0; i < node->count; i++) {
        struct suggestion suggestion = {.word = node->constants[i].source};
        if (!looks_like_list_name(suggestion.word) || !str_contains(typed, suggestion.word))
            continue;
        definitions_suggest(rules->definitions, ITEM_LIST, &suggestion);
        return origin_error(
            node->origin, suggestion.word, error, "there is no list '%.*s'%s", STR_ARG(suggestion.word),
            suggestion.best ? suggestion_hint(&suggestion) : "; if it is a value, put it in quotes");
    }
    return 0;
}

static void note_caveat(struct filter *filter, const struct language *language)
{
    CLEANUP(survey_done) struct survey survey = {0};
    CLEANUP(buf_done) struct buf reasons = {0};
    condition_survey(language, filter->where, &filter->prefilter.tests.types, &survey);
    history_add_caveat(&reasons, buf_text(&survey.unstored), &survey.named_types);
    if (survey.unfed.len) {
        buf_separate(&reasons, "; ");
        buf_printf(&reasons, "%s: gVisor cannot feed it", buf_text(&survey.unfed));
    }
    if (reasons.len)
        buf_printf(&filter->caveat, "the condition " BEYOND_HISTORY " (%s)", buf_text(&reasons));
}

int filter_narrow_to_call(struct filter *filter, struct error *error)
{
    struct call_span span = {0};
    if (filter->picks.call && filter->range.sandbox)
        TRY(calls_span(filter->db, filter->range.sandbox, filter->picks.call, &span, error));
    filter->range.first_row = span.first_row;
    filter->range.last_row = span.last_row;
    return 0;
}

int filter_init_for_sandbox(struct filter *filter, sqlite3 *db, int64_t key, const char *call,
                            struct error *error)
{
    *filter = (struct filter){.db = db, .range.sandbox = key, .picks.call = call};
    prefilter_init(&filter->prefilter, NULL, NULL, call);
    filter->range.prefilter = call ? &filter->prefilter.tests : NULL;
    return filter_narrow_to_call(filter, error);
}

int filter_init(struct filter *filter, sqlite3 *db, const struct filter_text *text, struct ruleset *rules,
                struct error *error)
{
    int64_t newest = 0;
    *filter = (struct filter){.db = db, .picks = text->picks};
    TRY(read_time("since", text->since, &filter->range.since, error));
    TRY(read_time("until", text->until, &filter->range.until, error));
    if (filter->range.until && filter->range.since > filter->range.until)
        return error_set(error, "since is later than until");
    if (text->where) {
        TRY(ruleset_condition(rules, "where", str_of(text->where), NULL, &filter->where, error));
        TRY(refuse_unknown_lists(rules, filter->where, str_of(text->where), error));
    }
    filter->reserved = text->where ? &rules->reserved : NULL;
    prefilter_init(&filter->prefilter, text->where ? &rules->language : NULL, filter->where,
                   text->picks.call);
    filter->range.prefilter = text->where || text->picks.call ? &filter->prefilter.tests : NULL;
    if (text->where)
        note_caveat(filter, &rules->language);
    if (text->sandbox)
        TRY(find_sandboxes(db, text->sandbox, &filter->sandboxes, &newest, error));
    else if (text->picks.call)
        TRY(find_call(db, text->picks.call, &filter->sandboxes, &newest, error));
    else
        return 0;
    filter->range.among = &filter->sandboxes;
    filter->range.sandbox = filter->sandboxes.count == 1 ? newest : 0;
    return 0;
}

bool filter_admits_event(struct filter *filter, const struct event *event)
{
    if (filter->picks.call && !(event_call(event) && strcmp(event_call(event)->id, filter->picks.call) == 0))
        return false;
    arena_reset(&filter->scratch);
    event->sandbox->reserved = filter->reserved;
    return !filter->where ||
           condition_holds(filter->where, &(struct evaluation){.event = event, .scratch = &filter->scratch});
}

void filter_done(struct filter *filter)
{
    map_done(&filter->sandboxes);
    arena_done(&filter->scratch);
    prefilter_done(&filter->prefilter);
    buf_done(&filter->caveat);
}
