/* A list, one page at a time. Each request stands alone, and can be kept short, so that a long search needs
 * no state. */
#pragma once

#include "query/lists.h"

struct page_request {
    enum list list;
    int64_t before, after; /* positions, or 0; with neither, the page is the newest */
    bool from_start;       /* or else the oldest */
    int64_t limit;
    int64_t deadline; /* on the steady clock; 0 for none */
};

/* Both set "older" and "newer" to the cursors that lead on, as text. If the deadline ends them, they also set
 * "progress", from 0 to 1. */

/* Sets "rows", oldest first. */
int page_read(struct filter *filter, const struct page_request *request, json_t *answer, struct error *error);
/* Sets "count", of all before the cursor. */
int page_count(struct filter *filter, const struct page_request *request, json_t *answer,
               struct error *error);
