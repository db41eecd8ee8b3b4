#include "store/export.h"

#include <fcntl.h>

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

static int copy_sandbox(sqlite3 *db, int64_t key, const char *path, struct error *error)
{
    static const char *const tables[][2] = {
        {"store", "store"},
        {"sandbox", "sandbox WHERE key = ?1"},
        {"container", "container WHERE " IN_SANDBOX},
        {"program", "program WHERE " IN_SANDBOX},
        {"process", "process WHERE " IN_SANDBOX},
        {"call", "call WHERE " IN_SANDBOX},
        {"phrase", "phrase WHERE " IN_SANDBOX},
        {"chunk", "chunk WHERE sandbox = ?1"},
        {"event", "chunk CROSS JOIN event ON id BETWEEN first AND last WHERE sandbox = ?1"},
        {"alert", "alert WHERE sandbox = ?1"},
        {"gap", "gap WHERE sandbox = ?1"},
    };
    DATABASE_AUTO sqlite3 *copy = NULL;
    TRY(database_open_writer(path, &copy, error));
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
    int r = copy_sandbox(db, key, path, error);
    if (r < 0)
        unlink(path);
    return r;
}
