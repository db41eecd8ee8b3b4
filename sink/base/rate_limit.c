#include "base/rate_limit.h"

#include "base/units.h"

bool rate_limit_admits(struct rate_limit *limit, int64_t per_minute, int64_t now)
{
    int64_t *times = BUF_ITEMS(&limit->times, int64_t);
    size_t count = BUF_COUNT(&limit->times, int64_t), expired = 0;
    while (expired < count && now - times[expired] >= MINUTE)
        expired++;
    if (expired) {
        count -= expired;
        memmove(times, times + expired, count * sizeof *times);
        buf_truncate(&limit->times, count * sizeof *times);
    }
    if (per_minute && count >= (size_t)per_minute)
        return false;
    limit->times.failed = false;
    BUF_PUSH(&limit->times, now);
    return !per_minute || !limit->times.failed;
}

void rate_limit_done(struct rate_limit *limit)
{
    buf_done(&limit->times);
}
