/* The daemon's counters, for Prometheus. They are NULL for a console with no daemon. */
#pragma once

#include "base/buf.h"
#include "link/counters.h"

void metrics_add(struct buf *out, const struct counters *counters);
/* Notes how long an action took, from the offending packet to its confirmation. */
void metrics_note_delay(struct counters *counters, int64_t delay);
