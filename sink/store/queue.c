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

int queue_scan(sqlite3 *db, const char *output, int64_t *position,
               int (*visit)(void *context, struct queue_entry entry), void *context, struct error *error)
{
    enum { PLACE, SANDBOX, PRIORITY };
    STATEMENT_AUTO sqlite3_stmt *rows = NULL;
    int64_t end;
    int more;
    TRY(database_integers(db, "SELECT last_alert FROM store", NO_CELLS, &end, 1, error));
    if (end <= *position)
        return 0;
    TRY(statement_start(db, &rows,
                        "SELECT a.place, a.sandbox, a.priority FROM alert a LEFT JOIN subqueue q"
                        " ON (q.output, q.sandbox, q.priority) = (?1, a.sandbox, a.priority)"
                        " WHERE a.place > ?2 AND a.place <= ?3 AND a.place > coalesce(q.place, 0) ORDER BY 1",
                        CELLS(cell_text(str_of(output)), cell_int(*position), cell_int(end)), error));
    while ((more = statement_step(rows, error)) > 0) {
        int priority = str_index(column_text(rows, PRIORITY), priority_names, PRIORITY_COUNT);
        TRY(visit(context, (struct queue_entry){.place = sqlite3_column_int64(rows, PLACE),
                                                .sandbox = sqlite3_column_int64(rows, SANDBOX),
                                                .priority = MAX(priority, 0)}));
    }
    TRY(more);
    *position = end;
    return 0;
}

#define BODY "json_set(body, '$.count', count)"
#define IN_SUBQUEUE " WHERE sandbox = ?1 AND priority = ?2 AND place <= ?4"

int queue_read(sqlite3 *db, sqlite3_stmt **statement, struct queue_entry from, int64_t last,
               struct queued_alert *ret, struct error *error)
{
    TRY(statement_start(db, statement,
                        "SELECT " BODY ", place, (SELECT min(place) FROM alert" IN_SUBQUEUE
                        " AND place > a.place)"
                        " FROM alert a" IN_SUBQUEUE " AND place >= ?3 ORDER BY place LIMIT 1",
                        CELLS(cell_int(from.sandbox), cell_text(str_of(priority_names[from.priority])),
                              cell_int(from.place), cell_int(last)),
                        error));
    int found = statement_step(*statement, error);
    if (found > 0)
        *ret = (struct queued_alert){.alert = json_parse(column_text(*statement, 0)),
                                     .place = sqlite3_column_int64(*statement, 1),
                                     .next = sqlite3_column_int64(*statement, 2)};
    sqlite3_reset(*statement);
    return found;
}

int queue_read_resent(sqlite3 *db, const char *output, enum resend why, int64_t limit, json_t **ret,
                      struct error *error)
{
    return database_objects(
        db,
        "SELECT place, " BODY " AS alert_json FROM (SELECT place FROM rejection"
        " WHERE output = ? AND resend = ? ORDER BY time_ns LIMIT ?) JOIN alert USING (place)",
        CELLS(cell_text(str_of(output)), cell_int(why), cell_int(limit)), ret, error);
}

int queue_count_deferred(sqlite3 *db, const char *output, int64_t *ret, struct error *error)
{
    return database_integers(db, "SELECT count(*) FROM rejection WHERE output = ? AND resend = ?",
                             CELLS(cell_text(str_of(output)), cell_int(RESEND_DEFERRED)), ret, 1, error);
}
