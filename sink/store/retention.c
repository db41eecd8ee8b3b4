#include "store/retention.h"

#include "base/units.h"
#include "kinds/gap.h"

#define STEP_TIME (20 * MILLISECOND)
#define CHUNKS_PER_TRIM 16
/* A trim stops early at this share of the size limit, or it would empty a small store. */
#define TRIM_SHARE 64
/* A pass over a sandbox's objects costs as much as they take up, so it waits until this share has been
 * trimmed. */
#define COLLECTION_SHARE 8
/* Ends are not stored in quite the order in which they happen. */
#define END_DISORDER MINUTE

#define ALERTS_PER_TRIM "256"
#define IS_MINOR "(a.action = 'alert' AND a.priority IN ('Warning', 'Notice', 'Informational', 'Debug'))"
#define IS_UNDELIVERED                                                                                       \
    "(a.place IS NULL OR EXISTS (SELECT 1 FROM owed WHERE alert = a.id)"                                     \
    " OR EXISTS (SELECT 1 FROM output o JOIN rejection r ON r.output = o.name AND r.place = a.place))"
#define ALL_DELIVERED "NOT EXISTS (SELECT 1 FROM alert a WHERE a.sandbox = key AND " IS_UNDELIVERED ")"
#define HAS_CHUNKS "EXISTS (SELECT 1 FROM chunk WHERE sandbox = key)"
#define ENDED(alerted) "SELECT key FROM sandbox WHERE (alerts > 0) = " alerted " AND ended_ns"
#define OLDEST " ORDER BY ended_ns LIMIT 1"
#define LARGEST(test) "SELECT key FROM sandbox WHERE bytes > 65536 AND " test " ORDER BY bytes DESC LIMIT 1"
#define OLDEST_CHUNK "(SELECT end_ns FROM chunk WHERE sandbox = key ORDER BY first_row LIMIT 1)"

#define FIRST_WITH_ONLY_MINOR_ALERTS                                                                         \
    ENDED("1")                                                                                               \
    " >= ?4 AND NOT EXISTS (SELECT 1 FROM alert a WHERE a.sandbox = key AND NOT " IS_MINOR ")" OLDEST
#define HAS_SURPLUS_ALERTS "alerts > 2 * " ALERTS_PER_TRIM

enum extent { OLD_EVENTS, EVENTS, SURPLUS_ALERTS, MINOR_ALERTS, EVERYTHING };

/* Each query is given the two cut-off times, the size limit and minor_from, and finds a sandbox. The first
 * that does wins. */
static const struct choice {
    bool for_size;
    enum extent extent;
    const char *sql;
} choices[] = {
    /* A sandbox past its share loses its own history before anyone else loses any. */
    {.for_size = true,
     .extent = EVENTS,
     .sql = LARGEST("bytes > ?3 / iif(alerts > 0, 4, 16) AND " HAS_CHUNKS)},
    {.for_size = true, .extent = SURPLUS_ALERTS, .sql = LARGEST("bytes > ?3 / 4 AND " HAS_SURPLUS_ALERTS)},
    {.for_size = false, .extent = EVERYTHING, .sql = ENDED("0") " < ?1" OLDEST},
    {.for_size = false, .extent = EVERYTHING, .sql = ENDED("1") " < ?2 AND " ALL_DELIVERED OLDEST},
    {.for_size = false,
     .extent = OLD_EVENTS,
     .sql = "SELECT key FROM sandbox WHERE (alerts > 0) IN (0, 1) AND ended_ns IS NULL AND " OLDEST_CHUNK
            " < iif(alerts > 0, ?2, ?1) LIMIT 1"},
    {.for_size = true, .extent = EVERYTHING, .sql = ENDED("0") " > 0" OLDEST},
    {.for_size = true, .extent = EVENTS, .sql = LARGEST("alerts = 0 AND " HAS_CHUNKS)},
    {.for_size = true,
     .extent = EVERYTHING,
     .sql = "SELECT key FROM sandbox WHERE key = (" FIRST_WITH_ONLY_MINOR_ALERTS ") AND " ALL_DELIVERED},
    {.for_size = true,
     .extent = MINOR_ALERTS,
     .sql = LARGEST("bytes > ?3 / 16 AND " ALL_DELIVERED
                    " AND EXISTS (SELECT 1 FROM alert a WHERE a.sandbox = key AND " IS_MINOR
                    " LIMIT 1 OFFSET 16)")},
    {.for_size = true, .extent = EVERYTHING, .sql = ENDED("1") " > 0 AND " ALL_DELIVERED OLDEST},
    {.for_size = true, .extent = EVENTS, .sql = "SELECT sandbox FROM chunk ORDER BY first LIMIT 1"},
    /* From here on, an output may lose an alert. */
    {.for_size = true, .extent = EVERYTHING, .sql = FIRST_WITH_ONLY_MINOR_ALERTS},
    {.for_size = true,
     .extent = MINOR_ALERTS,
     .sql = "SELECT sandbox FROM alert a WHERE " IS_MINOR " ORDER BY id LIMIT 1"},
    {.for_size = true, .extent = SURPLUS_ALERTS, .sql = LARGEST(HAS_SURPLUS_ALERTS)},
    {.for_size = true, .extent = EVERYTHING, .sql = ENDED("1") " > 0" OLDEST},
};

/* What has been trimmed from a sandbox since its objects were last collected. */
struct trim {
    int64_t bytes, latest_end;
    int64_t spared_through; /* each chunk up to this row raised an alert */
};

/* A sandbox keeps one row for each cause, which grows; so does the host, for each day. */
static int record_gap(struct retention *retention, int64_t sandbox, enum gap_cause cause,
                      const int64_t span[static 3], struct error *error)
{
    int64_t from = sandbox ? span[0] : span[0] - span[0] % DAY, earlier;
    struct cell name = cell_text(str_of(gap_cause_names[cause]));
    TRY(database_integers(retention->statements->db,
                          "SELECT min(from_ns) FROM gap WHERE sandbox = ? AND cause = ?",
                          CELLS(cell_int(sandbox), name), &earlier, 1, error));
    counter_add(&retention->counters->gaps[cause], 1);
    return statements_run(retention->statements, PUT_GAP,
                          CELLS(cell_int(sandbox), name, cell_int(sandbox && earlier ? earlier : from),
                                cell_int(span[1]), cell_int(span[2])),
                          error);
}

enum { FIRST, LAST, FIRST_ROW, START, END, BYTES, CHUNK_COLUMNS };
#define CHUNKS "SELECT first, last, first_row, start_ns, end_ns, bytes FROM chunk WHERE sandbox = ?1"

/* For room, chunks with alerts are spared until last. Returns 0 if none is to go. */
static int choose_chunk(sqlite3 *db, int64_t sandbox, struct trim *trim, int64_t before,
                        int64_t chunk[static CHUNK_COLUMNS], struct error *error)
{
    int found = 0;
    if (before == INT64_MAX) {
        struct cell cells[] = {cell_int(sandbox), cell_int(trim->spared_through)};
        TRY(found = database_integers(
                db, CHUNKS " AND first_row > ?2 AND NOT alerted ORDER BY first_row LIMIT 1",
                (struct cells){.items = cells, .count = COUNT(cells)}, chunk, CHUNK_COLUMNS, error));
        if (found) {
            trim->spared_through = chunk[FIRST_ROW];
            return found;
        }
        TRY(database_integers(db, "SELECT max(first_row) FROM chunk WHERE sandbox = ?",
                              CELLS(cell_int(sandbox)), &trim->spared_through, 1, error));
    }
    TRY(found = database_integers(db, CHUNKS " ORDER BY first_row LIMIT 1", CELLS(cell_int(sandbox)), chunk,
                                  CHUNK_COLUMNS, error));
    return found && chunk[END] < before;
}

static int collect_if_due(struct retention *retention, int64_t sandbox, struct trim *trim,
                          struct error *error)
{
    sqlite3 *db = retention->statements->db;
    int64_t left;
    TRY(database_integers(db, "SELECT iif(" HAS_CHUNKS ", bytes, 0) FROM sandbox WHERE key = ?",
                          CELLS(cell_int(sandbox)), &left, 1, error));
    if (trim->bytes * COLLECTION_SHARE < left)
        return 0;
    trim->bytes = 0;
    return collector_begin(&retention->collector, db, sandbox, trim->latest_end, error);
}

static struct trim *trim_of(struct retention *retention, int64_t sandbox)
{
    struct trim *trim = map_get(&retention->trims, (uint64_t)sandbox);
    if (trim)
        return trim;
    trim = calloc(1, sizeof *trim);
    if (trim && map_put(&retention->trims, (uint64_t)sandbox, trim) < 0)
        free(STEAL(trim));
    return trim;
}

/* Removes a run of chunks. */
static int trim_events(struct retention *retention, int64_t sandbox, int64_t before, struct error *error)
{
    sqlite3 *db = retention->statements->db;
    struct trim *trim = trim_of(retention, sandbox);
    int64_t chunk[CHUNK_COLUMNS], span[3] = {0};
    int64_t wanted = retention->limits.max_size ? retention->limits.max_size / TRIM_SHARE : INT64_MAX;
    if (!trim)
        return error_errno(error, ENOMEM, "retention");
    for (int i = 0, found; i < CHUNKS_PER_TRIM && wanted >= 0; i++) {
        TRY(found = choose_chunk(db, sandbox, trim, before, chunk, error));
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
        wanted -= chunk[BYTES];
        trim->bytes += chunk[BYTES];
        trim->latest_end = MAX(trim->latest_end, chunk[END]);
    }
    if (!span[2])
        return 0;
    TRY(record_gap(retention, sandbox, GAP_RETENTION, span, error));
    return collect_if_due(retention, sandbox, trim, error);
}

/* Removes the alerts that `which` selects, saying so if any was still owed to an output. Returns how many. */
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
    TRY(database_integers(retention->statements->db, find_owed, CELLS(cell_int(sandbox)), span, COUNT(span),
                          error));
    if (span[2]) {
        log_warning("the store is full: %" PRId64 " alerts were removed before every output had them",
                    span[2]);
        TRY(record_gap(retention, 0, GAP_UNDELIVERED, span, error));
    }
    TRY(database_execute(retention->statements->db, delete, CELLS(cell_int(sandbox)), error));
    return sqlite3_changes(retention->statements->db);
}

static int delete_sandbox(struct retention *retention, int64_t sandbox, struct error *error)
{
    sqlite3 *db = retention->statements->db;
    int64_t span[4];
    TRY(database_integers(db,
                          "SELECT started_ns, ended_ns, last_row, EXISTS (SELECT 1 FROM chunk"
                          " WHERE sandbox = key LIMIT 1 OFFSET ?2) FROM sandbox WHERE key = ?1",
                          CELLS(cell_int(sandbox), cell_int(CHUNKS_PER_TRIM)), span, COUNT(span), error));
    if (span[3])
        return trim_events(retention, sandbox, INT64_MAX, error);
    free(map_remove(&retention->trims, (uint64_t)sandbox));
    TRY(delete_alerts(retention, sandbox, DELETE_ALERTS("SELECT id FROM alert WHERE sandbox = ?1"), error));
    TRY(database_execute(db,
                         "DELETE FROM event WHERE id IN (SELECT id FROM chunk"
                         " JOIN event ON id BETWEEN first AND last WHERE sandbox = ?1);"
                         "DELETE FROM chunk WHERE sandbox = ?1;"
                         "DELETE FROM gap WHERE sandbox = ?1; DELETE FROM mark WHERE sandbox = ?1;"
                         "DELETE FROM secret_file WHERE sandbox = ?1; DELETE FROM call WHERE " IN_SANDBOX ";"
                         "DELETE FROM call_span WHERE " IN_SANDBOX ";"
                         "DELETE FROM legacy WHERE sandbox = ?1;"
                         "DELETE FROM address_name WHERE sandbox = ?1; DELETE FROM sandbox WHERE key = ?1;"
                         "DELETE FROM phrase WHERE " IN_SANDBOX "; DELETE FROM process WHERE " IN_SANDBOX ";"
                         "DELETE FROM program WHERE " IN_SANDBOX "; DELETE FROM container WHERE " IN_SANDBOX,
                         CELLS(cell_int(sandbox)), error));
    return record_gap(retention, 0, GAP_RETENTION, span, error);
}

#define SOME_ALERTS(test)                                                                                    \
    "SELECT id FROM alert a WHERE sandbox = ?1 AND " test " ORDER BY id LIMIT " ALERTS_PER_TRIM
/* The first alerts tell how it began. */
#define IS_SURPLUS                                                                                           \
    "id >= (SELECT id FROM alert WHERE sandbox = ?1 ORDER BY id LIMIT 1 OFFSET " ALERTS_PER_TRIM ")"

/* The least grave go first. */
static int trim_alerts(struct retention *retention, int64_t sandbox, enum extent extent, struct error *error)
{
    int removed =
        delete_alerts(retention, sandbox, DELETE_ALERTS(SOME_ALERTS(IS_SURPLUS " AND " IS_MINOR)), error);
    if (removed == 0)
        removed = delete_alerts(retention, sandbox, DELETE_ALERTS(SOME_ALERTS(IS_MINOR)), error);
    if (removed == 0 && extent == SURPLUS_ALERTS)
        removed = delete_alerts(retention, sandbox, DELETE_ALERTS(SOME_ALERTS(IS_SURPLUS)), error);
    return MIN(removed, 0);
}

static int remove_from(struct retention *retention, int64_t sandbox, enum extent extent,
                       const int64_t cutoffs[static 2], struct error *error)
{
    int64_t row[3];
    if (extent == EVERYTHING)
        return delete_sandbox(retention, sandbox, error);
    TRY(database_integers(retention->statements->db,
                          "SELECT started_ns, seen_ns, alerts > 0 FROM sandbox WHERE key = ?",
                          CELLS(cell_int(sandbox)), row, COUNT(row), error));
    if (extent == EVENTS || extent == OLD_EVENTS)
        return trim_events(retention, sandbox, extent == OLD_EVENTS ? cutoffs[row[2]] : INT64_MAX, error);
    TRY(trim_alerts(retention, sandbox, extent, error));
    row[2] = 0;
    return record_gap(retention, sandbox, GAP_RETENTION, row, error);
}

int store_measure(sqlite3 *db, struct store_usage *ret, struct error *error)
{
    int64_t sizes[2];
    TRY(database_integers(
        db,
        "SELECT page_count * page_size, (page_count - freelist_count) * page_size FROM pragma_page_count,"
        " pragma_freelist_count, pragma_page_size",
        NO_CELLS, sizes, COUNT(sizes), error));
    *ret = (struct store_usage){.total = sizes[0], .used = sizes[1]};
    return 0;
}

static int begin(struct retention *retention, struct error *error)
{
    if (!retention->removed)
        TRY(database_run(retention->statements->db, "BEGIN IMMEDIATE", error));
    retention->removed = true;
    return 0;
}

static int advance_minor_from(struct retention *retention, struct error *error)
{
    return database_integers(
        retention->statements->db,
        "SELECT coalesce((SELECT ended_ns FROM sandbox WHERE key = (" FIRST_WITH_ONLY_MINOR_ALERTS ")),"
        " (SELECT max(ended_ns) - ?1 FROM sandbox WHERE (alerts > 0) = 1), 0)",
        CELLS(cell_int(END_DISORDER), cell_int(0), cell_int(0), cell_int(retention->minor_from)),
        &retention->minor_from, 1, error);
}

/* Returns 0 if there was nothing to remove. */
static int remove_one(struct retention *retention, struct error *error)
{
    const struct store_limits *limits = &retention->limits;
    sqlite3 *db = retention->statements->db;
    struct store_usage usage;
    TRY(store_measure(db, &usage, error));
    bool over_size = limits->max_size && usage.used > limits->max_size;
    int64_t alert_age =
        limits->max_age && limits->alert_max_age ? MAX(limits->alert_max_age, limits->max_age) : 0;
    int64_t cutoffs[] = {limits->max_age ? retention->now - limits->max_age : 0,
                         alert_age ? retention->now - alert_age : 0};
    for (const struct choice *choice = choices; choice < choices + COUNT(choices); choice++) {
        int64_t sandbox = 0;
        if (choice->for_size ? !over_size : !retention->check_age || !limits->max_age)
            continue;
        if (strstr(choice->sql, "?4"))
            TRY(advance_minor_from(retention, error));
        TRY(database_integers(db, choice->sql,
                              CELLS(cell_int(cutoffs[0]), cell_int(cutoffs[1]), cell_int(limits->max_size),
                                    cell_int(retention->minor_from)),
                              &sandbox, 1, error));
        if (!sandbox)
            continue;
        TRY(begin(retention, error));
        TRY(remove_from(retention, sandbox, choice->extent, cutoffs, error));
        return 1;
    }
    return 0;
}

static int work_for_a_while(struct retention *retention, struct error *error)
{
    int64_t deadline = clock_steady() + STEP_TIME;
    for (int more = 1; more && clock_steady() < deadline;) {
        /* Until the pass is over, the store looks fuller than it is. */
        if (retention->collector.sandbox) {
            TRY(begin(retention, error));
            TRY(collector_step(&retention->collector, retention->statements->db, error));
        } else {
            TRY(more = remove_one(retention, error));
        }
    }
    return retention->removed ? database_run(retention->statements->db, "COMMIT", error) : 0;
}

int retention_step(struct retention *retention, struct error *error)
{
    retention->removed = false;
    int r = work_for_a_while(retention, error);
    if (r < 0)
        retention_done(retention);
    return r;
}

void retention_done(struct retention *retention)
{
    collector_done(&retention->collector);
    map_free_values(&retention->trims);
    retention->minor_from = 0;
}
