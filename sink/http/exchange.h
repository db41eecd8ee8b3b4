/* What the API's routes share while they answer one request. */
#pragma once

#include "base/json.h"
#include "link/counters.h"
#include "pipeline/rulebook.h"
#include "query/filter.h"

#define API_TIMEOUT (5 * SECOND)

/* Of a file that has to be made in memory. */
#define DOWNLOAD_LIMIT (48 * MIB)

struct api_request {
    const char *db, *route;
    const json_t *parameters;        /* an object of strings */
    const struct counters *counters; /* may be NULL */
    int64_t deadline;                /* on the steady clock */
    const atomic_bool *cancelled;
};

/* JSON; or with a `type`, a file. */
struct api_reply {
    json_t *json;
    struct buf file;
    const char *type, *extension;
};

struct exchange {
    const struct api_request *request;
    sqlite3 *db;
    int which; /* the route's own selector */
    json_t *answer;
    struct api_reply *reply;
    struct rulebook *rulebook; /* once it has been needed */
    struct error *error;
};

static inline const char *parameter(const struct exchange *exchange, const char *name)
{
    return json_string_value(json_object_get(exchange->request->parameters, name));
}

/* Leaves `*ret` alone if there is no such parameter. */
int exchange_read_number(const struct exchange *exchange, const char *name, int64_t least, int64_t most,
                         int64_t *ret);
/* Says where the rules of all later requests come from, as for rulebook_new. It keeps a copy of the
 * descriptor. */
void exchange_use_rules(const struct arguments *arguments, int exported);
int exchange_load_rules(struct exchange *exchange);
/* Sets the answer's "columns" from names with spaces between. */
void exchange_set_columns(struct exchange *exchange, const char *names);

typedef int route_function(struct exchange *exchange);

/* list_routes.c */
route_function answer_list, answer_causes, answer_audit, answer_choices, answer_baselines, answer_period,
    answer_fields;
/* sandbox_routes.c */
route_function answer_report, answer_activity, answer_export, answer_exception;
/* sql_routes.c */
route_function answer_queries, answer_sql;
