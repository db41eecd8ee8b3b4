/* Which part of the store a question is about. */
#pragma once

#include "language/rules.h"
#include "store/history.h"

/* As a person wrote it. Any may be NULL. */
struct filter_text {
    const char *sandbox, *where, *since, *until, *call;
};

struct filter {
    sqlite3 *db;
    struct history_filter range;
    struct map sandboxes;
    const char *call;
    struct node *where;
    int64_t limit; /* the newest so many; 0 for all */
    struct arena scratch;
};

/* `rules` lends its macros and lists to `where`, and must outlast the filter, which must not move. */
int filter_init(struct filter *filter, sqlite3 *db, const struct filter_text *text, struct ruleset *rules,
                struct error *error);
bool filter_admits_sandbox(const struct filter *filter, int64_t key);
/* For a row with a "call". */
bool filter_admits_call(const struct filter *filter, const json_t *row);
bool filter_admits_event(struct filter *filter, const struct event *event);
void filter_done(struct filter *filter);

/* The newest sandbox that the name fits, and how many it fits. */
int sandbox_resolve(sqlite3 *db, const char *name, int64_t *ret_key, size_t *ret_count, struct error *error);
/* The same for a call's id. */
int call_resolve(sqlite3 *db, const char *id, int64_t *ret_key, size_t *ret_count, struct error *error);
