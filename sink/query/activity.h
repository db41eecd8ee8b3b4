/* What each program of a sandbox did with each file and connection, and what the sandbox looked up. */
#pragma once

#include "query/filter.h"

/* Libraries are the files that every program reads, and nobody asks about. */
enum activity_kind {
    ACTIVITY_FILES,
    ACTIVITY_LIBRARIES,
    ACTIVITY_CONNECTIONS,
    ACTIVITY_LOOKUPS,
    ACTIVITY_KIND_COUNT
};

extern const char *const activity_names[ACTIVITY_KIND_COUNT];
/* The members that a CSV file has, with spaces between. */
extern const char *const activity_columns[ACTIVITY_KIND_COUNT];

/* Rows are in the order in which they were first seen, and that event's number is their position. */
struct activity_page {
    int64_t after;
    size_t limit;
};

/* Sets a member of `answer` for each kind: an object with "rows", the "count" of all, and the cursor "newer"
 * if there are more. */
int activity_load(struct filter *filter, const struct activity_page pages[static ACTIVITY_KIND_COUNT],
                  json_t *answer, struct error *error);
bool event_is_routine(const struct event *event);
