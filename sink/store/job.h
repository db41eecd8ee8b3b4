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
    SET_PID,
    PUT_CALL,
    SET_OUTPUT_STATUS,
    ADD_CALL_STDIN,
    PUT_CALL_SPAN,
    PUT_LEGACY,
    PUT_BASELINE,
    REMOVE_BASELINE,

    PUT_ADDRESS_NAME,
    PUT_STRING,
    FOLD_IO,
    SET_RESULT,
    TAKE_PLACE,
    PUT_ALERT,
    CHARGE_ALERT,
    SET_ALERT_COUNT,
    PUT_GAP,
    KEEP_OUTPUTS,
    ADD_OUTPUT,
    PUT_OUTPUT,
    PUT_SUBQUEUE,
    CLEAR_SUBQUEUES,
    PUT_REJECTION,
    CLEAR_REJECTION,
    RESEND_REJECTIONS,
    PUT_CHUNK,
    PUT_ROW,
    PUT_ROWS,
    STATEMENT_COUNT
};

/* The vital lane has alerts, gaps and outputs' places. */
enum lane { LANE_VITAL, LANE_EVENTS, LANE_COUNT };

/* When memory or the disk is short, what has a lower rank gives way. */
enum rank {
    RANK_MINOR, /* events, counts, and alerts below a warning */
    RANK_WARNING,
    RANK_GRAVE,  /* alerts from priority error up, and our own records */
    RANK_ACTION, /* alerts that explain an action */
    RANK_COUNT
};

struct job {
    struct job *next;
    int64_t sequence;
    enum rank rank;
    int64_t alerts; /* how many it stores for the outputs, or records as lost */
    struct buf statements;
    struct buf rows;
    struct chunk_header {
        int64_t sandbox, first_row, start, end;
        int64_t bytes; /* what its sandbox is charged: the job, and the calls that began with it */
        uint32_t first_string, last_string;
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
struct statements {
    sqlite3 *db;
    sqlite3_stmt *prepared[STATEMENT_COUNT];
};

/* Gives the rows the ids after `*last_event`, and advances that. */
int job_apply(const struct job *job, struct statements *statements, int64_t *last_event, struct error *error);
int statements_run(struct statements *statements, enum statement statement, struct cells cells,
                   struct error *error);
void statements_done(struct statements *statements);
