/* The routes about one sandbox, or one alert. */
#include "http/exchange.h"
#include "query/exception.h"
#include "query/story.h"
#include "store/export.h"

#define USUAL_ROWS 200
#define ROW_LIMIT 20000

static int find_sandbox(const struct exchange *exchange, int64_t *ret_key)
{
    const char *sandbox = parameter(exchange, "sandbox"), *call = parameter(exchange, "call");
    size_t count;
    if (!sandbox && !call)
        return error_set(exchange->error, "say which sandbox");
    return sandbox ? sandbox_resolve(exchange->db, sandbox, ret_key, &count, exchange->error)
                   : call_resolve(exchange->db, call, ret_key, &count, exchange->error);
}

static int read_page(const struct exchange *exchange, const char *cursor, struct activity_page *ret)
{
    int64_t limit = USUAL_ROWS;
    TRY(exchange_read_number(exchange, "limit", 1, ROW_LIMIT, &limit));
    *ret = (struct activity_page){.limit = (size_t)limit};
    return exchange_read_number(exchange, cursor, 0, INT64_MAX, &ret->after);
}

int answer_report(struct exchange *exchange)
{
    JSON_AUTO json_t *story = NULL;
    struct activity_page pages[ACTIVITY_KIND_COUNT];
    int64_t key;
    TRY(find_sandbox(exchange, &key));
    for (enum activity_kind kind = 0; kind < ACTIVITY_KIND_COUNT; kind++)
        TRY(read_page(exchange, activity_names[kind], &pages[kind]));
    TRY(story_load(exchange->db, (struct story_subject){.sandbox = key, .call = parameter(exchange, "call")},
                   parameter(exchange, "limit") ? pages : NULL, &story, exchange->error));
    if (str_is(str_of(parameter(exchange, "format")), "html")) {
        report_add_html(&exchange->reply->file, story);
        exchange->reply->type = "text/html; charset=utf-8";
        exchange->reply->extension = "html";
    } else {
        json_object_update(exchange->answer, story);
    }
    return 0;
}

int answer_activity(struct exchange *exchange)
{
    CLEANUP(filter_done) struct filter filter = {0};
    JSON_AUTO json_t *all = json_object();
    struct activity_page pages[ACTIVITY_KIND_COUNT] = {0};
    int64_t key;
    TRY(find_sandbox(exchange, &key));
    TRY(read_page(exchange, "after", &pages[exchange->which]));
    TRY(filter_init_for_sandbox(&filter, exchange->db, key, parameter(exchange, "call"), exchange->error));
    TRY(activity_load(&filter, pages, all, exchange->error));
    json_object_update(exchange->answer, json_at(all, activity_names[exchange->which]));
    exchange_set_columns(exchange, activity_columns[exchange->which]);
    return 0;
}

int answer_export(struct exchange *exchange)
{
    int64_t key;
    TRY(find_sandbox(exchange, &key));
    exchange->reply->type = "application/vnd.sqlite3";
    exchange->reply->extension = "db";
    return export_to_memory(
        exchange->db, &(struct export){.sandboxes = &key, .count = 1, .call = parameter(exchange, "call")},
        &exchange->reply->file, exchange->error);
}

int answer_exception(struct exchange *exchange)
{
    CLEANUP(buf_done) struct buf yaml = {0};
    const char *uuid = parameter(exchange, "uuid");
    TRY(exchange_load_rules(exchange));
    TRY(exception_write(exchange->db, exchange->rulebook->rules, exchange->request->counters != NULL,
                        uuid ? uuid : "", &yaml, exchange->error));
    json_put(exchange->answer, "yaml", json_text(buf_str(&yaml)));
    return 0;
}
