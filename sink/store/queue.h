/* The queue of alerts for outputs. Each alert has a place, and each output a position among the places. */
#pragma once

#include "store/job.h"

struct queue_position {
    int64_t alert, event; /* the last that have been dealt with */
};

/* Also yields what tells this file's records from another's. Returns 0 if the output is not registered. */
int queue_read_position(sqlite3 *db, const char *output, struct queue_position *ret,
                        struct formatted *ret_store_id, struct error *error);

/* Returns 0 to go on, 1 to stop, or an error. */
typedef int queue_visitor(void *context, int64_t place, json_t *alert);
/* Visits what is to be resent to the output, and then some of what follows `after`. An alert that cannot be
 * read is NULL. */
int queue_visit(sqlite3 *db, const char *output, int64_t after, queue_visitor *visit, void *context,
                struct error *error);
