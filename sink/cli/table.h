/* Prints rows of JSON as an aligned table, JSON Lines or CSV, a little at a time. */
#pragma once

#include "cli/commands.h"
#include "query/lists.h"

enum format { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV, FORMAT_HTML };

#define TABLE_COLUMN_LIMIT 128

struct table {
    enum format format;
    json_t *columns;       /* names; "a=b" shows member b under the heading a */
    const char *json_part; /* if set, JSON Lines hold only this member of each row */
    bool plain_names;      /* the columns are a query's, in which "=" means nothing */
    json_t *waiting;       /* a table's first rows decide its widths */
    size_t widths[TABLE_COLUMN_LIMIT], rows;
    bool started;
    struct buf out;
    struct error *error;
};

int read_format(struct invocation *invocation, enum format last, enum format *ret);
/* The columns are separated by spaces. A program's are for CSV; NULL means the same. */
int table_init(struct table *table, struct invocation *invocation, const char *for_people,
               const char *for_programs);
int table_add(void *table, json_t *row);
/* Takes the row. */
int table_add_new(struct table *table, json_t *row);
/* Writes what has gathered, if that is much. */
int table_pause(void *table);
int table_flush(struct table *table);
void table_done(struct table *table);

/* To stdout. */
int print(const struct buf *text, struct error *error);
int print_json(const json_t *value, struct error *error);
