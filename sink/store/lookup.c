#include "store/lookup.h"

#include "store/row.h"

#define SELECT_WHERE(test) "SELECT key, id FROM sandbox WHERE " test " ORDER BY key"
#define HAS_CONTAINER(test) "key IN (SELECT id >> 32 FROM container WHERE " test ")"
#define STARTS(column) "substr(" column ", 1, length(?1)) = ?1"

int lookup_sandboxes_named(sqlite3 *db, enum naming naming, const char *name, json_t **ret,
                           struct error *error)
{
    static const char *const queries[NAMING_COUNT] = {
        [NAMED_BY_KEY] = SELECT_WHERE("key = substr(?1, 2) AND ?1 GLOB '@[0-9]*'"),
        [NAMED_BY_ID] = SELECT_WHERE("id = ?1"),
        [NAMED_BY_CONTAINER] = SELECT_WHERE(HAS_CONTAINER("name = ?1")),
        [NAMED_BY_POD] = SELECT_WHERE("?1 IN (json_extract(facts, '$.pod'), json_extract(facts, "
                                      "'$.namespace') || '/' || json_extract(facts, '$.pod'))"),
        [NAMED_BY_PREFIX] = SELECT_WHERE(STARTS("id") " OR " HAS_CONTAINER(STARTS("name"))),
    };
    return database_objects(db, queries[naming], CELLS(cell_text(str_of(name))), ret, error);
}

int lookup_alerts_named(sqlite3 *db, const char *start, json_t **ret, struct error *error)
{
    return database_objects(db,
                            "SELECT uuid, sandbox, call FROM alert WHERE length(?1) >= 8 AND uuid BETWEEN "
                            "lower(?1) AND lower(?1) || '~' LIMIT 2",
                            CELLS(cell_text(str_trim(str_of(start)))), ret, error);
}

int lookup_call_input(sqlite3 *db, int64_t key, const char *call, json_t **ret, struct error *error)
{
    return database_objects(db,
                            "SELECT json_array(json(input)) AS input_json FROM call WHERE name = ? AND +id "
                            ">> 32 = ? ORDER BY started_ns DESC LIMIT 1",
                            CELLS(cell_text(str_of(call)), cell_int(key)), ret, error);
}

int lookup_last_event(sqlite3 *db, int64_t *ret, struct error *error)
{
    return database_integers(db, "SELECT last_event FROM store", NO_CELLS, ret, 1, error);
}

int lookup_version(sqlite3 *db, int64_t *ret, struct error *error)
{
    return database_integers(db, "SELECT last_event + last_alert + last_sandbox FROM store", NO_CELLS, ret, 1,
                             error);
}

int lookup_processes(sqlite3 *db, int64_t key, const struct call_span *span, sqlite3_stmt **statement,
                     struct error *error)
{
    return statement_start(
        db, statement,
        "SELECT p.id - ?1, p.pid, p.started_ns, p.parent, p.program, p.ppid, c.name, g.path,"
        " g.name || iif(g.args <> '', ' ' || g.args, ''), p.uid,"
        " iif(own.id, iif(own.replaced_by, NULL, own.ended_ns), p.ended_ns), coalesce(own.exit_status, "
        "p.exit_status), l.name,"
        " CASE WHEN stdio_kinds & 15 IN (?2, ?3) THEN stdin"
        " WHEN stdio_kinds >> 4 & 15 IN (?2, ?3) THEN stdout END, g.name, g.args, g.arguments, own.id FROM "
        "process p"
        " LEFT JOIN process own ON " IS_SERVING_ROW " AND own.id = ?1 + p.replaced_by"
        " LEFT JOIN program g ON g.id = ?1 + p.program"
        " LEFT JOIN container c ON c.id = ?1 + p.container LEFT JOIN call l ON l.id = ?1 + p.call"
        " WHERE p.id BETWEEN ?1 + ?4 AND ?1 + ?5 ORDER BY p.id",
        CELLS(cell_int(object_id(key, 0)), cell_int(FILE_IPV4), cell_int(FILE_IPV6),
              cell_int(span->first_object), cell_int(span->last_object)),
        error);
}

int lookup_process_alerts(sqlite3 *db, int64_t key, const char *call, json_t **ret, struct error *error)
{
    return database_objects(
        db,
        "SELECT DISTINCT e.process, rule, action, status FROM alert a JOIN alert_event l ON l.alert = a.id"
        " JOIN event e ON e.id = l.event WHERE sandbox = ?1 AND a.pid AND place AND (?2 IS NULL OR a.call = "
        "?2) ORDER BY a.id",
        CELLS(cell_int(key), cell_text(str_of(call))), ret, error);
}

int lookup_summary(sqlite3 *db, struct store_summary *ret, struct error *error)
{
    int64_t row[4];
    TRY(database_integers(
        db,
        "SELECT min(started_ns) FILTER (WHERE started_ns > 0), max(seen_ns) FILTER (WHERE started_ns > 0),"
        " count(*), count(*) - count(ended_ns) FROM sandbox",
        NO_CELLS, row, COUNT(row), error));
    *ret = (struct store_summary){
        .first_start = row[0], .last_seen = row[1], .sandboxes = row[2], .live_sandboxes = row[3]};
    return 0;
}

#define CHOICES_OF(name, select)                                                                             \
    "'" name "', (SELECT json_group_array(choice) FROM (SELECT DISTINCT * FROM (" select                     \
    ") WHERE choice IS NOT NULL ORDER BY 1 LIMIT 500))"
#define LABELS_OF(view, newest)                                                                              \
    "SELECT j.key || '=' || j.value AS choice FROM (SELECT labels FROM " view " ORDER BY " newest            \
    " DESC LIMIT 5000), json_each(labels) j"

int lookup_choices(sqlite3 *db, json_t *choices, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    /* clang-format off */
    TRY(database_objects(db, "SELECT json_object("
        CHOICES_OF("rule", "SELECT rule AS choice FROM alert") ","
        CHOICES_OF("outcome", "SELECT action || ':' || status AS choice FROM alert WHERE place") ","
        CHOICES_OF("policy", "SELECT policy AS choice FROM sandboxes") ","
        CHOICES_OF("label", LABELS_OF("sandboxes", "sandbox") " UNION " LABELS_OF("call", "started_ns"))
        ") AS choices_json", NO_CELLS, &rows, error));
    /* clang-format on */
    json_object_update(choices, json_at(json_array_get(rows, 0), "choices"));
    return 0;
}

#define SERIES(table, time, amount)                                                                          \
    "SELECT (" time " - ?1) / ?2 AS bucket, sum(" amount ") AS count FROM " table " WHERE " time             \
    " >= ?1 GROUP BY 1"

int lookup_chart(sqlite3 *db, int64_t start, int64_t step, json_t *chart, struct error *error)
{
    static const struct {
        const char *name, *sql;
    } series[] = {
        {.name = "events", .sql = SERIES("chunk", "end_ns", "last - first + 1")},
        {.name = "alerts", .sql = SERIES("alert", "time_ns", "1")},
        {.name = "gaps", .sql = SERIES("gap", "to_ns", "1")},
    };
    for (size_t i = 0; i < COUNT(series); i++) {
        json_t *rows = NULL;
        TRY(database_objects(db, series[i].sql, CELLS(cell_int(start), cell_int(step)), &rows, error));
        json_put(chart, series[i].name, rows);
    }
    return 0;
}

int lookup_repeats(sqlite3 *db, int64_t key, json_t **ret, struct error *error)
{
    return database_objects(
        db,
        "SELECT count(DISTINCT s.key) AS kills, min(time_ns) AS first_ns, max(time_ns) AS last_ns FROM "
        "sandbox this"
        " CROSS JOIN sandbox s ON (s.alerts > 0) = 1 AND coalesce(json_extract(s.facts, '$.pod_uid'), s.id) ="
        " coalesce(json_extract(this.facts, '$.pod_uid'), this.id)"
        " CROSS JOIN alert ON alert.sandbox = s.key WHERE this.key = ? AND action = 'kill' AND status = "
        "'done'",
        CELLS(cell_int(key)), ret, error);
}
