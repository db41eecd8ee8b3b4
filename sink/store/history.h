/* Reads stored rows back as events, so that rules, queries and outputs treat history as they treat the
 * present. */
#pragma once

#include "store/database.h"
#include "track/sandbox.h"

struct history_filter {
    int64_t sandbox;         /* a key, or 0 for all */
    const struct map *among; /* or a set of keys */
    int64_t since, until;    /* 0 is no bound */
    int64_t after, through;  /* event numbers; 0 is no bound */
    bool newest_first;
};

/* An event's `number` is its id in the store. Either callback returns 0 to go on, 1 to stop, or an error. */
struct history_visitor {
    int (*event)(void *context, struct event *event, int64_t sandbox);
    /* Between chunks no transaction is open, so here one may wait. Optional. */
    int (*pause)(void *context);
    void *context;
};

/* Events come in the order of their numbers: each sandbox's by time, and all within a second of that. */
int history_walk(sqlite3 *db, const struct history_filter *filter, const struct history_visitor *visitor,
                 struct error *error);
