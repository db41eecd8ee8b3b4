/* One sandbox's whole story, as JSON; docs/console.md describes it. */
#pragma once

#include "query/activity.h"

/* Depth first, each with its "depth". `call` is NULL, or the id of the calls to keep to. Returns 1
 * if some had to be left out. */
int story_processes(sqlite3 *db, int64_t key, const char *call, json_t **ret, struct error *error);
struct story_subject {
    int64_t sandbox;
    const char *call;
    const char *alert; /* the uuid of one that is not to be left out, or NULL */
};

/* With no `pages`, it has the first of each activity, as many as suit a report. */
int story_load(sqlite3 *db, struct story_subject subject, const struct activity_page *pages, json_t **ret,
               struct error *error);

/* report.c */
void report_add_tree(struct buf *out, const json_t *processes);
void report_add_text(struct buf *out, const json_t *story);
void report_add_html(struct buf *out, const json_t *story);
