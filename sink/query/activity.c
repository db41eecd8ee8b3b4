#include "query/activity.h"

#include "base/json.h"
#include "base/path.h"
#include "decode/dns.h"

/* Past this many, a count is a lower bound. */
#define DISTINCT_LIMIT 1000000

const char *const activity_names[] = {"files", "libraries", "connections", "lookups"};
const char *const activity_columns[] = {
    [ACTIVITY_FILES] = "time_ns path exe reads writes bytes_read bytes_written",
    [ACTIVITY_LIBRARIES] = "time_ns path exe reads bytes_read",
    [ACTIVITY_CONNECTIONS] = "time_ns direction host address port exe count result bytes",
    [ACTIVITY_LOOKUPS] = "time_ns name type rcode answers resolver is_trusted count",
};

struct gathering {
    const struct activity_page *page;
    json_t *rows;
    struct map by_key; /* null for those that are on other pages */
    int64_t last;
    bool has_more;
};

struct activity {
    struct filter *filter;
    struct gathering kinds[ACTIVITY_KIND_COUNT];
};

static void activity_done(struct activity *activity)
{
    for (enum activity_kind kind = 0; kind < ACTIVITY_KIND_COUNT; kind++) {
        json_decref(activity->kinds[kind].rows);
        map_done(&activity->kinds[kind].by_key);
    }
}

/* NULL if it is not on this page. A new one has only its time. */
static json_t *find_row(struct gathering *gathering, uint64_t key, const struct event *event,
                        bool *ret_is_new)
{
    json_t *row = map_get(&gathering->by_key, key);
    *ret_is_new = !row;
    if (row || !gathering->page->limit)
        return json_is_object(row) ? row : NULL;
    bool is_due = (int64_t)event->number > gathering->page->after;
    if (is_due && json_array_size(gathering->rows) < gathering->page->limit) {
        row = json_pack("{sI}", "time_ns", (json_int_t)event->time);
        row = json_array_append_new(gathering->rows, row) < 0 ? NULL : row;
        gathering->last = (int64_t)event->number;
    }
    gathering->has_more |= is_due && !row;
    if (row || gathering->by_key.count < DISTINCT_LIMIT)
        (void)map_put(&gathering->by_key, key, row ? row : json_null());
    return row;
}

static void increase(json_t *row, const char *name, int64_t amount)
{
    json_t *number = json_object_get(row, name);
    json_int_t sum;
    if (!__builtin_add_overflow(json_integer_value(number), amount, &sum))
        json_integer_set(number, sum);
}

static bool is_routine(struct str path)
{
    static const char *const starts[] = {"/usr/lib",        "/lib",        "/usr/share/", "/usr/include/",
                                         "/usr/local/lib/", "/etc/ld.so.", "/dev/null",   "/dev/tty"};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (str_starts(path, str_of(starts[i])))
            return true;
    return false;
}

bool event_is_routine(const struct event *event)
{
    return event->file && is_routine(event_path(event)) && !event_opens_for_writing(event) &&
           !event_type_is_write(event->type);
}

static struct str program_of(const struct event *event)
{
    return event->process ? event->process->program->path : STR_NONE;
}

static void note_file(struct activity *activity, const struct event *event)
{
    struct str path = event_path(event);
    bool reads = event->traits & EVENT_READS_FILE, writes = event_opens_for_writing(event),
         routine = event_is_routine(event), is_new;
    if (!reads && !writes && !event_type_is_io(event->type))
        return;
    json_t *row = find_row(&activity->kinds[routine ? ACTIVITY_LIBRARIES : ACTIVITY_FILES],
                           hash_join(hash_text(path), hash_text(program_of(event))), event, &is_new);
    if (!row)
        return;
    if (is_new)
        json_object_update_new(row, json_pack("{so,so,sb,si,si,si,si}", "path", json_text(path), "exe",
                                              json_text(program_of(event)), "routine", routine, "reads", 0,
                                              "writes", 0, "bytes_read", 0, "bytes_written", 0));
    increase(row, "reads", reads);
    increase(row, "writes", writes);
    if (event_type_is_io(event->type))
        increase(row, event_type_is_read(event->type) ? "bytes_read" : "bytes_written", event->args[0]);
}

static void note_connection(struct activity *activity, const struct event *event)
{
    CLEANUP(buf_done) struct buf key = {0};
    const struct endpoint *end = file_main_end(event->file);
    struct formatted ip = ip_format(&end->ip);
    bool is_ip = file_is_ip(event->file), accepts = event_type_has(event->type, TYPE_IS_ACCEPT), is_new;
    struct str address = is_ip ? str_of(ip.text) : event->file->name;
    const char *direction = accepts ? "accept" : event_type_name(event->type);
    int port = accepts ? event->file->local.port : end->port; /* a client's own port says nothing */
    buf_printf(&key, "%s %d %.*s %.*s", direction, port, STR_ARG(event_host(event)), STR_ARG(address));
    json_t *row = find_row(&activity->kinds[ACTIVITY_CONNECTIONS],
                           hash_join(hash_text(buf_str(&key)), hash_text(program_of(event))), event, &is_new);
    if (!row)
        return;
    if (is_new)
        json_object_update_new(row, json_pack("{ss,so,so,so?,so,si}", "direction", direction, "host",
                                              json_text(event_host(event)), "address", json_text(address),
                                              "port", is_ip ? json_integer(port) : NULL, "exe",
                                              json_text(program_of(event)), "count", 0));
    increase(row, "count", 1);
    if (event->type == EVT_UPLOAD)
        json_put(row, "bytes", json_integer(event->args[0]));
    if (!str_is(json_str_at(row, "result"), "SUCCESS"))
        json_put(row, "result", json_string(result_name(event->result)));
}

static void note_lookup(struct activity *activity, const struct event *event)
{
    struct formatted resolver = ip_format(&event->file->remote.ip);
    struct str answers = event->names, name = STR_NONE, type = STR_NONE, rcode = STR_NONE;
    bool is_new;
    str_split(&answers, ' ', &name);
    str_split(&answers, ' ', &type);
    str_split(&answers, ' ', &rcode);
    uint64_t key = hash_join(hash_text(str_head(event->names, event->names.len - answers.len)),
                             hash_text(str_of(resolver.text)));
    json_t *row = find_row(&activity->kinds[ACTIVITY_LOOKUPS], key, event, &is_new);
    if (!row)
        return;
    if (is_new)
        json_object_update_new(
            row, json_pack("{so,so,so,so,ss,sb,si}", "name", json_text(name), "type", json_text(type),
                           "rcode", json_text(str_is(rcode, DNS_NO_ANSWER_TEXT) ? STR_NONE : rcode),
                           "answers", json_text(answers), "resolver", resolver.text, "is_trusted",
                           (event->traits & EVENT_TO_RESOLVER) != 0, "count", 0));
    increase(row, "count", 1);
}

static bool is_connection(const struct event *event)
{
    bool serves = event->type == EVT_LISTEN || event_type_has(event->type, TYPE_IS_ACCEPT);
    return event->type == EVT_CONNECT || event->type == EVT_DATAGRAM || event->type == EVT_UPLOAD ||
           (serves && event->result >= 0);
}

static int note_event(void *context, struct event *event, int64_t sandbox)
{
    struct activity *activity = context;
    if (!event->file || !filter_admits_event(activity->filter, event))
        return 0;
    if (event->type == EVT_DNS)
        note_lookup(activity, event);
    else if (is_connection(event))
        note_connection(activity, event);
    else if (event->result >= 0 && event->file->kind != FILE_UNIX && path_is_absolute(event_path(event)))
        note_file(activity, event);
    return 0;
}

int activity_load(struct filter *filter, const struct activity_page pages[static ACTIVITY_KIND_COUNT],
                  json_t *answer, struct error *error)
{
    CLEANUP(activity_done) struct activity activity = {.filter = filter};
    for (enum activity_kind kind = 0; kind < ACTIVITY_KIND_COUNT; kind++)
        activity.kinds[kind] = (struct gathering){.page = &pages[kind], .rows = json_array()};
    TRY(history_walk(filter->db, &filter->range,
                     &(struct history_visitor){.event = note_event, .context = &activity}, error));
    for (enum activity_kind kind = 0; kind < ACTIVITY_KIND_COUNT; kind++) {
        const struct gathering *gathering = &activity.kinds[kind];
        json_put(answer, activity_names[kind],
                 json_pack("{sO,sI,so*}", "rows", gathering->rows, "count",
                           (json_int_t)gathering->by_key.count, "newer",
                           gathering->has_more ? json_sprintf("%" PRId64, gathering->last) : NULL));
    }
    return 0;
}
