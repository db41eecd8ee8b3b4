/* Questions that need the private tables. Rows come as an array of objects. */
#pragma once

#include "store/calls.h"
#include "store/history.h"

enum naming { NAMED_BY_KEY, NAMED_BY_ID, NAMED_BY_CONTAINER, NAMED_BY_POD, NAMED_BY_PREFIX, NAMING_COUNT };
/* The "uuid", "sandbox" and "call" of up to two alerts whose uuids start so. None if that is too short to
 * tell. */
int lookup_alerts_named(sqlite3 *db, const char *start, json_t **ret, struct error *error);
/* "key" and "id", oldest first. */
int lookup_sandboxes_named(sqlite3 *db, enum naming naming, const char *name, json_t **ret,
                           struct error *error);
/* "kills", "first_ns" and "last_ns", over the sandboxes of the same container or pod as this one. */
int lookup_repeats(sqlite3 *db, int64_t key, json_t **ret, struct error *error);
/* In an array, the "input" of the sandbox's newest call with this id. */
int lookup_call_input(sqlite3 *db, int64_t key, const char *call, json_t **ret, struct error *error);
/* It grows whenever an event, an alert or an action's outcome is stored. */
int lookup_version(sqlite3 *db, int64_t *ret, struct error *error);
int lookup_last_event(sqlite3 *db, int64_t *ret, struct error *error);

enum process_column {
    PROCESS_NUMBER,
    PROCESS_PID,
    PROCESS_STARTED,
    PROCESS_PARENT,
    PROCESS_PROGRAM,
    PROCESS_PPID,
    PROCESS_CONTAINER,
    PROCESS_EXE,
    PROCESS_CMDLINE,
    PROCESS_UID,
    PROCESS_ENDED,
    PROCESS_EXIT_STATUS,
    PROCESS_CALL,
    PROCESS_STDIO_SOCKET, /* the name of its stdin or stdout, if that is an IP socket */
    PROCESS_NAME,
    PROCESS_ARGS,
    PROCESS_ARGUMENTS,
    PROCESS_OWN_ROW, /* NULL unless this row only says that it served a declared call */
};
/* Starts a statement with a row for each state of each of the sandbox's processes, parents first. */
int lookup_processes(sqlite3 *db, int64_t key, const struct call_span *span, sqlite3_stmt **statement,
                     struct error *error);
/* "process", which is a PROCESS_NUMBER, and the "rule", "action" and "status" of an alert that it raised. */
int lookup_process_alerts(sqlite3 *db, int64_t key, const char *call, json_t **ret, struct error *error);

struct store_summary {
    int64_t first_start, last_seen, sandboxes, live_sandboxes;
};
int lookup_summary(sqlite3 *db, struct store_summary *ret, struct error *error);
/* Sets the members "rule", "policy", "label" and "outcome" to the values that can be picked. */
int lookup_choices(sqlite3 *db, json_t *choices, struct error *error);
/* Sets the members "events", "alerts" and "gaps" to rows of "bucket" and "count". */
int lookup_chart(sqlite3 *db, int64_t start, int64_t step, json_t *chart, struct error *error);
