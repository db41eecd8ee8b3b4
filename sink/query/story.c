#include "query/story.h"

#include "base/path.h"
#include "query/lists.h"
#include "store/lookup.h"

#define FILE_LIMIT 5000
#define CONNECTION_LIMIT 1000
#define ALERT_LIMIT 100
#define CALL_LIMIT 200
#define LEAD_UP_LENGTH 10
#define LEAD_UP_SEARCH 5000

struct activity {
    struct filter *filter;
    json_t *files, *connections; /* by name while they are gathered */
    int64_t omitted;
};

static void activity_done(struct activity *activity)
{
    json_decref(activity->files);
    json_decref(activity->connections);
}

static void increase(json_t *object, const char *name, int64_t amount)
{
    json_t *number = json_object_get(object, name);
    json_int_t sum;
    if (!__builtin_add_overflow(json_integer_value(number), amount, &sum))
        json_integer_set(number, sum);
}

/* What every program reads, and nobody asks about. */
static bool is_routine(struct str path)
{
    static const char *const starts[] = {"/usr/lib",        "/lib",        "/usr/share/", "/usr/include/",
                                         "/usr/local/lib/", "/etc/ld.so.", "/dev/null",   "/dev/tty"};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (str_starts(path, str_of(starts[i])))
            return true;
    return false;
}

static json_t *program_of(const struct event *event)
{
    return json_text(event->process ? event->process->program->path : STR_NONE);
}

static void note_file(struct activity *activity, const struct event *event, struct str path)
{
    bool reads = event->traits & EVENT_READS_FILE, writes = event_opens_for_writing(event);
    json_t *file = json_object_getn(activity->files, path.ptr, path.len);
    if (!file && !reads && !writes && !event_type_is_io(event->type))
        return;
    if (!file && json_object_size(activity->files) >= FILE_LIMIT * (writes || !is_routine(path) ? 2u : 1u)) {
        activity->omitted++;
        return;
    }
    if (!file) {
        file = json_pack("{so,sI,so,sb,si,si,si,si}", "path", json_text(path), "time_ns",
                         (json_int_t)event->time, "exe", program_of(event), "routine", is_routine(path),
                         "reads", 0, "writes", 0, "bytes_read", 0, "bytes_written", 0);
        if (json_object_setn_new_nocheck(activity->files, path.ptr, path.len, file) < 0)
            return;
    }
    increase(file, "reads", reads);
    increase(file, "writes", writes);
    if (event_type_is_io(event->type))
        increase(file, event_type_is_read(event->type) ? "bytes_read" : "bytes_written", event->args[0]);
}

static void note_connection(struct activity *activity, const struct event *event)
{
    CLEANUP(buf_done) struct buf key = {0};
    const struct endpoint *end = file_main_end(event->file);
    struct formatted ip = ip_format(&end->ip);
    bool is_ip = file_is_ip(event->file), accepts = event_type_has(event->type, TYPE_IS_ACCEPT);
    struct str address = is_ip ? str_of(ip.text) : event->file->name;
    const char *direction = accepts ? "accept" : event_type_name(event->type);
    int port = accepts ? event->file->local.port : end->port; /* a client's own port says nothing */
    buf_printf(&key, "%s %d %.*s", direction, port, STR_ARG(address));
    json_t *connection = json_object_get(activity->connections, buf_text(&key));
    if (!connection && json_object_size(activity->connections) >= CONNECTION_LIMIT) {
        activity->omitted++;
        return;
    }
    if (!connection) {
        connection = json_pack("{ss,so,so?,sI,so,si}", "direction", direction, "address", json_text(address),
                               "port", is_ip ? json_integer(port) : NULL, "time_ns", (json_int_t)event->time,
                               "exe", program_of(event), "count", 0);
        if (json_object_set_new_nocheck(activity->connections, buf_text(&key), connection) < 0)
            return;
    }
    increase(connection, "count", 1);
    if (!str_is(json_str_at(connection, "result"), "SUCCESS"))
        json_put(connection, "result", json_string(result_name(event->result)));
}

static int note_activity(void *context, struct event *event, int64_t sandbox)
{
    if (!event->file || !filter_admits_event(((struct activity *)context)->filter, event))
        return 0;
    if (event->type == EVT_CONNECT ||
        ((event->type == EVT_LISTEN || event_type_has(event->type, TYPE_IS_ACCEPT)) && event->result >= 0))
        note_connection(context, event);
    else if (event->result >= 0 && event->file->kind != FILE_UNIX && path_is_absolute(event_path(event)))
        note_file(context, event, event_path(event));
    return 0;
}

static json_t *values_of(json_t *object)
{
    json_t *list = json_array(), *value;
    const char *key;
    json_object_foreach (object, key, value)
        json_array_append(list, value);
    return list;
}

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
    bool dull = fails_to_find || mere_data || event->type == EVT_SOCKET ||
                (event->file && is_routine(event_path(event)));
    if (!lead_up->searched++ || !dull)
        json_array_insert_new(lead_up->events, 0, event_row(event, sandbox));
    return json_array_size(lead_up->events) > LEAD_UP_LENGTH || lead_up->searched >= LEAD_UP_SEARCH;
}

/* The first alerts tell how it began. One that waited for its action was queued late, so they are sorted. */
static int take_early_alert(void *array, json_t *row)
{
    size_t at = json_array_size(array);
    if (at >= ALERT_LIMIT)
        return -ENOSPC;
    while (at && json_int_at(json_array_get(array, at - 1), "time_ns") > json_int_at(row, "time_ns"))
        at--;
    return json_array_insert(array, at, row) < 0 ? -ENOMEM : 0;
}

static int load_alerts(struct filter *filter, json_t *story, struct error *error)
{
    json_t *alerts = json_array();
    json_put(story, "alerts", alerts);
    int r = list_alerts(filter, &(int64_t){0}, &(struct row_sink){.row = take_early_alert, .context = alerts},
                        error);
    TRY(r == -ENOSPC ? 0 : r);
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
    int r = list_calls(filter, &(int64_t){0},
                       &(struct row_sink){.row = append_row, .context = json_at(story, "calls")}, error);
    filter->limit = 0;
    return r;
}

int story_load(sqlite3 *db, int64_t key, const char *call, json_t **ret, struct error *error)
{
    CLEANUP(filter_done) struct filter filter = {.db = db, .range = {.sandbox = key}, .call = call};
    CLEANUP(activity_done)
    struct activity activity = {.filter = &filter, .files = json_object(), .connections = json_object()};
    JSON_AUTO json_t *story = json_object(), *found = json_array();
    json_t *processes = NULL;
    TRY(list_sandboxes(&filter, &(int64_t){0}, &(struct row_sink){append_row, .context = found}, error));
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
    TRY(load_alerts(&filter, story, error));
    TRY(load_calls(&filter, story, error));
    if (call && !json_array_size(json_at(story, "calls")))
        return error_set(error, "that sandbox has had no call '%s'", call);
    json_put(story, "call", json_text(str_of(call)));
    TRY(story_processes(db, key, call, &processes, error));
    json_put(story, "processes", processes);
    TRY(history_walk(db, &filter.range, &(struct history_visitor){note_activity, .context = &activity},
                     error));
    json_put(story, "connections", values_of(activity.connections));
    json_put(story, "files", values_of(activity.files));
    json_put(story, "omitted", json_integer(activity.omitted));
    TRY(load_rows(db, key, story, "gaps",
                  "SELECT from_ns, to_ns, cause, lost FROM gaps WHERE sandbox = ?"
                  " ORDER BY 1 LIMIT 1000",
                  error));
    *ret = STEAL(story);
    return 0;
}
