/* The queue of alerts for outputs. Each alert has a place. An output has dealt with every alert up to its
 * position; past that, it has a position of its own in each subqueue: one sandbox's alerts of one priority.
 */
#pragma once

#include "kinds/priority.h"
#include "store/job.h"

struct queue_position {
    int64_t alert, event; /* the last that have been dealt with */
};

struct queue_entry {
    int64_t place, sandbox;
    enum priority priority;
};

/* Why an alert that an output has passed is to be sent again. The numbers are stored. */
enum resend { RESEND_NEVER, RESEND_ASKED, RESEND_DEFERRED };

/* Also yields what tells this file's records from another's. Returns 0 if the output is not registered. */
int queue_read_position(sqlite3 *db, const char *output, struct queue_position *ret,
                        struct formatted *ret_store_id, struct error *error);

/* Visits what the output is owed after `*position`, in order, and moves that to the end of the queue. */
int queue_scan(sqlite3 *db, const char *output, int64_t *position,
               int (*visit)(void *context, struct queue_entry entry), void *context, struct error *error);

struct queued_alert {
    json_t *alert;       /* NULL if it cannot be read */
    int64_t place, next; /* the next in its subqueue is 0 if there is none yet */
};

/* The first of the entry's subqueue from the entry's place to `last`. Returns 0 if none is left. */
int queue_read(sqlite3 *db, sqlite3_stmt **statement, struct queue_entry from, int64_t last,
               struct queued_alert *ret, struct error *error);
/* Objects with "place" and "alert", those that have waited longest first. */
int queue_read_resent(sqlite3 *db, const char *output, enum resend why, int64_t limit, json_t **ret,
                      struct error *error);
int queue_count_deferred(sqlite3 *db, const char *output, int64_t *ret, struct error *error);
