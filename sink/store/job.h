/* Work for the store's writer: statements with their values, and perhaps a chunk of rows. A job is applied
 * whole or not at all. */
#pragma once

#include "store/database.h"
#include "store/row.h"

enum statement {
    PUT_SANDBOX,
    PUT_CONTAINER,
    PUT_PROGRAM,
    PUT_PROCESS,
    REPLACE_PROCESS,
    END_PROCESS,
    PUT_PHRASE,
    FOLD_IO,
    SET_RESULT,
    PUT_ALERT,
    CHARGE_ALERT,
    SET_ALERT_COUNT,
    PUT_GAP,
    KEEP_OUTPUTS,
    ADD_OUTPUT,
    PUT_OUTPUT,
    PUT_REJECTION,
    CLEAR_REJECTION,
    RESEND_REJECTIONS,
    PUT_CHUNK,
    PUT_ROW,
    PUT_ROWS,
    STATEMENT_COUNT
};

struct job {
    struct job *next;
    struct buf statements;
    struct buf rows;
    struct chunk_header {
        int64_t sandbox, first_row, start, end;
        uint32_t first_phrase, last_phrase;
        bool alerted;
    } chunk;
    bool urgent; /* someone is waiting for it */
};

/* Text is made valid UTF-8 on the way. */
void job_add(struct job *job, enum statement statement, struct cells cells);
size_t job_memory(const struct job *job);
/* Roughly what it will take up in the file. */
int64_t job_stored_size(const struct job *job);
void job_done(struct job *job);

/* A writer's connection, with its prepared statements. */
struct connection {
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
};

/* Gives the rows the ids after `*last_event`, and advances that. */
int job_apply(const struct job *job, struct connection *connection, int64_t *last_event, struct error *error);
int connection_run(struct connection *connection, enum statement statement, struct cells cells,
                   struct error *error);
void connection_done(struct connection *connection);
