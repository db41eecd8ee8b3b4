#include "query/filter.h"

#include "base/moment.h"
#include "store/calls.h"
#include "store/lookup.h"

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
        for (size_t i = 0; i < json_array_size(rows); i++) {
            *ret_newest = json_int_at(json_array_get(rows, i), "key");
            if (map_put_number(keys, (uint64_t)*ret_newest, 1) < 0)
                return error_errno(error, ENOMEM, "sandboxes");
        }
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

static int find_call(sqlite3 *db, const char *id, struct map *keys, int64_t *ret_newest, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    TRY(calls_sandboxes(db, id, &rows, error));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        *ret_newest = json_int_at(json_array_get(rows, i), "key");
        if (map_put_number(keys, (uint64_t)*ret_newest, 1) < 0)
            return error_errno(error, ENOMEM, "sandboxes");
    }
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
    if (text && time_parse(str_of(text), clock_wall(), ret) < 0)
        return error_set(
            error, "%s: '%s' is not a time; try 10m, yesterday, 09:30, 2026-01-31 or 2026-01-31T09:30:00Z",
            option, text);
    *ret = text ? MAX(*ret, 1) : 0;
    return 0;
}

int filter_init(struct filter *filter, sqlite3 *db, const struct filter_text *text, struct ruleset *rules,
                struct error *error)
{
    int64_t newest = 0;
    *filter = (struct filter){.db = db, .call = text->call};
    TRY(read_time("since", text->since, &filter->range.since, error));
    TRY(read_time("until", text->until, &filter->range.until, error));
    if (filter->range.until && filter->range.since > filter->range.until)
        return error_set(error, "since is later than until");
    if (text->where)
        TRY(ruleset_condition(rules, "where", str_of(text->where), NULL, &filter->where, error));
    if (text->sandbox)
        TRY(find_sandboxes(db, text->sandbox, &filter->sandboxes, &newest, error));
    else if (text->call)
        TRY(find_call(db, text->call, &filter->sandboxes, &newest, error));
    else
        return 0;
    filter->range.among = &filter->sandboxes;
    filter->range.sandbox = filter->sandboxes.count == 1 ? newest : 0;
    return 0;
}

bool filter_admits_sandbox(const struct filter *filter, int64_t key)
{
    return !filter->range.among || map_get(filter->range.among, (uint64_t)key);
}

bool filter_admits_call(const struct filter *filter, const json_t *row)
{
    return !filter->call || str_is(json_str_at(row, "call"), filter->call);
}

bool filter_admits_event(struct filter *filter, const struct event *event)
{
    if (filter->call && !(event_call(event) && strcmp(event_call(event)->id, filter->call) == 0))
        return false;
    arena_reset(&filter->scratch);
    return !filter->where ||
           condition_holds(filter->where, &(struct evaluation){.event = event, .scratch = &filter->scratch});
}

void filter_done(struct filter *filter)
{
    map_done(&filter->sandboxes);
    arena_done(&filter->scratch);
}
