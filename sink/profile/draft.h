/* What the runs of one workload did, and the profile that is written from it. */
#pragma once

#include "profile/generalise.h"
#include "profile/profile.h"

struct draft {
    const char *selector_key, *selector_value; /* NULL if it takes every sandbox */
    const struct profile *existing;
    uint32_t runs;
    int64_t last_sandbox, most_processes, fastest_rate;
    /* A program's text is its path, a NUL, and its parent's. */
    struct sightings seen[LAST_LISTED_KIND + 1];
};

/* `only` has a bit for each kind that is wanted. With none, it is each kind that is steady enough. */
void draft_write(struct draft *draft, unsigned only, struct arena *arena, struct buf *out);
