#include "store/export.h"

#include <fcntl.h>
#include <stdio.h>

#include "store/row.h"

static int copy_table(sqlite3 *from, sqlite3 *to, const char *table, const char *where, int64_t key,
                      struct error *error)
{
    CLEANUP(buf_done) struct buf select = {0}, columns = {0}, values = {0}, insert = {0};
    STATEMENT_AUTO sqlite3_stmt *rows = NULL, *copy = NULL;
    int more;
    buf_printf(&select, "SELECT %s.* FROM %s", table, where);
    TRY(statement_start(from, &rows, buf_text(&select), CELLS(cell_int(key)), error));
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

static int copy_sandbox(sqlite3 *db, int64_t key, sqlite3 *copy, struct error *error)
{
    static const char *const tables[][2] = {
        {"store", "store"},
        {"sandbox", "sandbox WHERE key = ?1"},
        {"container", "container WHERE " IN_SANDBOX},
        {"program", "program WHERE " IN_SANDBOX},
        {"process", "process WHERE " IN_SANDBOX},
        {"call", "call WHERE " IN_SANDBOX},
        {"call_span", "call_span WHERE " IN_SANDBOX},
        {"phrase", "phrase WHERE " IN_SANDBOX},
        {"chunk", "chunk WHERE sandbox = ?1"},
        {"event", "chunk CROSS JOIN event ON id BETWEEN first AND last WHERE sandbox = ?1"},
        {"alert", "alert WHERE sandbox = ?1"},
        {"gap", "gap WHERE sandbox = ?1"},
    };
    TRY(database_run(copy, "PRAGMA journal_mode = DELETE; BEGIN; DELETE FROM store", error));
    TRY(database_run(db, "BEGIN", error));
    for (size_t i = 0; i < COUNT(tables); i++)
        TRY(copy_table(db, copy, tables[i][0], tables[i][1], key, error));
    TRY(database_run(db, "COMMIT", error));
    return database_run(copy, "COMMIT", error);
}

int export_sandbox(sqlite3 *db, int64_t key, const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, errno, "%s", path);
    close(fd);
    DATABASE_AUTO sqlite3 *copy = NULL;
    int r = database_open_writer(path, &copy, error);
    if (r == 0)
        r = copy_sandbox(db, key, copy, error);
    if (r < 0)
        unlink(path);
    return r;
}

int export_sandbox_to_memory(sqlite3 *db, int64_t key, struct buf *out, struct error *error)
{
    DATABASE_AUTO sqlite3 *copy = NULL;
    sqlite3_int64 size;
    int64_t page_size;
    char limit[64];
    TRY(database_open_scratch(&copy, error));
    TRY(database_integers(copy, "PRAGMA page_size", NO_CELLS, &page_size, 1, error));
    snprintf(limit, sizeof limit, "PRAGMA max_page_count = %" PRId64, (int64_t)out->limit / page_size - 1);
    TRY(database_run(copy, limit, error));
    TRY(copy_sandbox(db, key, copy, error));
    unsigned char *bytes = sqlite3_serialize(copy, "main", &size, 0);
    out->failed |= !bytes;
    if (bytes)
        buf_add_bytes(out, bytes, (size_t)size);
    sqlite3_free(bytes);
    return out->failed ? error_errno(error, ENOMEM, "export") : 0;
}
