/* What a new worker takes from the store, so that it carries on where the last one stopped. */
#pragma once

#include "store/recorder.h"

/* The sandboxes that have not ended, newest first, as objects with "key" and "token". */
int resume_list(sqlite3 *db, json_t **ret, struct error *error);
/* Restores the recorder, and with `whole` its sandbox's facts and processes. Yields the alerts whose actions
 * had not ended, each as the "alert" of an object. */
int resume_sandbox(sqlite3 *db, int64_t key, struct recorder *recorder, bool whole, json_t **ret_alerts,
                   struct error *error);
/* How many of the sandbox's packets are either counted as received, or known to have gone with a worker. */
int resume_count_packets(sqlite3 *db, int64_t key, int64_t *ret, struct error *error);
bool resume_has_alert(sqlite3 *db, struct str uuid);
/* The latest rows of the view `offenders`, counting only kills since that time. */
int resume_list_kills(sqlite3 *db, int64_t since, int64_t limit, json_t **ret, struct error *error);
