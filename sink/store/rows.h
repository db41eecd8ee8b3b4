/* Sandboxes, alerts and calls: a page at a time, counted, or in groups. */
#pragma once

#include "store/history.h"

enum list { LIST_SANDBOXES, LIST_ALERTS, LIST_CALLS, LIST_EVENTS, LIST_COUNT };

/* As a pick, it stands for having none. */
#define NO_POLICY "(none)"

/* Values that a row must have. Any may be NULL, and one that does not apply to a list is ignored. */
struct picks {
    const char *call, *rule, *priority, *policy, *program;
    const char *uuid;
    const char *by;      /* how rows_audit groups: "policy", or "label:KEY" */
    const char *label;   /* KEY=VALUE, of the workload or the call */
    const char *outcome; /* an alert's ACTION, STATUS or ACTION:STATUS; a call's verdict, output_status or
                            ended_by; a sandbox's running, ended, alerts or gaps */
};

/* Each row has a position, by which they are in order. */
struct row_query {
    enum list list;                     /* not events */
    const struct history_filter *range; /* the values of its `among` are the keys again */
    const struct picks *picks;
    int64_t position; /* the rows are past this */
    bool forward;
};

/* The next few, each with its "position". */
int rows_page(sqlite3 *db, const struct row_query *query, json_t **ret, struct error *error);
int rows_count(sqlite3 *db, const struct row_query *query, int64_t *ret, struct error *error);
/* Alerts by rule, program and outcome, the commonest first. Each has the number of all such groups in
 * "groups". */
int rows_causes(sqlite3 *db, const struct history_filter *range, const struct picks *picks, json_t **ret,
                struct error *error);
/* What audit mode would have done, to sandboxes and to output, by rule and policy. */
int rows_audit(sqlite3 *db, const struct history_filter *range, const struct picks *picks, json_t **ret,
               struct error *error);

/* The members that a CSV file of those has. */
#define CAUSE_COLUMNS                                                                                        \
    "rule priority program action action_status alerts matches sandboxes calls last_ns uuid output"
#define AUDIT_COLUMNS "rule policy priority action sandboxes calls alerts matches last_ns uuid output label"
