/* Baselines in the store. */
#pragma once

#include "baseline/baseline.h"
#include "store/job.h"

#define BASELINE_COLUMNS "baseline state sandboxes calls flagged used_ns"
#define BEHAVIOUR_COLUMNS "baseline standing kind name sandboxes out_of"

int baselines_load(sqlite3 *db, struct baselines *baselines, struct error *error);
void baselines_add_row(struct job *job, struct baseline *baseline);

/* The stored name that is `name`, or else the only one that contains it, or whose image it is with a tag. */
int baselines_resolve(sqlite3 *db, const char *name, json_t **ret, struct error *error);
int baselines_list(sqlite3 *db, json_t **ret, struct error *error);
/* The rarest first. */
int baselines_list_behaviours(sqlite3 *db, const char *name, json_t **ret, struct error *error);
/* The "name", "kind" and "behaviour" that the alert is about. */
int baselines_find_finding(sqlite3 *db, const char *uuid, json_t **ret, struct error *error);
