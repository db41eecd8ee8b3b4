#include "query/story.h"

#include "base/path.h"
#include "query/command.h"
#include "query/lists.h"
#include "store/lookup.h"

#define ALERT_LIMIT 100
#define DECISIVE_LIMIT 5
#define CALL_LIMIT 200
#define LEAD_UP_LENGTH 10
#define LEAD_UP_SEARCH 5000

static const struct activity_page report_pages[ACTIVITY_KIND_COUNT] = {[ACTIVITY_FILES].limit = 10000,
                                                                       [ACTIVITY_LIBRARIES].limit = 5000,
                                                                       [ACTIVITY_CONNECTIONS].limit = 1000,
                                                                       [ACTIVITY_LOOKUPS].limit = 1000};

struct lead_up {
    json_t *events;
    int searched;
};

static int note_lead_up(void *context, struct event *event, int64_t sandbox)
{
    struct lead_up *lead_up = context;
    bool fails_to_find = event->result == -ENOENT && event->file;
    bool mere_data =
        event_type_is_io(event->type) && !(event->traits & EVENT_READS_FILE) && !file_is_ip(event->file);
    bool dull = fails_to_find || mere_data || event->type == EVT_SOCKET || event_is_routine(event);
    if (!lead_up->searched++ || !dull)
        json_array_insert_new(lead_up->events, 0, event_row(event, sandbox));
    return json_array_size(lead_up->events) > LEAD_UP_LENGTH || lead_up->searched >= LEAD_UP_SEARCH;
}

/* One that waited for its action was queued late, so they are sorted. */
static int take_alert(void *array, json_t *row)
{
    size_t at = json_array_size(array);
    for (size_t i = 0; i < at; i++)
        if (json_equal(json_at(json_array_get(array, i), "uuid"), json_at(row, "uuid")))
            return 0;
    while (at && json_int_at(json_array_get(array, at - 1), "time_ns") > json_int_at(row, "time_ns"))
        at--;
    return json_array_insert(array, at, row) < 0 ? -ENOMEM : 0;
}

static int take_early_alert(void *array, json_t *row)
{
    return json_array_size(array) < ALERT_LIMIT ? take_alert(array, row) : -ENOSPC;
}

/* The newest few of each kind that may have decided the sandbox's fate. */
static int add_decisive_alerts(struct filter *filter, const char *uuid, json_t *alerts, struct error *error)
{
    const struct picks whole = filter->picks, kinds[] = {{.outcome = "kill:done"},  {.outcome = "done"},
                                                         {.outcome = "failed"},     {.outcome = "audit"},
                                                         {.priority = "Emergency"}, {.priority = "Alert"},
                                                         {.priority = "Critical"},  {.priority = "Error"},
                                                         {.uuid = uuid ? uuid : ""}};
    int r = 0;
    filter->limit = DECISIVE_LIMIT;
    for (size_t i = 0; i < COUNT(kinds) && r == 0; i++) {
        filter->picks = kinds[i];
        filter->picks.call = whole.call;
        r = list_rows(filter, LIST_ALERTS, &(int64_t){0},
                      &(struct row_sink){.row = take_alert, .context = alerts}, error);
    }
    filter->picks = whole;
    filter->limit = 0;
    return r;
}

/* The first tell how it began. */
static int load_alerts(struct filter *filter, const char *uuid, json_t *story, struct error *error)
{
    json_t *alerts = json_array();
    json_put(story, "alerts", alerts);
    int r = list_rows(filter, LIST_ALERTS, &(int64_t){0},
                      &(struct row_sink){.row = take_early_alert, .context = alerts}, error);
    TRY(r == -ENOSPC ? add_decisive_alerts(filter, uuid, alerts, error) : r);
    for (size_t i = 0; i < json_array_size(alerts); i++) {
        json_t *alert = json_array_get(alerts, i);
        struct lead_up lead_up = {.events = json_array()};
        struct history_filter range = {
            .sandbox = filter->range.sandbox, .through = json_int_at(alert, "event"), .newest_first = true};
        json_put(alert, "lead_up", lead_up.events);
        if (range.through)
            TRY(history_walk(filter->db, &range, &(struct history_visitor){note_lead_up, .context = &lead_up},
                             error));
    }
    return 0;
}

static int load_rows(sqlite3 *db, int64_t key, json_t *story, const char *name, const char *sql,
                     struct error *error)
{
    json_t *rows = NULL;
    TRY(database_objects(db, sql, CELLS(cell_int(key)), &rows, error));
    json_put(story, name, rows);
    return 0;
}

/* The kills of this sandbox's container or pod, in all the sandboxes that it has had. */
static int load_repeats(sqlite3 *db, int64_t key, json_t *story, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    TRY(lookup_repeats(db, key, &rows, error));
    json_put(story, "offender", json_incref(json_array_get(rows, 0)));
    return 0;
}

static int load_calls(struct filter *filter, json_t *story, struct error *error)
{
    json_put(story, "calls", json_array());
    filter->limit = CALL_LIMIT;
    int r = list_rows(filter, LIST_CALLS, &(int64_t){0},
                      &(struct row_sink){.row = append_row, .context = json_at(story, "calls")}, error);
    filter->limit = 0;
    return r;
}

/* A list has only the start of a long one. */
static int load_input(sqlite3 *db, struct story_subject subject, json_t *story, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    TRY(lookup_call_input(db, subject.sandbox, subject.call, &rows, error));
    const json_t *input = json_array_get(json_at(json_array_get(rows, 0), "input"), 0);
    json_put(story, "input", command_of_input(input));
    json_put(story, "stdin",
             json_incref(json_at(json_array_get(input, json_array_size(input) - 1), "stdin")));
    return 0;
}

static int load_counts(struct filter *filter, json_t *story, struct error *error)
{
    for (enum list list = LIST_ALERTS; list <= LIST_CALLS; list++) {
        int64_t count;
        TRY(rows_count(filter->db,
                       &(struct row_query){
                           .list = list, .range = &filter->range, .picks = &filter->picks, .forward = true},
                       &count, error));
        json_put(json_at(story, "counts"), list_names[list], json_integer(count));
    }
    return 0;
}

/* Libraries go among the files, where "routine" tells them apart. */
static int load_activity(struct filter *filter, const struct activity_page *pages, json_t *story,
                         struct error *error)
{
    JSON_AUTO json_t *activity = json_object();
    int64_t omitted = 0;
    TRY(activity_load(filter, pages, activity, error));
    for (enum activity_kind kind = 0; kind < ACTIVITY_KIND_COUNT; kind++) {
        const char *name = activity_names[kind];
        json_t *page = json_at(activity, name);
        omitted += json_int_at(page, "count") - (int64_t)json_array_size(json_at(page, "rows"));
        json_object_set(json_at(story, "counts"), name, json_at(page, "count"));
        json_object_set(json_at(story, "cursors"), name, json_at(page, "newer"));
        if (kind == ACTIVITY_LIBRARIES)
            json_array_extend(json_at(story, "files"), json_at(page, "rows"));
        else
            json_object_set(story, name, json_at(page, "rows"));
    }
    json_put(story, "omitted", json_integer(omitted));
    return 0;
}

/* Why there was no witness of its own, or NULL. */
static const char *blindness_of(struct str view)
{
    static const char *const reasons[VIEW_COUNT] = {
        [VIEW_UNKNOWN] =
            "it had no witness, as in a replay, an older store or a sandbox that was not verified",
        [VIEW_SHARED] = "another sandbox shared its network namespace",
        [VIEW_HOST] = "it used the host's network namespace",
        [VIEW_OFF] = "no_witness was set",
        [VIEW_FAILED] = "its witness could not be opened",
    };
    int found = str_index(view, network_view_names + 1, VIEW_COUNT - 1);
    return reasons[found < 0 ? VIEW_UNKNOWN : found + 1];
}

int story_load(sqlite3 *db, struct story_subject subject, const struct activity_page *pages, json_t **ret,
               struct error *error)
{
    int64_t key = subject.sandbox;
    const char *call = subject.call;
    CLEANUP(filter_done) struct filter filter = {0};
    JSON_AUTO json_t *story = json_pack("{s{},s{}}", "counts", "cursors"), *found = json_array();
    json_t *processes = NULL;
    TRY(filter_init_for_sandbox(&filter, db, key, call, error));
    TRY(list_rows(&filter, LIST_SANDBOXES, &(int64_t){0}, &(struct row_sink){append_row, .context = found},
                  error));
    if (key <= 0 || !json_array_size(found)) {
        error_format(error, "there is no sandbox @%" PRId64, key);
        return -ENOENT;
    }
    json_object_set(story, "sandbox", json_array_get(found, 0));
    TRY(load_rows(db, key, story, "containers",
                  "SELECT container_id, name, image, min(started_ns) AS started_ns FROM containers"
                  " WHERE sandbox = ? GROUP BY 1 ORDER BY 4",
                  error));
    TRY(load_repeats(db, key, story, error));
    TRY(load_alerts(&filter, subject.alert, story, error));
    TRY(load_calls(&filter, story, error));
    if (call && !json_array_size(json_at(story, "calls")))
        return error_set(error, "that sandbox has had no call '%s'", call);
    json_put(story, "call", json_text(str_of(call)));
    if (call)
        TRY(load_input(db, subject, story, error));
    int is_cut = story_processes(db, key, call, &processes, error);
    TRY(is_cut);
    json_put(story, "processes", processes);
    json_put(story, "has_more_processes", json_boolean(is_cut));
    TRY(load_counts(&filter, story, error));
    TRY(load_activity(&filter, pages ? pages : report_pages, story, error));
    const char *blindness = blindness_of(json_str_at(story, "sandbox.network"));
    if (blindness)
        json_put(story, "unseen",
                 json_sprintf("lookups, datagrams and the amount sent, since %s", blindness));
    TRY(load_rows(db, key, story, "gaps",
                  "SELECT from_ns, to_ns, cause, lost FROM gaps WHERE sandbox = ?"
                  " ORDER BY 1 LIMIT 1000",
                  error));
    *ret = STEAL(story);
    return 0;
}
