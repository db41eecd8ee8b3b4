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

int lookup_last_event(sqlite3 *db, int64_t *ret, struct error *error)
{
    return database_integers(db, "SELECT last_event FROM store", NO_CELLS, ret, 1, error);
}

/* Each query is given a position, a sandbox or 0, and the bounds in time. */
struct pages {
    const char *forward, *backward;
};

#define PAGES(select, position)                                                                              \
    {                                                                                                        \
        .forward = select " AND " position " > ?1 ORDER BY " position " LIMIT 200",                          \
        .backward = select " AND " position " < ?1 ORDER BY " position " DESC LIMIT 200"                     \
    }
#define ALERTS(where)                                                                                        \
    "SELECT place AS position, uuid, sandbox, (SELECT id FROM sandbox WHERE key = sandbox) AS id, "          \
    "container_id,"                                                                                          \
    " time_ns, rule, priority, output, action, status AS action_status, count, pid, call,"                   \
    " (SELECT event FROM alert_event WHERE alert = a.id) AS event,"                                          \
    " json_set(body, '$.count', count) AS alert_json FROM alert a WHERE " where                              \
    " +time_ns BETWEEN ?3 AND ?4"
#define GAP_COUNT "(SELECT count(*) FROM gap WHERE gap.sandbox = s.sandbox) AS gaps"

int lookup_page(sqlite3 *db, enum paged what, const struct history_filter *range, int64_t position,
                bool forward, json_t **ret, struct error *error)
{
    static const struct pages all_alerts = PAGES(ALERTS(""), "place");
    static const struct pages alerts_of_one = PAGES(ALERTS("sandbox = ?2 AND"), "+place");
    static const struct pages sandboxes =
        PAGES("SELECT sandbox AS position, *, " GAP_COUNT " FROM sandboxes s"
              " WHERE sandbox BETWEEN ?2 AND iif(?2, ?2, 1 << 62)"
              " AND coalesce(ended_ns, ?3) >= ?3 AND started_ns <= ?4",
              "sandbox");
    /* By the time of their start, so that following sees every sandbox's. */
    static const struct pages calls = PAGES("SELECT l.started_ns AS position, name AS call, l.id >> 32 AS "
                                            "sandbox, s.id, container_id, pid, cmdline,"
                                            " labels AS labels_json, l.started_ns, l.ended_ns, exit_status, "
                                            "verdict FROM call l JOIN sandbox s ON s.key = l.id >> 32"
                                            " WHERE name IS NOT NULL AND ?2 IN (0, l.id >> 32) AND "
                                            "coalesce(l.ended_ns, ?3) >= ?3 AND l.started_ns <= ?4",
                                            "l.started_ns");
    const struct pages *pages = what == PAGED_CALLS ? &calls : &sandboxes;
    if (what == PAGED_ALERTS)
        pages = range->sandbox ? &alerts_of_one : &all_alerts;
    return database_objects(db, forward ? pages->forward : pages->backward,
                            CELLS(cell_int(position), cell_int(range->sandbox), cell_int(range->since),
                                  cell_int(range->until ? range->until : INT64_MAX)),
                            ret, error);
}

int lookup_processes(sqlite3 *db, int64_t key, sqlite3_stmt **statement, struct error *error)
{
    return statement_start(
        db, statement,
        "SELECT p.id - ?1, p.pid, p.started_ns, parent, program, ppid, c.name, g.path,"
        " g.name || iif(g.args <> '', ' ' || g.args, ''), uid, p.ended_ns, p.exit_status, l.name,"
        " CASE WHEN stdio_kinds & 15 IN (?2, ?3) THEN stdin"
        " WHEN stdio_kinds >> 4 & 15 IN (?2, ?3) THEN stdout END FROM process p"
        " LEFT JOIN program g ON g.id = ?1 + program"
        " LEFT JOIN container c ON c.id = ?1 + container LEFT JOIN call l ON l.id = ?1 + p.call"
        " WHERE p.id BETWEEN ?1 AND ?1 + 4294967295 ORDER BY p.id",
        CELLS(cell_int(object_id(key, 0)), cell_int(FILE_IPV4), cell_int(FILE_IPV6)), error);
}

int lookup_process_alerts(sqlite3 *db, int64_t key, json_t **ret, struct error *error)
{
    return database_objects(
        db,
        "SELECT DISTINCT e.process, rule, action, status FROM alert a JOIN alert_event l ON l.alert = a.id"
        " JOIN event e ON e.id = l.event WHERE sandbox = ? AND a.pid AND place",
        CELLS(cell_int(key)), ret, error);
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

int lookup_live_sandboxes(sqlite3 *db, json_t **ret, struct error *error)
{
    return database_objects(
        db,
        "SELECT *, " GAP_COUNT " FROM sandboxes s"
        " WHERE (alerts > 0) IN (0, 1) AND ended_ns IS NULL ORDER BY sandbox DESC LIMIT 100",
        NO_CELLS, ret, error);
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
