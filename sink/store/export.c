#include "store/export.h"

#include <fcntl.h>
#include <stdio.h>

#include "store/row.h"

/* In these, ?1 is the sandbox and ?2 the call's id. */
#define BASE "(?1 << 32)"
#define ITS_CALLS "SELECT id FROM call WHERE name = ?2 AND " IN_SANDBOX
#define ITS_PROCESSES "SELECT id FROM process WHERE " IN_SANDBOX " AND " BASE " + call IN (" ITS_CALLS ")"
#define WITH_ANCESTORS                                                                                       \
    "(WITH RECURSIVE kept (id) AS (" ITS_PROCESSES " UNION SELECT " BASE                                     \
    " + parent FROM kept JOIN process USING (id)"                                                            \
    " UNION SELECT " BASE " + replaced_by FROM kept JOIN process USING (id) WHERE id IN (" ITS_PROCESSES     \
    ")) SELECT id FROM kept)"
#define ITS_EVENTS                                                                                           \
    "chunk CROSS JOIN event ON id BETWEEN first AND last WHERE sandbox = ?1 AND " BASE                       \
    " + process IN (" ITS_CALLS " UNION " ITS_PROCESSES ")"

static const struct table {
    const char *name, *of_sandbox, *of_call; /* the last is NULL if it is the same */
} tables[] = {
    {.name = "sandbox", .of_sandbox = "sandbox WHERE key = ?1"},
    {.name = "container", .of_sandbox = "container WHERE " IN_SANDBOX},
    {.name = "program",
     .of_sandbox = "program WHERE " IN_SANDBOX,
     .of_call =
         "program WHERE id IN (SELECT " BASE " + program FROM process WHERE id IN " WITH_ANCESTORS ")"},
    {.name = "process",
     .of_sandbox = "process WHERE " IN_SANDBOX,
     .of_call = "process WHERE id IN " WITH_ANCESTORS},
    {.name = "call", .of_sandbox = "call WHERE " IN_SANDBOX, .of_call = "call WHERE id IN (" ITS_CALLS ")"},
    {.name = "call_span",
     .of_sandbox = "call_span WHERE " IN_SANDBOX,
     .of_call = "call_span WHERE id IN (" ITS_CALLS ")"},
    {.name = "phrase",
     .of_sandbox = "phrase WHERE " IN_SANDBOX,
     .of_call = "phrase WHERE id IN (SELECT " BASE " + path FROM " ITS_EVENTS " UNION SELECT " BASE
                " + other FROM " ITS_EVENTS ")"},
    {.name = "chunk", .of_sandbox = "chunk WHERE sandbox = ?1"},
    {.name = "event",
     .of_sandbox = "chunk CROSS JOIN event ON id BETWEEN first AND last WHERE sandbox = ?1",
     .of_call = ITS_EVENTS},
    {.name = "alert",
     .of_sandbox = "alert WHERE sandbox = ?1",
     .of_call = "alert WHERE sandbox = ?1 AND call = ?2"},
    {.name = "gap", .of_sandbox = "gap WHERE sandbox = ?1"},
};

/* A chunk has no holes, so each becomes as many as it has runs of events left. */
#define SPLIT_CHUNKS                                                                                         \
    "CREATE TEMP TABLE run AS SELECT min(id), max(id), sandbox, first_row + min(id) - first, start_ns, "     \
    "end_ns, first_phrase,"                                                                                  \
    " last_phrase, alerted, 0, NULL FROM (SELECT *, id - row_number() OVER (ORDER BY id) AS skipped FROM "   \
    "chunk"                                                                                                  \
    " CROSS JOIN event ON id BETWEEN first AND last) GROUP BY first, skipped;"                               \
    "DELETE FROM chunk; INSERT INTO chunk SELECT * FROM run"

static int copy_table(sqlite3 *from, sqlite3 *to, const char *table, const char *where, struct cells cells,
                      struct error *error)
{
    CLEANUP(buf_done) struct buf select = {0}, columns = {0}, values = {0}, insert = {0};
    STATEMENT_AUTO sqlite3_stmt *rows = NULL, *copy = NULL;
    int more;
    buf_printf(&select, "SELECT %s.* FROM %s", table, where);
    TRY(statement_start(from, &rows, buf_text(&select), cells, error));
    for (int i = 0; i < sqlite3_column_count(rows); i++) {
        buf_printf(&columns, "%s%s", i ? ", " : "", sqlite3_column_name(rows, i));
        buf_puts(&values, i ? ", ?" : "?");
    }
    buf_printf(&insert, "INSERT INTO %s (%s) VALUES (%s)", table, buf_text(&columns), buf_text(&values));
    while ((more = statement_step(rows, error)) > 0) {
        TRY(statement_start(to, &copy, buf_text(&insert), NO_CELLS, error));
        for (int i = 0; i < sqlite3_column_count(rows); i++)
            sqlite3_bind_value(copy, i + 1, sqlite3_column_value(rows, i));
        TRY(statement_step(copy, error));
    }
    return more;
}

static int copy_all(sqlite3 *db, const struct export *export, sqlite3 *copy, struct error *error)
{
    TRY(database_run(copy, "PRAGMA journal_mode = DELETE; BEGIN; DELETE FROM store", error));
    TRY(database_run(db, "BEGIN", error));
    TRY(copy_table(db, copy, "store", "store", NO_CELLS, error));
    for (size_t i = 0; i < export->count; i++)
        for (const struct table *table = tables; table < tables + COUNT(tables); table++)
            TRY(copy_table(db, copy, table->name,
                           export->call && table->of_call ? table->of_call : table->of_sandbox,
                           CELLS(cell_int(export->sandboxes[i]), cell_text(str_of(export->call))), error));
    if (export->call)
        TRY(database_run(copy, SPLIT_CHUNKS, error));
    TRY(database_run(db, "COMMIT", error));
    return database_run(copy, "COMMIT", error);
}

int export_to_file(sqlite3 *db, const struct export *export, const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, errno, "%s", path);
    close(fd);
    DATABASE_AUTO sqlite3 *copy = NULL;
    int r = database_open_writer(path, NULL, &copy, error);
    if (r == 0)
        r = copy_all(db, export, copy, error);
    if (r < 0)
        unlink(path);
    return r;
}

int export_to_memory(sqlite3 *db, const struct export *export, struct buf *out, struct error *error)
{
    DATABASE_AUTO sqlite3 *copy = NULL;
    sqlite3_int64 size;
    int64_t page_size;
    char limit[64];
    TRY(database_open_scratch(&copy, error));
    TRY(database_integers(copy, "PRAGMA page_size", NO_CELLS, &page_size, 1, error));
    snprintf(limit, sizeof limit, "PRAGMA max_page_count = %" PRId64, (int64_t)out->limit / page_size - 1);
    TRY(database_run(copy, limit, error));
    TRY(copy_all(db, export, copy, error));
    unsigned char *bytes = sqlite3_serialize(copy, "main", &size, 0);
    out->failed |= !bytes;
    if (bytes)
        buf_add_bytes(out, bytes, (size_t)size);
    sqlite3_free(bytes);
    return out->failed ? error_errno(error, ENOMEM, "export") : 0;
}
