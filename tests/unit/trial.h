/* Plays a rule example through the real pipeline, and keeps the alerts. */
#pragma once

#include "pipeline/pipeline.h"

struct trial {
    struct rulebook *rulebook;
    struct counters counters;
    struct pipeline pipeline;
    struct pipeline_sandbox piped;
    json_t *alerts;
    struct error error;
};

/* Without the default pack. */
int rulebook_of_text(const char *rules, struct rulebook **ret, struct error *error);

/* The trial must be zeroed. */
int trial_load(struct trial *trial, const char *rules);
/* Returns how many alerts there have been. */
size_t trial_play(struct trial *trial, const char *script);
void trial_done(struct trial *trial);

/* For one rule with these keys, beside its name, description and priority. */
int trial_load_rule(struct trial *trial, const char *keys);
size_t count_alerts(const char *keys, const char *script);

struct scratch_store {
    char folder[32], path[48];
};

void scratch_store_init(struct scratch_store *scratch);
void scratch_store_done(struct scratch_store *scratch);
int64_t query_number(sqlite3 *db, const char *sql);
