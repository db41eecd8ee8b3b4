/* Most opens are of a file that has been opened before, in the same way, and that no rule is about. An
 * open's outline is its paths, mode and success. This remembers which triggers an outline rules out. */
#pragma once

#include "language/rules.h"

/* Triggers after these, in the order of their walk, are always tried. */
#define SHORTLIST_TRIGGERS 128

struct shortlist {
    uint64_t ruled_out[SHORTLIST_TRIGGERS / 64];
    bool is_empty;
};

/* Of a fixed size: a new outline takes the place of an old one. */
struct shortlists {
    struct remembered_outline *slots;
};

/* It rules out no trigger that could hold. Leaves in the evaluation's memo what it has compared. */
struct shortlist shortlist_for(struct shortlists *shortlists, const struct ruleset *rules,
                               const struct policy *policy, const struct evaluation *evaluation);
void shortlists_done(struct shortlists *shortlists);

static inline bool shortlist_omits(const struct shortlist *shortlist, size_t place)
{
    return place < SHORTLIST_TRIGGERS && shortlist->ruled_out[place / 64] >> place % 64 & 1;
}
