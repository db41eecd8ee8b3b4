/* What the runs of one workload did, and the profile that is written from it. */
#pragma once

#include "profile/comments.h"
#include "profile/generalise.h"
#include "profile/profile.h"

struct draft {
    const char *selector_key, *selector_value; /* NULL if it takes every sandbox */
    const struct profile *existing;
    struct comments *comments;     /* of the file that is being extended */
    uint32_t runs, recounted_runs; /* the second are those that `existing` has counted already */
    int64_t last_sandbox, last_start, most_processes, fastest_rate;
    /* A program's text is its path, a NUL, and its parent's. */
    struct sightings seen[LAST_LISTED_KIND + 1];
};

/* `only` has a bit for each kind that is wanted. With none, it is each kind that is steady enough. */
void draft_write(struct draft *draft, unsigned only, struct arena *arena, struct buf *out);
