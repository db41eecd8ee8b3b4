/* The routes for a responder's own SQL. */
#include <stdio.h>

#include "base/units.h"
#include "http/exchange.h"
#include "http/rows_file.h"
#include "query/sql.h"
#include "store/memory_limit.h"

#define ROW_LIMIT 1000
/* It has room for a call's longest input, escaped. */
#define VALUE_LIMIT (4 * MIB)
/* One comparison cannot be interrupted, and costs the product of the two lengths. */
#define PATTERN_LIMIT KIB
#define RESULT_LIMIT (8 * MIB)
#define MEMORY_LIMIT (32 * MIB)
#define COLUMN_LIMIT 100
#define PARAMETER_LIMIT 32
/* JavaScript's numbers lose digits past this. */
#define LARGEST_EXACT (INT64_C(1) << 53)

struct result {
    struct exchange *exchange;
    json_t *columns;
    int64_t to_skip;
    size_t size;
    struct rows_file file; /* its type is NULL unless this is a download */
};

int answer_queries(struct exchange *exchange)
{
    json_put(exchange->answer, "rows", sql_saved_queries());
    return 0;
}

static void spell_large_integers(json_t *row)
{
    const char *name;
    json_t *value;
    json_object_foreach (row, name, value)
        if (json_integer_value(value) > LARGEST_EXACT || json_integer_value(value) < -LARGEST_EXACT)
            json_object_set_new(row, name, json_sprintf("%" PRId64, (int64_t)json_integer_value(value)));
}

static int take_row(void *context, json_t *row)
{
    struct result *result = context;
    struct exchange *exchange = result->exchange;
    json_t *rows = json_at(exchange->answer, "rows");
    if (result->to_skip && result->to_skip--)
        return 0;
    if (result->file.type) {
        rows_file_add(&result->file, result->columns, row, &exchange->reply->file);
        return exchange->reply->file.failed ? -EFBIG : 0;
    }
    if (parameter(exchange, "exact"))
        spell_large_integers(row);
    result->size += json_dumpb(row, NULL, 0, JSON_COMPACT);
    return json_array_size(rows) < ROW_LIMIT && result->size < RESULT_LIMIT ? append_row(rows, row) : -EFBIG;
}

/* They are "parameter", "parameter2" and so on. */
static size_t gather_parameters(const struct exchange *exchange, const char *values[static PARAMETER_LIMIT])
{
    char name[32] = "parameter";
    size_t count = 0;
    while (count < PARAMETER_LIMIT && (values[count] = parameter(exchange, name)))
        snprintf(name, sizeof name, "parameter%zu", ++count + 1);
    return count;
}

int answer_sql(struct exchange *exchange)
{
    const char *query = parameter(exchange, "query"), *format = parameter(exchange, "format"),
               *values[PARAMETER_LIMIT];
    struct result result = {.exchange = exchange};
    if (!query)
        return error_set(exchange->error, "give a query");
    if (format)
        TRY(rows_file_init(&result.file, format, exchange->error));
    TRY(exchange_read_number(exchange, "offset", 0, INT64_MAX, &result.to_skip));
    json_put(exchange->answer, "rows", json_array());
    sqlite3_limit(exchange->db, SQLITE_LIMIT_LENGTH, VALUE_LIMIT);
    sqlite3_limit(exchange->db, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, PATTERN_LIMIT);
    sqlite3_limit(exchange->db, SQLITE_LIMIT_COLUMN, COLUMN_LIMIT);
    memory_limit_set(MEMORY_LIMIT);
    int r =
        sql_run(exchange->db, query, &(struct strings){values, gather_parameters(exchange, values)},
                &result.columns, &(struct row_sink){.row = take_row, .context = &result}, exchange->error);
    bool is_too_large = r < 0 && memory_limit_was_reached();
    memory_limit_set(0);
    json_put(exchange->answer, "columns", result.columns);
    json_put(exchange->answer, "truncated", json_boolean(r == -EFBIG));
    if (is_too_large)
        return error_set(exchange->error,
                         "the query needs more than %s of memory; simplify it, or use the command line",
                         size_format(MEMORY_LIMIT).text);
    if (r == -ENOSPC)
        return error_errno(exchange->error, ENOSPC, "the query needs room on the store's disk");
    if (r == -EIO) /* the query's own fault, most likely */
        return -EINVAL;
    if (!format)
        return r == -EFBIG ? 0 : r;
    rows_file_end(&result.file, result.columns, &exchange->reply->file);
    exchange->reply->type = result.file.type;
    exchange->reply->extension = result.file.extension;
    return r;
}
