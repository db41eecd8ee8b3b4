/* The processor time that matching may take for one event. The clock is read only once much work has been
 * done, so an ordinary event never reads it. A zeroed budget is fresh. */
#pragma once

#include "base/units.h"

#define BUDGET_TIME (20 * MILLISECOND)
/* An exec has that time again for each such part of its arguments, so that the longest can be judged whole.
 */
#define BUDGET_ARGUMENT_BYTES (256 * KIB)
/* In bytes compared, or so: about a tenth of a millisecond. */
#define BUDGET_LOOK (128 * KIB)

struct budget {
    size_t work; /* since the last look */
    int64_t extra, began, spent;
    uint64_t refusals; /* how many comparisons were left undecided */
};

/* Reads the clock. Returns how much time is left. */
int64_t budget_left(struct budget *budget);

/* Accepts NULL, which allows all. */
static inline bool budget_allows(struct budget *budget, size_t work)
{
    return !budget || (budget->spent < BUDGET_TIME + budget->extra &&
                       ((budget->work += work) < BUDGET_LOOK || budget_left(budget) > 0));
}
