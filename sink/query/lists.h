/* Sandboxes, alerts, calls and events as rows of JSON, streamed. */
#pragma once

#include "query/filter.h"

extern const char *const list_names[LIST_COUNT];
/* The members that a CSV file has, with spaces between. */
extern const char *const list_columns[LIST_COUNT];

struct row_sink {
    int (*row)(void *context, json_t *row); /* borrows it */
    int (*pause)(void *context);            /* optional; no transaction is open, so it may wait */
    void *context;
};

/* The sink's functions return 0 to go on, 1 to stop, or an error. */
struct scan {
    enum list list;
    bool forward;
    bool only_counts; /* the sink's rows may then be NULL */
    int64_t
        position; /* it starts past this, and keeps it at the row in hand, or at the last one dealt with */
    struct row_sink sink;
};

int list_scan(struct filter *filter, struct scan *scan, struct error *error);
/* Lists what comes after `*cursor`, oldest first, and moves that on, so that calling again gives only what is
 * new. */
int list_rows(struct filter *filter, enum list list, int64_t *cursor, const struct row_sink *sink,
              struct error *error);

json_t *event_row(const struct event *event, int64_t sandbox);
/* A sink that appends to the array that is its context. */
int append_row(void *array, json_t *row);
