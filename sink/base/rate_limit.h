/* A limit on how often rules may take one action. */
#pragma once

#include "base/buf.h"

struct rate_limit {
    struct buf times; /* of those in the last minute, on the steady clock, oldest first */
};

/* Counts one, unless there have been `per_minute` (0 is no limit) in the last minute. */
bool rate_limit_admits(struct rate_limit *limit, int64_t per_minute, int64_t now);
void rate_limit_done(struct rate_limit *limit);
