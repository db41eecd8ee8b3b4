/* Prints alerts on stdout from a thread of its own, so that a blocked reader stalls nothing. Past a bound,
 * lines are dropped and counted; they are in the store all the same. */
#pragma once

#include "store/store.h"

struct printer;

int printer_start(struct store *store, struct counters *counters, struct printer **ret);
/* The line waits a moment for the commit with this commit sequence, so that what is printed can be looked up.
 */
void printer_add(struct printer *printer, const json_t *alert, int64_t sequence);
/* Waits briefly for what is queued. The store may be closed afterwards. */
void printer_stop(struct printer *printer);
