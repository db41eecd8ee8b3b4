/* The daemon's vitals, for Prometheus. They are NULL for a console with no daemon. */
#pragma once

#include "base/buf.h"
#include "base/vitals.h"

void metrics_add(struct buf *out, const struct vitals *vitals);
/* Notes how long an action took, from the offending packet to its confirmation. */
void metrics_note_delay(struct vitals *vitals, int64_t delay);
