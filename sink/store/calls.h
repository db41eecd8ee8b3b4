/* Calls in the store. */
#pragma once

#include "store/job.h"
#include "track/sandbox.h"

/* The call must have its number, unless it stands for the whole sandbox. */
void calls_add_row(struct job *job, int64_t sandbox, const struct call *call);
/* Roughly what it will take up in the file. */
int64_t calls_stored_size(const struct call *call);
/* Yields NULL if it is no longer stored. Number 0 is the whole sandbox's record. */
int calls_load(sqlite3 *db, sqlite3_stmt **statement, int64_t sandbox, uint32_t number, struct call **ret,
               struct error *error);

/* Where in their sandbox some calls' events and processes are. */
struct call_span {
    int64_t first_row, last_row, first_object, last_object;
};

/* Of the sandbox's calls with this id. If they have no events, it is empty. */
int calls_span(sqlite3 *db, int64_t sandbox, const char *id, struct call_span *ret, struct error *error);

/* Objects with "sandbox", "key" and "record", for the calls with this id, newest sandbox first. */
int calls_records_named(sqlite3 *db, struct str id, json_t **ret, struct error *error);
/* The same for a whole sandbox. */
int calls_record_of_sandbox(sqlite3 *db, int64_t key, json_t **ret, struct error *error);
/* Objects with "key", for the sandboxes that have had a call with this id, oldest first. */
int calls_sandboxes(sqlite3 *db, const char *id, json_t **ret, struct error *error);
