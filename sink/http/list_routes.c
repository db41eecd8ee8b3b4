/* The routes that list, count and group. */
#include "http/exchange.h"
#include "query/page.h"
#include "store/baselines.h"
#include "store/lookup.h"

#define USUAL_ROWS 200
#define ROW_LIMIT 5000

static int open_filter(struct exchange *exchange, struct filter *filter)
{
    struct filter_text text = {.sandbox = parameter(exchange, "sandbox"),
                               .where = parameter(exchange, "where"),
                               .since = parameter(exchange, "since"),
                               .until = parameter(exchange, "until"),
                               .picks = {.call = parameter(exchange, "call"),
                                         .rule = parameter(exchange, "rule"),
                                         .priority = parameter(exchange, "priority"),
                                         .policy = parameter(exchange, "policy"),
                                         .program = parameter(exchange, "program"),
                                         .label = parameter(exchange, "label"),
                                         .outcome = parameter(exchange, "outcome"),
                                         .by = parameter(exchange, "by")}};
    if (text.where)
        TRY(exchange_load_rules(exchange));
    TRY(filter_init(filter, exchange->db, &text, text.where ? exchange->rulebook->rules : NULL,
                    exchange->error));
    if (filter->caveat.len)
        json_put(exchange->answer, "notice", json_text(buf_str(&filter->caveat)));
    return 0;
}

int answer_list(struct exchange *exchange)
{
    CLEANUP(filter_done) struct filter filter = {0};
    struct page_request page = {
        .list = (enum list)exchange->which, .limit = USUAL_ROWS, .from_start = parameter(exchange, "after")};
    const char *timeout = parameter(exchange, "patience");
    if (timeout && duration_parse(str_of(timeout), &page.deadline) < 0)
        return error_set(exchange->error, "patience must be a duration, such as 500ms");
    TRY(open_filter(exchange, &filter));
    page.deadline = timeout ? clock_steady() + MIN(page.deadline, API_TIMEOUT / 2) : 0;
    TRY(exchange_read_number(exchange, "limit", 1, ROW_LIMIT, &page.limit));
    TRY(exchange_read_number(exchange, "through", 1, INT64_MAX, &filter.range.through));
    TRY(exchange_read_number(exchange, "before", 1, INT64_MAX, &page.before));
    TRY(exchange_read_number(exchange, "after", 0, INT64_MAX - 1, &page.after));
    if (parameter(exchange, "count"))
        return page_count(&filter, &page, exchange->answer, exchange->error);
    exchange_set_columns(exchange, list_columns[page.list]);
    return page_read(&filter, &page, exchange->answer, exchange->error);
}

typedef int grouper(sqlite3 *db, const struct history_filter *range, const struct picks *picks, json_t **ret,
                    struct error *error);

static int answer_groups(struct exchange *exchange, grouper *group, const char *columns)
{
    CLEANUP(filter_done) struct filter filter = {0};
    json_t *rows = NULL;
    if (parameter(exchange, "where"))
        return error_set(exchange->error, "alerts cannot be grouped under a condition");
    TRY(open_filter(exchange, &filter));
    TRY(group(exchange->db, &filter.range, &filter.picks, &rows, exchange->error));
    json_put(exchange->answer, "rows", rows);
    exchange_set_columns(exchange, columns);
    return 0;
}

int answer_causes(struct exchange *exchange)
{
    return answer_groups(exchange, rows_causes, CAUSE_COLUMNS);
}

int answer_audit(struct exchange *exchange)
{
    return answer_groups(exchange, rows_audit, AUDIT_COLUMNS);
}

int answer_choices(struct exchange *exchange)
{
    return lookup_choices(exchange->db, exchange->answer, exchange->error);
}

int answer_baselines(struct exchange *exchange)
{
    const char *name = parameter(exchange, "name");
    json_t *rows = NULL;
    TRY(name ? baselines_list_behaviours(exchange->db, name, &rows, exchange->error)
             : baselines_list(exchange->db, &rows, exchange->error));
    json_put(exchange->answer, "rows", rows);
    exchange_set_columns(exchange, name ? BEHAVIOUR_COLUMNS : BASELINE_COLUMNS);
    return 0;
}

int answer_period(struct exchange *exchange)
{
    CLEANUP(filter_done) struct filter filter = {0};
    TRY(open_filter(exchange, &filter));
    json_put(exchange->answer, "since_ns", filter.range.since ? json_integer(filter.range.since) : NULL);
    json_put(exchange->answer, "until_ns", filter.range.until ? json_integer(filter.range.until) : NULL);
    return 0;
}

int answer_fields(struct exchange *exchange)
{
    json_t *rows = json_array();
    const struct field *field;
    for (size_t i = 0; (field = field_at(i)); i++)
        if (field->get && !field_has(field, FIELD_NOT_STORED))
            json_array_append_new(rows, json_pack("{ss,ss}", "field", field->name, "meaning", field->help));
    json_put(exchange->answer, "rows", rows);
    return 0;
}
