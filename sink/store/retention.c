#include "store/retention.h"

#include "track/sandbox.h"

#define STEP_TIME (20 * MILLISECOND)
#define CHUNKS_PER_TRIM 16
#define ALERTS_PER_TRIM "256"
#define IS_UNDELIVERED                                                                                       \
    "(a.place IS NULL OR a.place > (SELECT min(alert) FROM output)"                                          \
    " OR EXISTS (SELECT 1 FROM output o JOIN rejection r ON r.output = o.name AND r.place = a.place))"
#define ALL_DELIVERED "NOT EXISTS (SELECT 1 FROM alert a WHERE a.sandbox = key AND " IS_UNDELIVERED ")"
#define HAS_CHUNKS "EXISTS (SELECT 1 FROM chunk WHERE sandbox = key)"
#define ENDED(alerted) "SELECT key FROM sandbox WHERE (alerts > 0) = " alerted " AND ended_ns"
#define OLDEST " ORDER BY ended_ns LIMIT 1"
#define LARGEST(test) "SELECT key FROM sandbox WHERE bytes > 65536 AND " test " ORDER BY bytes DESC LIMIT 1"
#define OLDEST_CHUNK "(SELECT end_ns FROM chunk WHERE sandbox = key ORDER BY first_row LIMIT 1)"

enum extent { OLD_EVENTS, EVENTS, SURPLUS_ALERTS, EVERYTHING };

/* Each query is given the two cut-off times and the size limit, and finds a sandbox. The first that does
 * wins. */
static const struct choice {
    bool for_size;
    enum extent extent;
    const char *sql;
} choices[] = {
    /* A sandbox past its share loses its own history before anyone else loses any. */
    {true, EVENTS, LARGEST("bytes > ?3 / iif(alerts > 0, 4, 16) AND " HAS_CHUNKS)},
    {true, SURPLUS_ALERTS, LARGEST("bytes > ?3 / 4 AND alerts > 2 * " ALERTS_PER_TRIM)},
    {false, EVERYTHING, ENDED("0") " < ?1" OLDEST},
    {false, EVERYTHING, ENDED("1") " < ?2 AND " ALL_DELIVERED OLDEST},
    {false, OLD_EVENTS,
     "SELECT key FROM sandbox WHERE (alerts > 0) IN (0, 1) AND ended_ns IS NULL AND " OLDEST_CHUNK
     " < iif(alerts > 0, ?2, ?1) LIMIT 1"},
    {true, EVERYTHING, ENDED("0") " > 0" OLDEST},
    {true, EVENTS, LARGEST("alerts = 0 AND " HAS_CHUNKS)},
    {true, EVERYTHING, ENDED("1") " > 0 AND " ALL_DELIVERED OLDEST},
    {true, EVENTS, "SELECT sandbox FROM chunk ORDER BY first LIMIT 1"},
    {true, EVERYTHING, ENDED("1") " > 0" OLDEST},
    {true, SURPLUS_ALERTS, LARGEST("alerts > 2 * " ALERTS_PER_TRIM)},
};

/* A sandbox keeps one row for each cause, which grows; so does the host, for each day. */
static int record_gap(struct retention *retention, int64_t sandbox, enum gap_cause cause,
                      const int64_t span[static 3], struct error *error)
{
    int64_t from = sandbox ? span[0] : span[0] - span[0] % DAY, earlier;
    struct cell name = cell_text(str_of(gap_cause_names[cause]));
    TRY(database_integers(retention->connection->db,
                          "SELECT min(from_ns) FROM gap WHERE sandbox = ? AND cause = ?",
                          CELLS(cell_int(sandbox), name), &earlier, 1, error));
    counter_add(&retention->vitals->gaps[cause], 1);
    return connection_run(retention->connection, PUT_GAP,
                          CELLS(cell_int(sandbox), name, cell_int(sandbox && earlier ? earlier : from),
                                cell_int(span[1]), cell_int(span[2])),
                          error);
}

/* Removes the processes that no remaining event can be about, unless they are near ancestors of others, and
 * then what only they used. Recent containers stay, since the tracker may still refer to them. */
static int trim_objects(sqlite3 *db, int64_t sandbox, int64_t ended_before, int64_t row, struct error *error)
{
    return database_execute(
        db,
        "WITH RECURSIVE needed AS MATERIALIZED (SELECT id FROM process p WHERE " IN_SANDBOX
        "  AND (coalesce(ended_ns, ?2) >= ?2 OR EXISTS (SELECT 1 FROM chunk WHERE sandbox = ?1"
        "   AND first_row < ?3 AND start_ns <= p.ended_ns AND end_ns >= p.started_ns))),"
        " kept(id, generation) AS (SELECT id, 0 FROM needed"
        "  UNION SELECT (?1 << 32) + parent, generation + 1 FROM kept JOIN process USING (id)"
        "  WHERE generation < ?4 AND (?1 << 32) + parent NOT IN needed)"
        "DELETE FROM process WHERE " IN_SANDBOX " AND id NOT IN (SELECT id FROM kept);"
        "DELETE FROM program WHERE " IN_SANDBOX
        " AND id & 4294967295 NOT IN (SELECT program FROM process WHERE " IN_SANDBOX ");"
        "DELETE FROM container WHERE id IN (SELECT id FROM container WHERE " IN_SANDBOX
        "  ORDER BY id DESC LIMIT -1 OFFSET ?5)"
        " AND id & 4294967295 NOT IN (SELECT container FROM process WHERE " IN_SANDBOX ")",
        CELLS(cell_int(sandbox), cell_int(ended_before), cell_int(row), cell_int(ANCESTRY_LIMIT),
              cell_int(4 * SANDBOX_CONTAINER_LIMIT)),
        error);
}

/* Removes a run of chunks, sparing those with alerts until last. Returns 0 if there were none. */
static int trim_events(struct retention *retention, int64_t sandbox, int64_t before, struct error *error)
{
    enum { FIRST, LAST, FIRST_ROW, START, END, BYTES, COLUMNS };
    sqlite3 *db = retention->connection->db;
    int64_t chunk[COLUMNS], span[3] = {0};
    for (int i = 0; i < CHUNKS_PER_TRIM; i++) {
        int found = 0;
        for (int64_t alerted = 0; alerted <= 1 && !found; alerted++)
            TRY(found = database_integers(
                    db,
                    "SELECT first, last, first_row, start_ns, end_ns, bytes FROM chunk WHERE sandbox = ?"
                    " AND alerted <= ? AND end_ns < ? ORDER BY first_row LIMIT 1",
                    CELLS(cell_int(sandbox), cell_int(alerted), cell_int(before)), chunk, COLUMNS, error));
        if (!found)
            break;
        TRY(database_execute(
            db,
            "DELETE FROM event WHERE id BETWEEN ?2 AND ?3;"
            "DELETE FROM chunk WHERE first = ?2;"
            "UPDATE sandbox SET bytes = max(0, bytes - ?5) WHERE key = ?1;"
            "DELETE FROM phrase WHERE id > (?1 << 32) + coalesce((SELECT last_phrase FROM chunk"
            " WHERE sandbox = ?1 AND first_row < ?4 ORDER BY first_row DESC LIMIT 1), 0)"
            " AND id < (?1 << 32) + coalesce((SELECT first_phrase FROM chunk WHERE sandbox = ?1"
            " AND first_row > ?4 ORDER BY first_row LIMIT 1),"
            " (SELECT iif(ended_ns, last_phrase + 1, phrase_floor) FROM sandbox WHERE key = ?1))",
            CELLS(cell_int(sandbox), cell_int(chunk[FIRST]), cell_int(chunk[LAST]),
                  cell_int(chunk[FIRST_ROW]), cell_int(chunk[BYTES])),
            error));
        span[0] = i ? MIN(span[0], chunk[START]) : chunk[START];
        span[1] = MAX(span[1], chunk[END]);
        span[2] += chunk[LAST] - chunk[FIRST] + 1;
    }
    if (!span[2])
        return 0;
    TRY(record_gap(retention, sandbox, GAP_RETENTION, span, error));
    TRY(trim_objects(db, sandbox, span[1], chunk[FIRST_ROW], error));
    return 1;
}

/* Removes the alerts that `which` selects, saying so if any was still owed to an output. */
#define DELETE_ALERTS(which)                                                                                 \
    "SELECT min(time_ns), max(time_ns), count(*) FROM alert a WHERE id IN (" which ") AND " IS_UNDELIVERED,  \
        "DELETE FROM rejection WHERE place IN (SELECT place FROM alert WHERE id IN (" which "));"            \
        "UPDATE sandbox SET (alerts, bytes) = (SELECT alerts - count(*), max(0, bytes - "                    \
        "total(length(body)))"                                                                               \
        " FROM alert WHERE id IN (" which ")) WHERE key = ?1; DELETE FROM alert WHERE id IN (" which ")"

static int delete_alerts(struct retention *retention, int64_t sandbox, const char *find_owed,
                         const char *delete, struct error *error)
{
    int64_t span[3];
    TRY(database_integers(retention->connection->db, find_owed, CELLS(cell_int(sandbox)), span, COUNT(span),
                          error));
    if (span[2]) {
        log_warning("the store is full: %" PRId64 " alerts were removed before every output had them",
                    span[2]);
        TRY(record_gap(retention, 0, GAP_UNDELIVERED, span, error));
    }
    return database_execute(retention->connection->db, delete, CELLS(cell_int(sandbox)), error);
}

static int delete_sandbox(struct retention *retention, int64_t sandbox, struct error *error)
{
    sqlite3 *db = retention->connection->db;
    int64_t span[4];
    TRY(database_integers(db,
                          "SELECT started_ns, ended_ns, last_row, (SELECT count(*) FROM chunk"
                          " WHERE sandbox = key) FROM sandbox WHERE key = ?",
                          CELLS(cell_int(sandbox)), span, COUNT(span), error));
    if (span[3] > CHUNKS_PER_TRIM)
        return trim_events(retention, sandbox, INT64_MAX, error);
    TRY(delete_alerts(retention, sandbox, DELETE_ALERTS("SELECT id FROM alert WHERE sandbox = ?1"), error));
    TRY(database_execute(db,
                         "DELETE FROM event WHERE id IN (SELECT id FROM chunk"
                         " JOIN event ON id BETWEEN first AND last WHERE sandbox = ?1);"
                         "DELETE FROM chunk WHERE sandbox = ?1;"
                         "DELETE FROM gap WHERE sandbox = ?1;"
                         "DELETE FROM sandbox WHERE key = ?1;"
                         "DELETE FROM phrase WHERE " IN_SANDBOX "; DELETE FROM process WHERE " IN_SANDBOX ";"
                         "DELETE FROM program WHERE " IN_SANDBOX "; DELETE FROM container WHERE " IN_SANDBOX,
                         CELLS(cell_int(sandbox)), error));
    return record_gap(retention, 0, GAP_RETENTION, span, error);
}

static int remove_from(struct retention *retention, int64_t sandbox, enum extent extent,
                       const int64_t cutoffs[static 2], struct error *error)
{
    int64_t row[3];
    if (extent == EVERYTHING)
        return delete_sandbox(retention, sandbox, error);
    TRY(database_integers(retention->connection->db,
                          "SELECT started_ns, seen_ns, alerts > 0 FROM sandbox WHERE key = ?",
                          CELLS(cell_int(sandbox)), row, COUNT(row), error));
    if (extent != SURPLUS_ALERTS)
        return trim_events(retention, sandbox, extent == OLD_EVENTS ? cutoffs[row[2]] : INT64_MAX, error);
    /* The first alerts tell how it began, and stay. */
    TRY(delete_alerts(
        retention, sandbox,
        DELETE_ALERTS("SELECT id FROM alert WHERE sandbox = ?1 ORDER BY id LIMIT " ALERTS_PER_TRIM
                      " OFFSET " ALERTS_PER_TRIM),
        error));
    row[2] = 0;
    return record_gap(retention, sandbox, GAP_RETENTION, row, error);
}

static int is_over_size(struct retention *retention, struct error *error)
{
    int64_t used;
    TRY(database_integers(retention->connection->db,
                          "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count,"
                          " pragma_freelist_count, pragma_page_size",
                          NO_CELLS, &used, 1, error));
    counter_set(&retention->vitals->store_bytes, used);
    return retention->limits.max_size && used > retention->limits.max_size;
}

/* Returns 0 if there was nothing to remove. */
static int remove_one(struct retention *retention, bool over_size, struct error *error)
{
    const struct store_limits *limits = &retention->limits;
    sqlite3 *db = retention->connection->db;
    int64_t alert_age =
        limits->max_age && limits->alert_max_age ? MAX(limits->alert_max_age, limits->max_age) : 0;
    int64_t cutoffs[] = {limits->max_age ? retention->now - limits->max_age : 0,
                         alert_age ? retention->now - alert_age : 0};
    for (const struct choice *choice = choices; choice < choices + COUNT(choices); choice++) {
        int64_t sandbox = 0;
        if (choice->for_size ? over_size : retention->check_age && limits->max_age)
            TRY(database_integers(
                db, choice->sql,
                CELLS(cell_int(cutoffs[0]), cell_int(cutoffs[1]), cell_int(limits->max_size)), &sandbox, 1,
                error));
        if (!sandbox)
            continue;
        if (!retention->removed)
            TRY(database_run(db, "BEGIN IMMEDIATE", error));
        retention->removed = true;
        TRY(remove_from(retention, sandbox, choice->extent, cutoffs, error));
        return 1;
    }
    return 0;
}

int retention_step(struct retention *retention, struct error *error)
{
    int64_t deadline = clock_steady() + STEP_TIME;
    for (int more = 1; more && clock_steady() < deadline;) {
        int over_size = is_over_size(retention, error);
        TRY(over_size);
        retention->over_size = over_size;
        TRY(more = remove_one(retention, over_size, error));
    }
    return retention->removed ? database_run(retention->connection->db, "COMMIT", error) : 0;
}
