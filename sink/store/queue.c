#include "store/queue.h"

int queue_read_position(sqlite3 *db, const char *output, struct queue_position *ret,
                        struct formatted *ret_store_id, struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *row = NULL;
    TRY(statement_start(db, &row, "SELECT alert, event, id FROM output, store WHERE name = ?",
                        CELLS(cell_text(str_of(output))), error));
    int found = statement_step(row, error);
    if (found > 0) {
        *ret = (struct queue_position){.alert = sqlite3_column_int64(row, 0),
                                       .event = sqlite3_column_int64(row, 1)};
        str_copy(ret_store_id->text, sizeof ret_store_id->text, column_text(row, 2));
    }
    return found;
}

int queue_visit(sqlite3 *db, const char *output, int64_t after, queue_visitor *visit, void *context,
                struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *rows = NULL;
    int r;
    TRY(statement_start(db, &rows,
                        "SELECT place, json_set(body, '$.count', count) FROM rejection"
                        " JOIN alert USING (place) WHERE rejection.output = ?1 AND resend"
                        " UNION ALL SELECT * FROM (SELECT place, json_set(body, '$.count', count)"
                        " FROM alert WHERE place > ?2 ORDER BY place LIMIT 1000)",
                        CELLS(cell_text(str_of(output)), cell_int(after)), error));
    while ((r = statement_step(rows, error)) > 0) {
        JSON_AUTO json_t *alert = json_parse(column_text(rows, 1));
        if ((r = visit(context, sqlite3_column_int64(rows, 0), alert)) != 0)
            break;
    }
    return MIN(r, 0);
}
