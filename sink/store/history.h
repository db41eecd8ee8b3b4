/* Reads stored rows back as events, so that rules, queries and outputs treat history as they treat the
 * present. */
#pragma once

#include "store/database.h"
#include "track/sandbox.h"

/* Spares the making of events that cannot match. Each of its tests has a bit, and a row has the bits of the
 * tests that it may pass. More bits never admit less. */
struct history_prefilter {
    struct type_set types;
    uint64_t of_every_row, of_ip_sockets;
    uint64_t string_tests, process_tests;
    uint64_t (*of_string)(void *context, struct str text);
    uint64_t (*of_process)(void *context, const struct event *event);
    bool (*admits)(void *context, uint64_t bits);
    void *context;
};

struct history_filter {
    int64_t sandbox;             /* a key, or 0 for all */
    const struct map *among;     /* or a set of keys */
    int64_t since, until;        /* 0 is no bound */
    int64_t after, through;      /* event numbers; 0 is no bound */
    int64_t first_row, last_row; /* with `sandbox`, counted within it; 0 is no bound */
    bool newest_first;
    const struct history_prefilter *prefilter; /* optional */
};

/* An event's `number` is its id in the store. Either callback returns 0 to go on, 1 to stop, or an error. */
struct history_visitor {
    int (*event)(void *context, struct event *event, int64_t sandbox);
    /* Between chunks no transaction is open, so here one may wait. Optional. */
    int (*pause)(void *context);
    int64_t *reached; /* optional: before each pause, the furthest event that has been dealt with */
    void *context;
};

/* Events come in the order of their numbers: each sandbox's by time, and all within a second of that. */
int history_walk(sqlite3 *db, const struct history_filter *filter, const struct history_visitor *visitor,
                 struct error *error);
/* How many events are in the chunks that a walk would visit. */
int history_extent(sqlite3 *db, const struct history_filter *filter, int64_t *ret, struct error *error);
