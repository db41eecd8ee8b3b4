/* Answers requests for a verdict. The store is read first, off the loop; then the sandboxes' queues are
 * judged; and then what the worker itself knows of a call takes the place of the store's word. */
#pragma once

#include "worker/calls/barrier.h"

/* Takes a barrier that has not been started. */
void verdicts_begin(struct barrier *barrier);
