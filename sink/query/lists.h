/* Sandboxes, alerts and events as rows of JSON, oldest first, streamed. */
#pragma once

#include "query/filter.h"

struct row_sink {
    int (*row)(void *context, json_t *row); /* borrows it */
    int (*pause)(void *context);            /* optional; no transaction is open, so it may wait */
    void *context;
};

/* Each lists what comes after `*cursor`, and moves that on, so that calling again gives only what is new. */
typedef int lister(struct filter *filter, int64_t *cursor, const struct row_sink *sink, struct error *error);
lister list_sandboxes, list_alerts, list_events, list_calls;

json_t *event_row(const struct event *event, int64_t sandbox);
/* A sink that appends to the array that is its context. */
int append_row(void *array, json_t *row);
