#include "base/budget.h"

int64_t budget_left(struct budget *budget)
{
    int64_t now = clock_cpu();
    budget->began = budget->began ? budget->began : now;
    budget->spent = now - budget->began;
    budget->work = 0;
    return BUDGET_TIME + budget->extra - budget->spent;
}
