#include "http/api.h"

#include "http/metrics.h"
#include "query/sql.h"
#include "query/story.h"

#define QUERY_PATIENCE (5 * SECOND)
#define USUAL_ROWS 200
#define ROW_LIMIT 5000
#define SQL_ROW_LIMIT 1000
#define SQL_VALUE_LIMIT (64 * KIB)
#define SQL_RESULT_LIMIT (8 * MIB)
#define CHART_BUCKETS 48

struct call {
    const struct api_request *request;
    sqlite3 *db;
    int64_t deadline;
    json_t *answer;
    size_t size;
    struct error *error;
};

static const char *parameter(const struct call *call, const char *name)
{
    return call->request->parameter(call->request->context, name);
}

static int read_number(const struct call *call, const char *name, int64_t most, int64_t *ret)
{
    const char *text = parameter(call, name);
    if (text && (str_to_int(str_of(text), ret) < 0 || *ret < 1 || *ret > most))
        return error_set(call->error, "%s must be a number from 1 to %" PRId64, name, most);
    return 0;
}

static int answer_list(struct call *call, lister *list)
{
    struct filter_text text = {parameter(call, "sandbox"), parameter(call, "where"), parameter(call, "since"),
                               parameter(call, "until")};
    CLEANUP(files_done) struct files no_files = {.sealed = true};
    CLEANUP(ruleset_freep) struct ruleset *rules = NULL;
    CLEANUP(filter_done) struct filter filter = {0};
    if (text.where)
        TRY(ruleset_load(&(struct config){.limit = 0}, &no_files, &rules, call->error));
    TRY(filter_init(&filter, call->db, &text, rules, call->error));
    filter.limit = USUAL_ROWS;
    TRY(read_number(call, "limit", ROW_LIMIT, &filter.limit));
    TRY(read_number(call, "through", INT64_MAX, &filter.range.through));
    json_put(call->answer, "rows", json_array());
    return list(&filter, &(int64_t){0},
                &(struct row_sink){append_row, .context = json_at(call->answer, "rows")}, call->error);
}

static int answer_sandboxes(struct call *call)
{
    return answer_list(call, list_sandboxes);
}

static int answer_alerts(struct call *call)
{
    return answer_list(call, list_alerts);
}

static int answer_events(struct call *call)
{
    return answer_list(call, list_events);
}

static int answer_report(struct call *call)
{
    JSON_AUTO json_t *story = NULL;
    int64_t key;
    size_t count;
    if (!parameter(call, "sandbox"))
        return error_set(call->error, "say which sandbox");
    TRY(sandbox_resolve(call->db, parameter(call, "sandbox"), &key, &count, call->error));
    TRY(story_load(call->db, key, &story, call->error));
    json_object_update(call->answer, story);
    return 0;
}

static int answer_queries(struct call *call)
{
    json_put(call->answer, "rows", sql_saved_queries());
    return 0;
}

static int take_sql_row(void *context, json_t *row)
{
    struct call *call = context;
    json_t *rows = json_at(call->answer, "rows");
    call->size += json_dumpb(row, NULL, 0, JSON_COMPACT);
    return json_array_size(rows) < SQL_ROW_LIMIT && call->size < SQL_RESULT_LIMIT ? append_row(rows, row)
                                                                                  : -ENOSPC;
}

static int answer_sql(struct call *call)
{
    const char *query = parameter(call, "query"), *value = parameter(call, "parameter");
    json_t *columns = NULL;
    if (!query)
        return error_set(call->error, "give a query");
    json_put(call->answer, "rows", json_array());
    sqlite3_limit(call->db, SQLITE_LIMIT_LENGTH, SQL_VALUE_LIMIT);
    sqlite3_limit(call->db, SQLITE_LIMIT_COLUMN, 100);
    int r = sql_run(call->db, query, &(struct strings){&value, value != NULL}, &columns,
                    &(struct row_sink){take_sql_row, .context = call}, call->error);
    json_put(call->answer, "columns", columns);
    json_put(call->answer, "truncated", json_boolean(r == -ENOSPC));
    return r == -ENOSPC ? 0 : r == -EIO ? -EINVAL : r;
}

static int add_rows(struct call *call, const char *name, const char *sql, struct cells cells)
{
    json_t *rows = NULL;
    TRY(database_objects(call->db, sql, cells, &rows, call->error));
    json_put(call->answer, name, rows);
    return 0;
}

#define SERIES(table, time, amount)                                                                          \
    "SELECT (" time " - ?1) / ?2 AS bucket, sum(" amount ") AS count FROM " table " WHERE " time             \
    " >= ?1 GROUP BY 1"

static int answer_overview(struct call *call)
{
    CLEANUP(buf_done) struct buf problems = {0};
    int64_t span[2], longest = DAY;
    if (parameter(call, "range") &&
        (duration_parse(str_of(parameter(call, "range")), &longest) < 0 || !longest))
        return error_set(call->error, "range must be a duration, such as 24h");
    TRY(database_integers(call->db, "SELECT min(started_ns), max(seen_ns) FROM sandbox WHERE started_ns > 0",
                          NO_CELLS, span, COUNT(span), call->error));
    /* A file from the past is shown up to its own end. */
    int64_t end = call->request->vitals || !span[1] ? clock_wall() : span[1],
            start = MAX(span[0], end - longest);
    int64_t step = MAX((end - start) / CHART_BUCKETS + 1, SECOND);
    start = end - step * CHART_BUCKETS + 1;
    json_put(call->answer, "chart",
             json_pack("{sI,sI,si}", "start_ns", (json_int_t)start, "step_ns", (json_int_t)step, "buckets",
                       CHART_BUCKETS));
    TRY(add_rows(call, "chart.events", SERIES("chunk", "end_ns", "last - first + 1"),
                 CELLS(cell_int(start), cell_int(step))));
    TRY(add_rows(call, "chart.alerts", SERIES("alert", "time_ns", "1"),
                 CELLS(cell_int(start), cell_int(step))));
    TRY(add_rows(call, "chart.gaps", SERIES("gap", "to_ns", "1"), CELLS(cell_int(start), cell_int(step))));
    TRY(add_rows(call, "live",
                 "SELECT *, (SELECT count(*) FROM gap WHERE gap.sandbox = s.sandbox) AS gaps FROM sandboxes s"
                 " WHERE (alerts > 0) IN (0, 1) AND ended_ns IS NULL ORDER BY sandbox DESC LIMIT 100",
                 NO_CELLS));
    TRY(database_integers(call->db, "SELECT count(*), count(*) - count(ended_ns) FROM sandbox", NO_CELLS,
                          span, COUNT(span), call->error));
    health_add_problems(&problems, call->request->vitals);
    json_put(call->answer, "sandboxes", json_integer(span[0]));
    json_put(call->answer, "live_sandboxes", json_integer(span[1]));
    json_put(call->answer, "daemon", json_boolean(call->request->vitals != NULL));
    json_put(call->answer, "problems", json_text(str_trim(buf_str(&problems))));
    return 0;
}

static int is_overdue(void *context)
{
    const struct call *call = context;
    return *call->request->cancelled || clock_steady() > call->deadline;
}

int api_answer(const struct api_request *request, json_t **ret, struct error *error)
{
    static const struct {
        const char *name;
        int (*answer)(struct call *call);
    } routes[] = {{"overview", answer_overview},
                  {"sandboxes", answer_sandboxes},
                  {"alerts", answer_alerts},
                  {"events", answer_events},
                  {"report", answer_report},
                  {"queries", answer_queries},
                  {"sql", answer_sql}};
    for (size_t i = 0; i < COUNT(routes); i++) {
        if (strcmp(request->route, routes[i].name) != 0)
            continue;
        DATABASE_AUTO sqlite3 *db = NULL;
        JSON_AUTO json_t *answer = json_object();
        TRY(database_open_reader(request->db, &db, error));
        struct call call = {request, db, clock_steady() + QUERY_PATIENCE, answer, .error = error};
        sqlite3_progress_handler(db, 200, is_overdue, &call);
        error_format(error, "out of memory");
        int r = routes[i].answer(&call);
        sqlite3_progress_handler(db, 0, NULL, NULL);
        if (r == -EINTR)
            error_format(error, "the query was cut off after %s; narrow it, or use the command line",
                         duration_format(QUERY_PATIENCE).text);
        if (r >= 0)
            *ret = STEAL(answer);
        return r;
    }
    error_format(error, "there is no such route");
    return -ENOENT;
}
