/* A sandbox's past, as a new worker finds it. What has been lost of it must neither kill nor release. */
#pragma once

#include "worker/context.h"

/* Takes the descriptor of the sandbox's journal, which may be -1. */
void past_restore(struct worker_sandbox *sandbox, int journal, enum journal_origin origin);
/* Whether points were lost in a gap of this cause, which has just ended. */
bool past_lacks_points(const struct worker_sandbox *sandbox, enum gap_cause cause);
