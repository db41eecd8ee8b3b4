/* An event as the store holds it. schema/migrations relies on the layout of `traits`. */
#pragma once

#include "track/event.h"

#define ROW_ARGS 3
#define ROW_NO_RESULT INT64_MIN

struct row {
    int64_t offset, result; /* the offset is from its chunk's start */
    /* The event's first three args; but with a file, the third is the descriptor, unless an open's result
     * gives that, and for reads and writes the first two are the bytes and calls folded into the row. */
    int64_t args[ROW_ARGS];
    int64_t traits;
    uint32_t process; /* or with none, its call: the two are numbered in one series */
    uint32_t type;
    uint32_t path;  /* an interned string, or 0; for an IP socket, the event's names */
    uint32_t other; /* an IP socket's address; else the path as typed, where that differs */
};

enum row_trait {
    ROW_KIND_MASK = 15,
    ROW_HAS_FILE = 1 << 4,
    ROW_SERVER = 1 << 5,
    ROW_CONNECTED = 1 << 6,
    ROW_TRANSPORT_SHIFT = 7,
    ROW_TRANSPORT_MASK = 7,
    ROW_EVENT_SHIFT = 10, /* the event's traits, up to EVENT_NAME_CHANGED */
    ROW_EVENT_MASK = 30,
    ROW_CREATED = 1 << 15,
    ROW_TO_RESOLVER = ROW_CREATED, /* for IP sockets */
    ROW_PORT_SHIFT = 16, /* for other files than IP sockets, the walk's root; for a clone, the fork depth */
    ROW_LOCAL_PORT_SHIFT = 32, /* where the main end is the remote one */
    ROW_STANDING_SHIFT = 32,   /* for other files than IP sockets */
    ROW_STANDING_MASK = 7,
    ROW_MADE_OUTSIDE_SHIFT = 35,
};

static inline int64_t object_id(int64_t sandbox, uint32_t number)
{
    return (int64_t)((uint64_t)sandbox << 32 | number);
}

/* SQL that selects the objects of sandbox ?1. */
#define IN_SANDBOX "id BETWEEN ?1 << 32 AND (?1 << 32) + 4294967295"

/* SQL that is true if process p is only the row by which another serves a declared call. */
#define IS_SERVING_ROW "p.replaced_by < (p.id & 4294967295)"

enum coverage { COVERAGE_NONE, COVERAGE_PARTIAL, COVERAGE_WHOLE };

/* How many events of this type become rows, when they arrive at all. */
static inline enum coverage row_coverage(unsigned type)
{
    if (event_type_has(type, TYPE_PARTLY_STORED))
        return COVERAGE_PARTIAL;
    return event_type_has(type, TYPE_NOT_STORED) ? COVERAGE_NONE : COVERAGE_WHOLE;
}
