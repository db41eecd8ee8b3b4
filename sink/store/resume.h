/* Takes up, from the store, the sandboxes that an earlier worker left open. */
#pragma once

#include "store/recorder.h"

/* Objects with each sandbox's "key" and "token". */
int resume_list(sqlite3 *db, json_t **ret, struct error *error);
/* Restores the recorder's numbering and the sandbox's live processes. Yields the alerts whose actions had
 * not ended. */
int resume_sandbox(sqlite3 *db, int64_t key, struct recorder *recorder, json_t **ret_alerts,
                   struct error *error);
