/* Opening the SQLite file, and small helpers for statements. */
#pragma once

#include <sqlite3.h>

#include "base/json.h"
#include "link/counters.h"
#include "link/store_file.h"

DEFINE_CLEANUP(sqlite3 *, sqlite3_close_v2)
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)
#define DATABASE_AUTO CLEANUP(sqlite3_close_v2p)
#define STATEMENT_AUTO CLEANUP(sqlite3_finalizep)

/* Creates or migrates. -EUCLEAN if the file is corrupt. A migration can be long, and meanwhile keeps `beat`,
 * if there is one, at the steady clock's time. */
int database_open_writer(const char *path, counter *beat, sqlite3 **ret, struct error *error);
/* An empty store that is only in memory. */
int database_open_scratch(sqlite3 **ret, struct error *error);
int database_open_reader(const char *path, sqlite3 **ret, struct error *error);
/* Whether the reader had to do without SQLite's locks, and so will not see later changes. */
bool database_is_frozen(sqlite3 *db);
/* Renames the file and its WAL out of the way. */
int database_set_aside(const char *path, struct error *error);

/* -EUCLEAN for corruption, -EINTR for an interrupted query, -ENOSPC for a full disk, -ENXIO if a read failed,
 * after which the connection cannot tell corruption, else -EIO. */
int database_error(sqlite3 *db, struct error *error);
int database_run(sqlite3 *db, const char *sql, struct error *error);

enum cell_kind { CELL_NULL, CELL_INT, CELL_TEXT, CELL_BLOB };

struct cell {
    enum cell_kind kind;
    int64_t number;
    struct str text;
};

static inline struct cell cell_int(int64_t number)
{
    return (struct cell){.kind = CELL_INT, .number = number};
}

/* NULL for 0. */
static inline struct cell cell_nonzero(int64_t number)
{
    return (struct cell){.kind = number ? CELL_INT : CELL_NULL, .number = number};
}

static inline struct cell cell_text(struct str text)
{
    return (struct cell){.kind = text.ptr ? CELL_TEXT : CELL_NULL, .text = text};
}

static inline struct cell cell_blob(struct str bytes)
{
    return (struct cell){.kind = bytes.ptr ? CELL_BLOB : CELL_NULL, .text = bytes};
}

struct cells {
    const struct cell *items;
    size_t count;
};

#define CELLS(...)                                                                                           \
    ((struct cells){(const struct cell[]){__VA_ARGS__},                                                      \
                    sizeof((const struct cell[]){__VA_ARGS__}) / sizeof(struct cell)})
#define NO_CELLS ((struct cells){0})

/* Prepares `*statement` unless that has been done, then binds as many cells as it has parameters. Text must
 * last until the statement is next reset. */
int statement_start(sqlite3 *db, sqlite3_stmt **statement, const char *sql, struct cells cells,
                    struct error *error);
/* 1 for a row, or 0 at the end. */
int statement_step(sqlite3_stmt *statement, struct error *error);
/* Runs each statement in `sql` to its end. */
int database_execute(sqlite3 *db, const char *sql, struct cells cells, struct error *error);
/* The first row's columns as integers. 1 if there is a row; else 0, and `ret` is zeroed. */
int database_integers(sqlite3 *db, const char *sql, struct cells cells, int64_t *ret, size_t count,
                      struct error *error);
/* All rows, as objects. A column whose name ends in "_json" is parsed, and named without that ending. */
int database_objects(sqlite3 *db, const char *sql, struct cells cells, json_t **ret, struct error *error);

struct str column_text(sqlite3_stmt *statement, int column);
json_t *column_json(sqlite3_stmt *statement, int column);
