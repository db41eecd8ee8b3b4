/* Which part of the store a question is about. */
#pragma once

#include "language/rules.h"
#include "query/prefilter.h"
#include "store/history.h"
#include "store/rows.h"

/* As a person wrote it. Any may be NULL. */
struct filter_text {
    const char *sandbox, *where, *since, *until;
    struct picks picks;
};

struct filter {
    sqlite3 *db;
    struct history_filter range;
    struct map sandboxes;
    struct picks picks;
    struct node *where;
    const struct reserved *reserved; /* of the rules that it may use */
    struct prefilter prefilter;
    struct buf caveat; /* why the store cannot do `where` justice, if it cannot */
    int64_t limit;     /* the newest so many; 0 for all */
    struct arena scratch;
};

/* `rules` lends its macros and lists to `where`, and must outlast the filter, which must not move. */
int filter_init(struct filter *filter, sqlite3 *db, const struct filter_text *text, struct ruleset *rules,
                struct error *error);
/* For all of one sandbox, or with `call` only its calls of that id. */
int filter_init_for_sandbox(struct filter *filter, sqlite3 *db, int64_t key, const char *call,
                            struct error *error);
/* Keeps the range to the rows that the call has so far. */
int filter_narrow_to_call(struct filter *filter, struct error *error);
bool filter_admits_event(struct filter *filter, const struct event *event);
void filter_done(struct filter *filter);

/* The newest sandbox that the name fits, and how many it fits. */
int sandbox_resolve(sqlite3 *db, const char *name, int64_t *ret_key, size_t *ret_count, struct error *error);
#define SHORTEST_ID_PREFIX 12
/* For a verdict, which must never be on another tenant's sandbox. A pod needs its namespace, and the start of
 * an id that many characters. */
int sandbox_resolve_for_certain(sqlite3 *db, const char *name, int64_t *ret_key, struct error *error);
/* As sandbox_resolve, for a call's id. */
int call_resolve(sqlite3 *db, const char *id, int64_t *ret_key, size_t *ret_count, struct error *error);

#define BEYOND_HISTORY "needs more than history may hold"
/* Appends why history cannot do a condition justice, if it cannot. The fields' names may be NULL. */
void history_add_caveat(struct buf *out, const char *unstored_fields, const struct type_set *named_types);
