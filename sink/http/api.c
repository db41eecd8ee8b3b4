#include "http/api.h"

#include "http/exchange.h"
#include "link/store_file.h"
#include "query/activity.h"
#include "query/page.h"
#include "store/lookup.h"

#define CHART_BUCKETS 48
#define LIVE_SHOWN 100

static int answer_pulse(struct exchange *exchange)
{
    CLEANUP(buf_done) struct buf problems = {0};
    int64_t version;
    TRY(lookup_version(exchange->db, &version, exchange->error));
    if (exchange->request->counters)
        counters_add_problems(exchange->request->counters, &problems);
    if (exchange->request->counters && exchange->request->counters->audit)
        json_put(exchange->answer, "audit",
                 exchange->request->counters->audit == AUDIT_ALL ? json_true() : json_string("actions"));
    json_put(exchange->answer, "version", json_integer(version));
    json_put(exchange->answer, "daemon", json_boolean(exchange->request->counters != NULL));
    json_put(exchange->answer, "is_being_written", json_boolean(store_file_is_locked(exchange->request->db)));
    json_put(exchange->answer, "problems", json_text(str_trim(buf_str(&problems))));
    return 0;
}

static int add_live_sandboxes(struct exchange *exchange)
{
    CLEANUP(filter_done) struct filter filter = {.db = exchange->db, .picks.outcome = "running"};
    JSON_AUTO json_t *page = json_object();
    json_t *live = json_array();
    json_put(exchange->answer, "live", live);
    TRY(page_read(&filter, &(struct page_request){.list = LIST_SANDBOXES, .limit = LIVE_SHOWN}, page,
                  exchange->error));
    for (size_t i = json_array_size(json_at(page, "rows")); i--;)
        json_array_append(live, json_array_get(json_at(page, "rows"), i));
    return 0;
}

static int answer_overview(struct exchange *exchange)
{
    struct store_summary summary;
    int64_t longest = DAY;
    if (parameter(exchange, "range") &&
        (duration_parse(str_of(parameter(exchange, "range")), &longest) < 0 || !longest))
        return error_set(exchange->error, "range must be a duration, such as 24h");
    TRY(answer_pulse(exchange));
    TRY(lookup_summary(exchange->db, &summary, exchange->error));
    bool is_live = json_is_true(json_at(exchange->answer, "is_being_written"));
    /* A file from the past is shown up to its own end. */
    int64_t end = is_live || !summary.last_seen ? clock_wall() : summary.last_seen;
    int64_t start = MAX(summary.first_start, end - longest);
    int64_t step = MAX((end - start) / CHART_BUCKETS + 1, SECOND);
    start = end - step * CHART_BUCKETS + 1;
    json_put(exchange->answer, "chart",
             json_pack("{sI,sI,si}", "start_ns", (json_int_t)start, "step_ns", (json_int_t)step, "buckets",
                       CHART_BUCKETS));
    TRY(lookup_chart(exchange->db, start, step, json_at(exchange->answer, "chart"), exchange->error));
    json_put(exchange->answer, "sandboxes", json_integer(summary.sandboxes));
    json_put(exchange->answer, "live_sandboxes", json_integer(is_live ? summary.live_sandboxes : 0));
    json_put(exchange->answer, "unended_sandboxes", json_integer(summary.live_sandboxes));
    if (is_live)
        return add_live_sandboxes(exchange);
    json_put(exchange->answer, "live", json_array());
    return 0;
}

static const struct route {
    const char *name;
    route_function *answer;
    int which;
} routes[] = {
    {.name = "pulse", .answer = answer_pulse},
    {.name = "overview", .answer = answer_overview},
    {.name = "sandboxes", .answer = answer_list, .which = LIST_SANDBOXES},
    {.name = "alerts", .answer = answer_list, .which = LIST_ALERTS},
    {.name = "calls", .answer = answer_list, .which = LIST_CALLS},
    {.name = "events", .answer = answer_list, .which = LIST_EVENTS},
    {.name = "causes", .answer = answer_causes},
    {.name = "audit", .answer = answer_audit},
    {.name = "baselines", .answer = answer_baselines},
    {.name = "period", .answer = answer_period},
    {.name = "fields", .answer = answer_fields},
    {.name = "choices", .answer = answer_choices},
    {.name = "report", .answer = answer_report},
    {.name = "files", .answer = answer_activity, .which = ACTIVITY_FILES},
    {.name = "libraries", .answer = answer_activity, .which = ACTIVITY_LIBRARIES},
    {.name = "connections", .answer = answer_activity, .which = ACTIVITY_CONNECTIONS},
    {.name = "lookups", .answer = answer_activity, .which = ACTIVITY_LOOKUPS},
    {.name = "export", .answer = answer_export},
    {.name = "exception", .answer = answer_exception},
    {.name = "queries", .answer = answer_queries},
    {.name = "sql", .answer = answer_sql},
};

static int is_overdue(void *context)
{
    const struct exchange *exchange = context;
    return *exchange->request->cancelled || clock_steady() > exchange->request->deadline;
}

static int follow(const struct route *route, const struct api_request *request, struct api_reply *reply,
                  struct error *error)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    TRY(database_open_reader(request->db, &db, error));
    *reply = (struct api_reply){.json = json_object(), .file.limit = DOWNLOAD_LIMIT};
    struct exchange exchange = {.request = request,
                                .db = db,
                                .which = route->which,
                                .answer = reply->json,
                                .reply = reply,
                                .error = error};
    sqlite3_progress_handler(db, 1000, is_overdue, &exchange);
    error_format(error, "out of memory");
    int r = route->answer(&exchange);
    sqlite3_progress_handler(db, 0, NULL, NULL);
    rulebook_free(exchange.rulebook);
    if (reply->type && (reply->file.failed || r == -ENOSPC))
        return error_set(error, "the file would be over %s; use the command line",
                         size_format(DOWNLOAD_LIMIT).text);
    return r;
}

int api_answer(const struct api_request *request, struct api_reply *reply, struct error *error)
{
    for (const struct route *route = routes; route < routes + COUNT(routes); route++)
        if (strcmp(request->route, route->name) == 0)
            return follow(route, request, reply, error);
    error_format(error, "there is no such route");
    return -ENOENT;
}

void api_reply_done(struct api_reply *reply)
{
    json_decref(reply->json);
    buf_done(&reply->file);
    *reply = (struct api_reply){0};
}
