#include "store/database.h"

#include <fcntl.h>
#include <stdio.h>

#include <sys/stat.h>

#include "base/assets.h"
#include "base/units.h"
#include "decode/event_type.h"

#define MIGRATIONS "schema/migrations/"
#define BUSY_TIMEOUT_MS 2000
#define STEPS_PER_BEAT 10000

/* Migration N brings a file to format N. */
static const char *migration(int64_t version)
{
    char name[64];
    snprintf(name, sizeof name, MIGRATIONS "%03" PRId64 ".sql", version);
    assert(!asset_find(name).ptr == (version > STORE_FORMAT));
    return asset_find(name).ptr;
}

int database_set_aside(const char *path, struct error *error)
{
    static const char *const suffixes[] = {"-shm", "-wal", ""};
    char from[PATH_MAX], to[PATH_MAX];
    struct formatted when = time_local(clock_wall(), "%Y%m%dT%H%M%S", 6);
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        snprintf(from, sizeof from, "%s%s", path, suffixes[i]);
        snprintf(to, sizeof to, "%s.corrupt-%s%s", path, when.text, suffixes[i]);
        if (rename(from, to) < 0 && errno != ENOENT)
            return error_errno(error, errno, "cannot set aside %s", from);
    }
    log_error("the store is corrupt; it has been set aside as %s, and a new one begun", to);
    return 0;
}

/* SQLite calls a read that fails with EIO corruption, though the file may be sound and the fault may pass. */
static bool has_failed_to_read(sqlite3 *db)
{
    sqlite3_file *log = NULL;
    int in_file = 0, in_log = 0;
    sqlite3_file_control(db, NULL, SQLITE_FCNTL_LAST_ERRNO, &in_file);
    sqlite3_file_control(db, NULL, SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (log && log->pMethods)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &in_log);
    return in_file == EIO || in_log == EIO;
}

int database_error(sqlite3 *db, struct error *error)
{
    int code = sqlite3_errcode(db);
    error_format(error, "%s", sqlite3_errmsg(db));
    if (code == SQLITE_CORRUPT && has_failed_to_read(db)) {
        error_format(error, "the disk cannot be read");
        return -ENXIO;
    }
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        return -EUCLEAN;
    bool is_from_system = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;
    if (code == SQLITE_FULL ||
        (is_from_system && (sqlite3_system_errno(db) == ENOSPC || sqlite3_system_errno(db) == EDQUOT)))
        return -ENOSPC;
    return code == SQLITE_INTERRUPT ? -EINTR : -EIO;
}

int database_run(sqlite3 *db, const char *sql, struct error *error)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : database_error(db, error);
}

static int open_file(const char *name, int flags, sqlite3 **ret, struct error *error)
{
    sqlite3_close_v2(*ret);
    if (sqlite3_open_v2(name, ret, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return database_error(*ret, error);
    sqlite3_busy_timeout(*ret, BUSY_TIMEOUT_MS);
    sqlite3_db_config(*ret, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    return 0;
}

/* Application id, version, and the number of tables. */
static int read_format(sqlite3 *db, int64_t format[static 3], struct error *error)
{
    return database_integers(
        db, "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version",
        NO_CELLS, format, 3, error);
}

static int migrate(sqlite3 *db, int64_t version, struct error *error)
{
    char stamp[96];
    int64_t types = 0; /* their numbers have no hole, so those that are stored are the first */
    if (version)
        TRY(database_integers(db, "SELECT count(*) FROM event_type", NO_CELLS, &types, 1, error));
    if (version == STORE_FORMAT && types >= event_type_count())
        return 0;
    TRY(database_run(db, "BEGIN IMMEDIATE", error));
    for (; migration(version + 1); version++)
        TRY(database_run(db, migration(version + 1), error));
    for (; types < event_type_count(); types++)
        TRY(database_execute(db, "INSERT INTO event_type (id, name) VALUES (?, ?)",
                             CELLS(cell_int(types), cell_text(str_of(event_type_name((unsigned)types)))),
                             error));
    snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64 "; COMMIT",
             STORE_APPLICATION_ID, version);
    return database_run(db, stamp, error);
}

static int show_progress(void *beat)
{
    counter_set(beat, clock_steady());
    return 0;
}

static int open_writer(const char *path, counter *beat, sqlite3 **db, struct error *error)
{
    int64_t format[3];
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    closep(&fd);
    TRY(open_file(path, SQLITE_OPEN_READWRITE, db, error));
    /* Until we know that the file is sound, closing must not write the WAL into it. */
    sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    TRY(database_run(*db, "PRAGMA page_size = 8192", error));
    TRY(read_format(*db, format, error));
    if (format[2])
        TRY(store_file_check_format("the file", format[0], format[1], error));
    else
        TRY(database_run(*db, "PRAGMA auto_vacuum = INCREMENTAL", error));
    /* Before WAL mode, so that a new file's header says what it is. */
    sqlite3_progress_handler(*db, STEPS_PER_BEAT, beat ? show_progress : NULL, (void *)beat);
    TRY(migrate(*db, format[1], error));
    sqlite3_progress_handler(*db, 0, NULL, NULL);
    return database_run(*db,
                        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY;"
                        "PRAGMA cache_size = -3072; PRAGMA secure_delete = OFF",
                        error);
}

/* A reader shares an index of the WAL with others, in a file that a full or read-only disk does not let it
 * make. With no writer, it can keep that index to itself, or needs none. */
static int open_unshared(const char *path, sqlite3 **db, struct error *error)
{
    CLEANUP(buf_done) struct buf uri = {0};
    struct stat status;
    char wal[PATH_MAX + sizeof "-wal"], real[PATH_MAX];
    snprintf(wal, sizeof wal, "%s-wal", realpath(path, real) ? real : path);
    bool exists = stat(wal, &status) == 0, has_wal = exists && status.st_size;
    if (has_wal && access(wal, R_OK) < 0)
        return error_errno(error, errno, "cannot read its newest records in %s", wal);
    if (exists && store_file_is_locked(path))
        return error_set(error, "it is being written, and reading it then needs access to its -shm file");
    buf_puts(&uri, "file:");
    for (const char *c = path; *c; c++)
        buf_printf(&uri, "%%%02x", (unsigned char)*c);
    buf_puts(&uri, has_wal ? "?frozen=1&vfs=unix-none" : "?frozen=1&immutable=1");
    TRY(open_file(buf_text(&uri), SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, db, error));
    sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return database_run(*db, "PRAGMA locking_mode = EXCLUSIVE", error);
}

bool database_is_frozen(sqlite3 *db)
{
    return sqlite3_uri_boolean(sqlite3_db_filename(db, "main"), "frozen", false);
}

static int open_reader(const char *path, sqlite3 **db, struct error *error)
{
    int64_t format[3];
    TRY(open_file(path, SQLITE_OPEN_READONLY, db, error));
    int r = read_format(*db, format, error);
    if (r == -EIO || r == -ENOSPC) {
        TRY(open_unshared(path, db, error));
        r = read_format(*db, format, error);
    }
    TRY(r);
    TRY(store_file_check_format("the file", format[0], format[1], error));
    char adapter[64];
    snprintf(adapter, sizeof adapter, MIGRATIONS "read-%03" PRId64 ".sql", format[1]);
    if (asset_find(adapter).ptr)
        TRY(database_run(*db, asset_find(adapter).ptr, error));
    return database_run(*db, "PRAGMA query_only = ON", error);
}

/* `r` is the result of opening `db`, which this takes. */
static int conclude_opening(int r, const char *path, sqlite3 *db, sqlite3 **ret, struct error *error)
{
    if (r < 0) {
        error_prefix(error, "%s", path);
        sqlite3_close_v2(db);
    } else {
        *ret = db;
    }
    return r;
}

int database_open_writer(const char *path, counter *beat, sqlite3 **ret, struct error *error)
{
    sqlite3 *db = NULL;
    int r = open_writer(path, beat, &db, error);
    return conclude_opening(r, path, db, ret, error);
}

int database_open_scratch(sqlite3 **ret, struct error *error)
{
    sqlite3 *db = NULL;
    int r = open_file("memory", SQLITE_OPEN_READWRITE | SQLITE_OPEN_MEMORY, &db, error);
    return conclude_opening(r < 0 ? r : migrate(db, 0, error), "memory", db, ret, error);
}

int database_open_reader(const char *path, sqlite3 **ret, struct error *error)
{
    sqlite3 *db = NULL;
    int r = open_reader(path, &db, error);
    return conclude_opening(r, path, db, ret, error);
}

static void bind_cells(sqlite3_stmt *statement, struct cells cells)
{
    int parameters = sqlite3_bind_parameter_count(statement);
    for (int i = 0; (size_t)i < cells.count && i < parameters; i++) {
        const struct cell *cell = &cells.items[i];
        if (cell->kind == CELL_INT)
            sqlite3_bind_int64(statement, i + 1, cell->number);
        else if (cell->kind == CELL_BLOB)
            sqlite3_bind_blob(statement, i + 1, cell->text.ptr, (int)cell->text.len, SQLITE_STATIC);
        else
            sqlite3_bind_text(statement, i + 1, cell->text.ptr, (int)cell->text.len, SQLITE_STATIC);
    }
}

int statement_start(sqlite3 *db, sqlite3_stmt **statement, const char *sql, struct cells cells,
                    struct error *error)
{
    if (!*statement && sqlite3_prepare_v2(db, sql, -1, statement, NULL) != SQLITE_OK)
        return database_error(db, error);
    sqlite3_reset(*statement);
    bind_cells(*statement, cells);
    return 0;
}

int statement_step(sqlite3_stmt *statement, struct error *error)
{
    int code = sqlite3_step(statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return database_error(sqlite3_db_handle(statement), error);
    return code == SQLITE_ROW;
}

int database_execute(sqlite3 *db, const char *sql, struct cells cells, struct error *error)
{
    while (*sql) {
        STATEMENT_AUTO sqlite3_stmt *statement = NULL;
        if (sqlite3_prepare_v2(db, sql, -1, &statement, &sql) != SQLITE_OK)
            return database_error(db, error);
        bind_cells(statement, cells);
        for (int more = statement != NULL; more;)
            TRY(more = statement_step(statement, error));
    }
    return 0;
}

int database_integers(sqlite3 *db, const char *sql, struct cells cells, int64_t *ret, size_t count,
                      struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *statement = NULL;
    memset(ret, 0, count * sizeof *ret);
    TRY(statement_start(db, &statement, sql, cells, error));
    int found = statement_step(statement, error);
    for (size_t i = 0; found > 0 && i < count; i++)
        ret[i] = sqlite3_column_int64(statement, (int)i);
    return found;
}

int database_objects(sqlite3 *db, const char *sql, struct cells cells, json_t **ret, struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *statement = NULL;
    JSON_AUTO json_t *rows = json_array();
    int more;
    TRY(statement_start(db, &statement, sql, cells, error));
    while ((more = statement_step(statement, error)) > 0) {
        json_t *row = json_object();
        for (int i = 0; i < sqlite3_column_count(statement); i++) {
            struct str name = str_of(sqlite3_column_name(statement, i));
            bool nested = str_ends(name, STR("_json"));
            json_t *value = nested ? json_parse(column_text(statement, i)) : column_json(statement, i);
            json_object_setn_new(row, name.ptr, name.len - (nested ? strlen("_json") : 0),
                                 value ? value : json_null());
        }
        if (json_array_append_new(rows, row) < 0)
            return error_errno(error, ENOMEM, "query");
    }
    TRY(more);
    *ret = STEAL(rows);
    return 0;
}

struct str column_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return (struct str){text, (size_t)sqlite3_column_bytes(statement, column)};
}

json_t *column_json(sqlite3_stmt *statement, int column)
{
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT: {
        json_t *real = json_real(sqlite3_column_double(statement, column));
        return real ? real : json_null();
    }
    default:
        return json_text(column_text(statement, column));
    }
}
