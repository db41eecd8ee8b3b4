#include "query/lists.h"

#include "store/lookup.h"

int append_row(void *array, json_t *row)
{
    return json_array_append(array, row) < 0 ? -ENOMEM : 0;
}

/* What the event was about, for people. */
static void add_detail(struct buf *out, const struct event *event)
{
    struct str path = event_path(event);
    if (event->type == EVT_GAP || event->type == EVT_VIOLATION) {
        buf_puts(out, event_kind_name(event));
        if (event->args[1])
            buf_printf(out, " (%" PRId64 ")", event->args[1]);
    } else if (event->type == EVT_ANOMALY) {
        buf_printf(out, "%s: %.*s", event_kind_name(event), STR_ARG(path));
    } else if (event->type == EVT_PROCEXIT) {
        buf_printf(out, "status %d", exit_status_of(event->args[0]));
    } else if (event->process && (event->type == EVT_CLONE || event->type == EVT_CONTAINER)) {
        if (event->type == EVT_CLONE)
            buf_printf(out, "child of %d", event->process->ppid);
        else
            buf_add(out, event->process->container->id);
    } else if (event_type_is_exec(event->type) && event->result >= 0 && event->process) {
        buf_add(out, event->process->program->cmdline);
    } else if (event->type == EVT_DNS && file_is_ip(event->file)) {
        buf_printf(out, "%.*s (at %s)", STR_ARG(event->names), ip_format(&event->file->remote.ip).text);
    } else if (file_is_ip(event->file)) {
        file_add_name(out, event->file);
        if (event->names.ptr)
            buf_printf(out, " (%.*s)", STR_ARG(event_host(event)));
        if (event->type == EVT_UPLOAD)
            buf_printf(out, ": about %s so far", size_format(event->args[0]).text);
    } else {
        buf_add(out, path);
    }
    if (event->file && event->typed.ptr == NULL && event->file->name.len &&
        !str_equal(event->file->name, path))
        buf_printf(out, " (opened as %.*s)", STR_ARG(event->file->name));
    if (event_opens_for_writing(event))
        buf_puts(out, " (for writing)");
    if (event_type_is_io(event->type))
        buf_printf(out, " (%" PRId64 " bytes)", event->args[0]);
    if (event_type_has(event->type, TYPE_IS_DUP))
        buf_printf(out, " (to descriptor %" PRId64 ")", event->result);
    if (event->result < 0)
        buf_printf(out, "%s%s", out->len ? ": " : "",
                   event->traits & EVENT_NO_RESULT ? "no result" : result_name(event->result));
}

json_t *event_row(const struct event *event, int64_t sandbox)
{
    CLEANUP(buf_done) struct buf detail = {0};
    const struct process *process = event->process;
    const struct endpoint *end =
        file_is_ip(event->file) && file_main_end(event->file)->ip.version ? file_main_end(event->file) : NULL;
    struct str path = event_path(event);
    add_detail(&detail, event);
    return json_pack(
        "{sI,sI,so,so,ss,sI,so?,so,so,ss,so,so?,so?,so?,so,so,so}", "event", (json_int_t)event->number,
        "sandbox", (json_int_t)sandbox, "id", json_text(str_of(event->sandbox->id)), "container_id",
        json_text(process ? process->container->id : STR_NONE), "time", time_rfc3339(event->time).text,
        "time_ns", (json_int_t)event->time, "pid", process ? json_integer(process->pid) : NULL, "exe",
        json_text(process ? process->program->path : STR_NONE), "cmdline",
        json_text(process ? process->program->cmdline : STR_NONE), "type", event_type_name(event->type),
        "path", json_text(path.len ? path : STR_NONE), "address",
        end ? json_string(ip_format(&end->ip).text) : NULL, "port", end ? json_integer(end->port) : NULL,
        "result", event->traits & EVENT_NO_RESULT ? NULL : json_integer(event->result), "detail",
        json_text(buf_str(&detail)), "call",
        json_text(event_call(event) ? str_of(event_call(event)->id) : STR_NONE), "host",
        json_text(event_host(event)));
}

struct listing {
    struct filter *filter;
    const struct row_sink *sink;
    int64_t *cursor;
    int64_t wanted; /* matches still to be found */
    const json_t *alert;
};

static int count_match(void *context, struct event *event, int64_t sandbox)
{
    struct listing *listing = context;
    event->alert = listing->alert;
    if (!filter_admits_event(listing->filter, event) || --listing->wanted)
        return 0;
    if (listing->cursor)
        *listing->cursor = (int64_t)event->number - 1;
    return 1;
}

static int emit_match(void *context, struct event *event, int64_t sandbox)
{
    struct listing *listing = context;
    if (!filter_admits_event(listing->filter, event))
        return 0;
    JSON_AUTO json_t *row = event_row(event, sandbox);
    return listing->sink->row(listing->sink->context, row);
}

static int pause_sink(void *context)
{
    const struct row_sink *sink = ((struct listing *)context)->sink;
    return sink->pause ? sink->pause(sink->context) : 0;
}

int list_events(struct filter *filter, int64_t *cursor, const struct row_sink *sink, struct error *error)
{
    struct listing listing = {.filter = filter, .sink = sink, .cursor = cursor, .wanted = filter->limit};
    struct history_filter range = filter->range;
    int64_t last;
    TRY(lookup_last_event(filter->db, &last, error));
    range.through = range.through ? MIN(range.through, last) : last;
    if (range.through <= *cursor)
        return 0;
    range.newest_first = true;
    if (filter->limit)
        TRY(history_walk(filter->db, &range, &(struct history_visitor){count_match, .context = &listing},
                         error));
    range.newest_first = false;
    range.after = *cursor;
    *cursor = range.through;
    return history_walk(
        filter->db, &range,
        &(struct history_visitor){.event = emit_match, .pause = pause_sink, .context = &listing}, error);
}

static int call_matches(struct filter *filter, const json_t *row, struct error *error)
{
    struct listing listing = {.filter = filter, .wanted = 1};
    struct history_filter range = {.sandbox = json_int_at(row, "sandbox"),
                                   .since = json_int_at(row, "started_ns")};
    const char *asked = filter->call;
    filter->call = json_str_at(row, "call").ptr;
    int r = history_walk(filter->db, &range,
                         &(struct history_visitor){.event = count_match, .context = &listing}, error);
    filter->call = asked;
    return r < 0 ? r : listing.wanted == 0;
}

/* A sandbox or call matches if any of its events does; an alert, if the one that raised it does. */
static int row_matches(struct filter *filter, enum paged table, const json_t *row, struct error *error)
{
    struct listing listing = {.filter = filter, .wanted = 1, .alert = table == PAGED_ALERTS ? row : NULL};
    struct history_filter range = filter->range;
    int64_t event = json_int_at(row, "event");
    range.sandbox = json_int_at(row, "sandbox");
    if (table != PAGED_SANDBOXES && !filter_admits_call(filter, row))
        return false;
    if (table == PAGED_CALLS && filter->where && filter_admits_sandbox(filter, range.sandbox))
        return call_matches(filter, row, error);
    if (!filter_admits_sandbox(filter, range.sandbox) || !filter->where)
        return filter_admits_sandbox(filter, range.sandbox);
    if (table == PAGED_ALERTS && !event) /* shed, or not yet stored */
        return count_match(&listing, &(struct event){.sandbox = &(struct sandbox){.verified = false}}, 0);
    if (table == PAGED_ALERTS)
        range = (struct history_filter){.after = event - 1, .through = event};
    TRY(history_walk(filter->db, &range, &(struct history_visitor){count_match, .context = &listing}, error));
    return listing.wanted == 0;
}

/* Going forward, emits each match; going backward, stops at the last one wanted. Leaves the cursor before it.
 */
static int scan(struct listing *listing, enum paged table, bool forward, struct error *error)
{
    const struct history_filter *range = &listing->filter->range;
    for (int64_t position = forward ? *listing->cursor : INT64_MAX;;) {
        JSON_AUTO json_t *page = NULL;
        TRY(lookup_page(listing->filter->db, table, range, position, forward, &page, error));
        if (!json_array_size(page))
            return 0;
        for (size_t i = 0; i < json_array_size(page); i++) {
            json_t *row = json_array_get(page, i);
            int matches = row_matches(listing->filter, table, row, error);
            TRY(matches);
            position = json_int_at(row, "position");
            json_object_del(row, "position");
            if (forward)
                *listing->cursor = position;
            if (matches && forward)
                TRY(listing->sink->row(listing->sink->context, row));
            if (matches && !forward && !--listing->wanted) {
                *listing->cursor = position - 1;
                return 0;
            }
        }
        TRY(pause_sink(listing));
    }
}

static int list_table(struct filter *filter, enum paged table, int64_t *cursor, const struct row_sink *sink,
                      struct error *error)
{
    struct listing listing = {.filter = filter, .sink = sink, .cursor = cursor, .wanted = filter->limit};
    if (filter->limit)
        TRY(scan(&listing, table, false, error));
    return scan(&listing, table, true, error);
}

int list_sandboxes(struct filter *filter, int64_t *cursor, const struct row_sink *sink, struct error *error)
{
    return list_table(filter, PAGED_SANDBOXES, cursor, sink, error);
}

int list_alerts(struct filter *filter, int64_t *cursor, const struct row_sink *sink, struct error *error)
{
    return list_table(filter, PAGED_ALERTS, cursor, sink, error);
}

int list_calls(struct filter *filter, int64_t *cursor, const struct row_sink *sink, struct error *error)
{
    return list_table(filter, PAGED_CALLS, cursor, sink, error);
}
