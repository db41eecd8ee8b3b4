#include "http/api.h"

#include "query/sql.h"
#include "query/story.h"
#include "store/lookup.h"

#define USUAL_ROWS 200
#define ROW_LIMIT 5000
#define SQL_ROW_LIMIT 1000
#define SQL_VALUE_LIMIT (64 * KIB)
#define SQL_RESULT_LIMIT (8 * MIB)
#define CHART_BUCKETS 48

struct exchange {
    const struct api_request *request;
    sqlite3 *db;
    json_t *answer;
    size_t size;
    struct error *error;
};

static const char *parameter(const struct exchange *exchange, const char *name)
{
    return json_string_value(json_object_get(exchange->request->parameters, name));
}

static int read_number(const struct exchange *exchange, const char *name, int64_t most, int64_t *ret)
{
    const char *text = parameter(exchange, name);
    if (text && (str_to_int(str_of(text), ret) < 0 || *ret < 1 || *ret > most))
        return error_set(exchange->error, "%s must be a number from 1 to %" PRId64, name, most);
    return 0;
}

static int answer_list(struct exchange *exchange, lister *list)
{
    struct filter_text text = {.sandbox = parameter(exchange, "sandbox"),
                               .where = parameter(exchange, "where"),
                               .since = parameter(exchange, "since"),
                               .until = parameter(exchange, "until"),
                               .call = parameter(exchange, "call")};
    CLEANUP(files_done) struct files no_files = {.sealed = true};
    CLEANUP(ruleset_freep) struct ruleset *rules = NULL;
    CLEANUP(filter_done) struct filter filter = {0};
    if (text.where)
        TRY(ruleset_load(&(struct config){.limit = 0}, &no_files, &rules, exchange->error));
    TRY(filter_init(&filter, exchange->db, &text, rules, exchange->error));
    filter.limit = USUAL_ROWS;
    TRY(read_number(exchange, "limit", ROW_LIMIT, &filter.limit));
    TRY(read_number(exchange, "through", INT64_MAX, &filter.range.through));
    json_put(exchange->answer, "rows", json_array());
    return list(&filter, &(int64_t){0},
                &(struct row_sink){.row = append_row, .context = json_at(exchange->answer, "rows")},
                exchange->error);
}

static int answer_sandboxes(struct exchange *exchange)
{
    return answer_list(exchange, list_sandboxes);
}

static int answer_alerts(struct exchange *exchange)
{
    return answer_list(exchange, list_alerts);
}

static int answer_events(struct exchange *exchange)
{
    return answer_list(exchange, list_events);
}

static int answer_calls(struct exchange *exchange)
{
    return answer_list(exchange, list_calls);
}

static int answer_report(struct exchange *exchange)
{
    JSON_AUTO json_t *story = NULL;
    const char *sandbox = parameter(exchange, "sandbox"), *call = parameter(exchange, "call");
    int64_t key;
    size_t count;
    if (!sandbox && !call)
        return error_set(exchange->error, "say which sandbox");
    TRY(sandbox ? sandbox_resolve(exchange->db, sandbox, &key, &count, exchange->error)
                : call_resolve(exchange->db, call, &key, &count, exchange->error));
    TRY(story_load(exchange->db, key, call, &story, exchange->error));
    json_object_update(exchange->answer, story);
    return 0;
}

static int answer_queries(struct exchange *exchange)
{
    json_put(exchange->answer, "rows", sql_saved_queries());
    return 0;
}

static int take_sql_row(void *context, json_t *row)
{
    struct exchange *exchange = context;
    json_t *rows = json_at(exchange->answer, "rows");
    exchange->size += json_dumpb(row, NULL, 0, JSON_COMPACT);
    return json_array_size(rows) < SQL_ROW_LIMIT && exchange->size < SQL_RESULT_LIMIT ? append_row(rows, row)
                                                                                      : -ENOSPC;
}

static int answer_sql(struct exchange *exchange)
{
    const char *query = parameter(exchange, "query"), *value = parameter(exchange, "parameter");
    json_t *columns = NULL;
    if (!query)
        return error_set(exchange->error, "give a query");
    json_put(exchange->answer, "rows", json_array());
    sqlite3_limit(exchange->db, SQLITE_LIMIT_LENGTH, SQL_VALUE_LIMIT);
    sqlite3_limit(exchange->db, SQLITE_LIMIT_COLUMN, 100);
    int r = sql_run(exchange->db, query, &(struct strings){&value, value != NULL}, &columns,
                    &(struct row_sink){.row = take_sql_row, .context = exchange}, exchange->error);
    json_put(exchange->answer, "columns", columns);
    json_put(exchange->answer, "truncated", json_boolean(r == -ENOSPC));
    if (r == -EIO) /* the query's own fault, most likely */
        return -EINVAL;
    return r == -ENOSPC ? 0 : r;
}

static int answer_overview(struct exchange *exchange)
{
    CLEANUP(buf_done) struct buf problems = {0};
    struct store_summary summary;
    json_t *live = NULL;
    int64_t longest = DAY;
    if (parameter(exchange, "range") &&
        (duration_parse(str_of(parameter(exchange, "range")), &longest) < 0 || !longest))
        return error_set(exchange->error, "range must be a duration, such as 24h");
    TRY(lookup_summary(exchange->db, &summary, exchange->error));
    /* A file from the past is shown up to its own end. */
    int64_t end = exchange->request->vitals || !summary.last_seen ? clock_wall() : summary.last_seen;
    int64_t start = MAX(summary.first_start, end - longest);
    int64_t step = MAX((end - start) / CHART_BUCKETS + 1, SECOND);
    start = end - step * CHART_BUCKETS + 1;
    json_put(exchange->answer, "chart",
             json_pack("{sI,sI,si}", "start_ns", (json_int_t)start, "step_ns", (json_int_t)step, "buckets",
                       CHART_BUCKETS));
    TRY(lookup_chart(exchange->db, start, step, json_at(exchange->answer, "chart"), exchange->error));
    TRY(lookup_live_sandboxes(exchange->db, &live, exchange->error));
    json_put(exchange->answer, "live", live);
    if (exchange->request->vitals)
        vitals_add_problems(exchange->request->vitals, &problems);
    json_put(exchange->answer, "sandboxes", json_integer(summary.sandboxes));
    json_put(exchange->answer, "live_sandboxes", json_integer(summary.live_sandboxes));
    json_put(exchange->answer, "daemon", json_boolean(exchange->request->vitals != NULL));
    json_put(exchange->answer, "problems", json_text(str_trim(buf_str(&problems))));
    return 0;
}

static int is_overdue(void *context)
{
    const struct exchange *exchange = context;
    return *exchange->request->cancelled || clock_steady() > exchange->request->deadline;
}

int api_answer(const struct api_request *request, json_t **ret, struct error *error)
{
    static const struct {
        const char *name;
        int (*answer)(struct exchange *exchange);
    } routes[] = {
        {.name = "overview", .answer = answer_overview}, {.name = "sandboxes", .answer = answer_sandboxes},
        {.name = "alerts", .answer = answer_alerts},     {.name = "events", .answer = answer_events},
        {.name = "calls", .answer = answer_calls},       {.name = "report", .answer = answer_report},
        {.name = "queries", .answer = answer_queries},   {.name = "sql", .answer = answer_sql}};
    for (size_t i = 0; i < COUNT(routes); i++) {
        if (strcmp(request->route, routes[i].name) != 0)
            continue;
        DATABASE_AUTO sqlite3 *db = NULL;
        JSON_AUTO json_t *answer = json_object();
        TRY(database_open_reader(request->db, &db, error));
        struct exchange exchange = {.request = request,
                                    .db = db,

                                    .answer = answer,
                                    .error = error};
        sqlite3_progress_handler(db, 200, is_overdue, &exchange);
        error_format(error, "out of memory");
        int r = routes[i].answer(&exchange);
        sqlite3_progress_handler(db, 0, NULL, NULL);

        if (r >= 0)
            *ret = STEAL(answer);
        return r;
    }
    error_format(error, "there is no such route");
    return -ENOENT;
}
