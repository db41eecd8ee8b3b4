#include "store/collector.h"

#include "store/row.h"
#include "track/sandbox.h"

#define SLICE 2048
/* The tracker may still refer to recent containers. */
#define CONTAINERS_KEPT (4 * SANDBOX_CONTAINER_LIMIT)

struct span {
    int64_t start, end;
};

static int load_spans(struct collector *collector, sqlite3 *db, struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *chunks = NULL;
    int64_t latest_end = INT64_MIN;
    int more;
    TRY(statement_start(db, &chunks,
                        "SELECT start_ns, end_ns FROM chunk WHERE sandbox = ? AND start_ns < ? ORDER BY 1",
                        CELLS(cell_int(collector->sandbox), cell_int(collector->ended_before)), error));
    while ((more = statement_step(chunks, error)) > 0) {
        latest_end = MAX(latest_end, sqlite3_column_int64(chunks, 1));
        struct span span = {.start = sqlite3_column_int64(chunks, 0), .end = latest_end};
        BUF_PUSH(&collector->spans, span);
    }
    return collector->spans.failed ? error_errno(error, ENOMEM, "retention") : more;
}

int collector_begin(struct collector *collector, sqlite3 *db, int64_t sandbox, int64_t ended_before,
                    struct error *error)
{
    assert(!collector->sandbox);
    *collector = (struct collector){.sandbox = sandbox, .ended_before = ended_before};
    /* Not the sandbox's last_object, which can be ahead of what has been written. */
    TRY(database_integers(db,
                          "SELECT max(id) FROM (SELECT max(id) AS id FROM process WHERE " IN_SANDBOX
                          " UNION ALL SELECT max(id) FROM call WHERE " IN_SANDBOX ")",
                          CELLS(cell_int(sandbox)), &collector->cursor, 1, error));
    return load_spans(collector, db, error);
}

static bool overlaps_events(const struct collector *collector, int64_t started, int64_t ended)
{
    const struct span *spans = BUF_ITEMS(&collector->spans, const struct span);
    size_t low = 0, high = BUF_COUNT(&collector->spans, struct span);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (spans[middle].start <= ended)
            low = middle + 1;
        else
            high = middle;
    }
    return low && spans[low - 1].end >= started;
}

/* The distance counts from 1. */
static int mark(struct collector *collector, int64_t number, uintptr_t distance)
{
    uint64_t id = (uint64_t)object_id(collector->sandbox, (uint32_t)number);
    uintptr_t known = map_get_number(&collector->needed, id);
    return !number || (known && known <= distance) ? 0 : map_put_number(&collector->needed, id, distance);
}

/* For a process or a call. */
static bool may_have_events(const struct collector *collector, sqlite3_stmt *row)
{
    enum { STARTED = 1, ENDED };
    int64_t ended = sqlite3_column_int64(row, ENDED);
    return sqlite3_column_type(row, ENDED) == SQLITE_NULL || ended >= collector->ended_before ||
           overlaps_events(collector, sqlite3_column_int64(row, STARTED), ended);
}

/* Each judge says whether the object on the row stays. */
static int judge_process(struct collector *collector, sqlite3_stmt *row, uintptr_t distance)
{
    enum { PARENT = 3, PROGRAM, CONTAINER, CALL };
    if (may_have_events(collector, row))
        distance = 1;
    if (!distance)
        return false;
    if (distance <= ANCESTRY_LIMIT)
        TRY(mark(collector, sqlite3_column_int64(row, PARENT), distance + 1));
    TRY(mark(collector, sqlite3_column_int64(row, PROGRAM), 1));
    TRY(mark(collector, sqlite3_column_int64(row, CONTAINER), 1));
    TRY(mark(collector, sqlite3_column_int64(row, CALL), 1));
    return true;
}

static int judge_program(struct collector *collector, sqlite3_stmt *row, uintptr_t distance)
{
    return distance > 0;
}

static int judge_call(struct collector *collector, sqlite3_stmt *row, uintptr_t distance)
{
    return distance || may_have_events(collector, row);
}

static int judge_container(struct collector *collector, sqlite3_stmt *row, uintptr_t distance)
{
    return collector->containers_kept++ < CONTAINERS_KEPT || distance;
}

#define IN_SLICE " WHERE id > ? AND id <= ? ORDER BY id DESC"
/* A row that serves a call has its events for as long as that lasts. */
#define LIFE_OF_PROCESS "coalesce(l.started_ns, p.started_ns), iif(l.id, l.ended_ns, p.ended_ns)"
#define SERVED_CALL " LEFT JOIN call l ON " IS_SERVING_ROW " AND l.id = (p.id >> 32 << 32) + p.call"

static const struct kind {
    const char *select, *delete;
    int (*judge)(struct collector *collector, sqlite3_stmt *row, uintptr_t distance);
} kinds[] = {
    {.select = "SELECT p.id, " LIFE_OF_PROCESS ", parent, program, container, call FROM process p" SERVED_CALL
               " WHERE p.id > ? AND p.id <= ? ORDER BY p.id DESC",
     .delete = "DELETE FROM process WHERE id = ?",
     .judge = judge_process},
    {.select = "SELECT id FROM program" IN_SLICE,
     .delete = "DELETE FROM program WHERE id = ?",
     .judge = judge_program},
    {.select = "SELECT id, started_ns, ended_ns FROM call" IN_SLICE,
     .delete = "DELETE FROM call WHERE id = ?",
     .judge = judge_call},
    {.select = "SELECT id FROM container" IN_SLICE,
     .delete = "DELETE FROM container WHERE id = ?",
     .judge = judge_container},
};

static int collect_kind(struct collector *collector, sqlite3 *db, const struct kind *kind, int64_t above,
                        struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *rows = NULL, *delete = NULL;
    CLEANUP(buf_done) struct buf doomed = {0};
    int more;
    TRY(statement_start(db, &rows, kind->select, CELLS(cell_int(above), cell_int(collector->cursor)), error));
    while ((more = statement_step(rows, error)) > 0) {
        int64_t id = sqlite3_column_int64(rows, 0);
        int stays = kind->judge(collector, rows, (uintptr_t)map_remove(&collector->needed, (uint64_t)id));
        if (stays < 0)
            return error_errno(error, stays, "retention");
        if (!stays)
            BUF_PUSH(&doomed, id);
    }
    TRY(more);
    for (size_t i = 0; i < BUF_COUNT(&doomed, int64_t); i++) {
        TRY(statement_start(db, &delete, kind->delete, CELLS(cell_int(BUF_ITEMS(&doomed, int64_t)[i])),
                            error));
        TRY(statement_step(delete, error));
    }
    return 0;
}

int collector_step(struct collector *collector, sqlite3 *db, struct error *error)
{
    int64_t lowest = object_id(collector->sandbox, 0), above;
    /* The numbers that earlier passes freed are stepped over. */
    TRY(database_integers(db,
                          "SELECT id FROM process WHERE id > ?1 AND id <= ?2 UNION ALL SELECT id FROM call "
                          "WHERE id > ?1 AND id <= ?2"
                          " ORDER BY id DESC LIMIT 1 OFFSET ?3",
                          CELLS(cell_int(lowest), cell_int(collector->cursor), cell_int(SLICE)), &above, 1,
                          error));
    above = MAX(above, lowest);
    for (size_t i = 0; i < COUNT(kinds); i++)
        TRY(collect_kind(collector, db, &kinds[i], above, error));
    collector->cursor = above;
    if (above == lowest)
        collector_done(collector);
    return 0;
}

void collector_done(struct collector *collector)
{
    buf_done(&collector->spans);
    map_done(&collector->needed);
    *collector = (struct collector){0};
}
