/* A responder's own SQL, and the saved queries in schema/queries. */
#pragma once

#include "config/config.h"
#include "query/lists.h"

/* `query` is one SELECT, or a saved query's name. It can change nothing, and reach no other file.
 * `ret_columns` is set before the first row comes. */
int sql_run(sqlite3 *db, const char *query, const struct strings *parameters, json_t **ret_columns,
            const struct row_sink *sink, struct error *error);
/* Objects with "name", "parameter" and "description". */
json_t *sql_saved_queries(void);
