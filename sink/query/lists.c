#include "query/lists.h"

#include "link/store_file.h"
#include "query/call_row.h"
#include "query/command.h"
#include "store/lookup.h"

const char *const list_names[] = {"sandboxes", "alerts", "calls", "events"};
const char *const list_columns[] = {
    [LIST_SANDBOXES] = "sandbox id verified started_ns ended_ns received dropped stored folded consumed "
                       "rejected alerts gaps pod namespace image policy labels network bytes_sent profile",
    [LIST_ALERTS] =
        "uuid sandbox id container_id time_ns rule priority action action_status count pid event output call",
    [LIST_CALLS] = "call sandbox id container_id pid cmdline labels started_ns ended_ns exit_status verdict "
                   "output_status ended_by outcome why audit command",
    [LIST_EVENTS] = "event sandbox id container_id time time_ns pid exe cmdline type path address port "
                    "result detail call host",
};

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
    } else if (event->type == EVT_CALL && event->call) {
        buf_puts(out, event->call->id);
    } else if (event->type == EVT_PROCEXIT) {
        buf_printf(out, "status %d", exit_status_of(event->args[0]));
    } else if (event->process && (event->type == EVT_CLONE || event->type == EVT_CONTAINER)) {
        if (event->type == EVT_CLONE)
            buf_printf(out, "child of %d", event->process->ppid);
        else
            buf_add(out, event->process->container->id);
    } else if (event_type_is_exec(event->type) && event->result >= 0 && event->process) {
        command_add_program(out, event->process->program);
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

struct search {
    struct filter *filter;
    struct scan *scan;
    const json_t *alert;
    uint32_t call; /* if not 0, only the events of the call with this number count */
    bool found;
};

static int find_match(void *context, struct event *event, int64_t sandbox)
{
    struct search *search = context;
    event->alert = search->alert;
    if (search->call && (!event_call(event) || event_call(event)->stored_as != search->call))
        return 0;
    return search->found = filter_admits_event(search->filter, event);
}

/* A sandbox or call matches if any of its events does; an alert, if the one that raised it does. */
static int row_matches(struct filter *filter, enum list list, const json_t *row, struct error *error)
{
    struct search search = {.filter = filter, .alert = list == LIST_ALERTS ? row : NULL};
    struct history_filter range = filter->range;

    int64_t event = json_int_at(row, "event");
    range.sandbox = json_int_at(row, "sandbox");
    if (!filter->where)
        return true;
    if (list == LIST_ALERTS && !event) /* shed, or not yet stored */
        return find_match(&search, &(struct event){.sandbox = &(struct sandbox){.verified = false}}, 0);
    if (list == LIST_ALERTS)
        range = (struct history_filter){.after = event - 1, .through = event};
    if (list == LIST_CALLS) {
        range.since = range.until = 0;
        range.first_row = json_int_at(row, "span.first_row");
        range.last_row = json_int_at(row, "span.last_row");
        search.call = (uint32_t)json_int_at(row, "span.id");
        if (!search.call)
            return false;
    }
    TRY(history_walk(filter->db, &range, &(struct history_visitor){.event = find_match, .context = &search},
                     error));
    return search.found;
}

static int pause_scan(void *context)
{
    const struct row_sink *sink = &((struct search *)context)->scan->sink;
    return sink->pause ? sink->pause(sink->context) : 0;
}

/* Returns 1 if there is no more to do. */
static int scan_page(struct search *search, bool is_being_written, struct error *error)
{
    struct filter *filter = search->filter;
    struct scan *scan = search->scan;
    JSON_AUTO json_t *page = NULL;
    json_t *row;
    size_t i;
    TRY(rows_page(filter->db,
                  &(struct row_query){.list = scan->list,
                                      .range = &filter->range,
                                      .picks = &filter->picks,
                                      .position = scan->position,
                                      .forward = scan->forward},
                  &page, error));
    json_array_foreach (page, i, row) {
        int r = row_matches(filter, scan->list, row, error);
        TRY(r);
        scan->position = json_int_at(row, "position");
        json_object_del(row, "position");
        json_object_del(row, "span");
        if (r && scan->list == LIST_CALLS)
            call_row_finish(row);
        if (scan->list == LIST_SANDBOXES)
            json_put(row, "running", json_boolean(is_being_written && !json_int_at(row, "ended_ns")));
        r = r ? scan->sink.row(scan->sink.context, row) : 0;
        if (r || (r = pause_scan(search)))
            return r;
    }
    return !json_array_size(page);
}

static int emit_match(void *context, struct event *event, int64_t sandbox)
{
    struct search *search = context;
    struct scan *scan = search->scan;
    if (!filter_admits_event(search->filter, event))
        return 0;
    JSON_AUTO json_t *row = scan->only_counts ? NULL : event_row(event, sandbox);
    scan->position = (int64_t)event->number;
    return scan->sink.row(scan->sink.context, row);
}

static int scan_events(struct search *search, struct error *error)
{
    struct scan *scan = search->scan;
    TRY(filter_narrow_to_call(search->filter, error));
    struct history_filter range = search->filter->range;
    range.newest_first = !scan->forward;
    if (scan->forward)
        range.after = scan->position;
    else if (scan->position <= 1)
        return 0;
    else
        range.through = MIN(range.through ? range.through : INT64_MAX, scan->position - 1);
    return history_walk(
        search->filter->db, &range,
        &(struct history_visitor){
            .event = emit_match, .pause = pause_scan, .reached = &scan->position, .context = search},
        error);
}

int list_scan(struct filter *filter, struct scan *scan, struct error *error)
{
    struct search search = {.filter = filter, .scan = scan};
    if (scan->list == LIST_EVENTS)
        return scan_events(&search, error);
    bool is_being_written =
        scan->list == LIST_SANDBOXES && store_file_is_locked(sqlite3_db_filename(filter->db, "main"));
    int r;
    while ((r = scan_page(&search, is_being_written, error)) == 0)
        ;
    return MIN(r, 0);
}

static int count_down(void *wanted, json_t *row)
{
    return --*(int64_t *)wanted == 0;
}

/* Yields the position before the newest `limit` rows, or leaves it if there are no more than that. */
static int skip_to_newest(struct filter *filter, enum list list, int64_t *position, struct error *error)
{
    int64_t wanted = filter->limit;
    struct scan scan = {.list = list,
                        .only_counts = true,
                        .position = INT64_MAX,
                        .sink = {.row = count_down, .context = &wanted}};
    TRY(list_scan(filter, &scan, error));
    *position = wanted ? *position : scan.position - 1;
    return 0;
}

int list_rows(struct filter *filter, enum list list, int64_t *cursor, const struct row_sink *sink,
              struct error *error)
{
    struct scan scan = {.list = list, .forward = true, .position = *cursor, .sink = *sink};
    /* Events are added faster than they can be listed, so the end is settled first. */
    if (list == LIST_EVENTS)
        TRY(lookup_last_event(filter->db, &filter->range.through, error));
    if (list == LIST_EVENTS && filter->range.through <= *cursor)
        return 0;
    if (filter->limit)
        TRY(skip_to_newest(filter, list, &scan.position, error));
    TRY(list_scan(filter, &scan, error));
    *cursor = list == LIST_EVENTS ? filter->range.through : scan.position;
    return 0;
}
