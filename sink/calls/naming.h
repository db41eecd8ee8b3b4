/* A call's id and labels, as its caller gave them. */
#pragma once

#include "base/json.h"
#include "base/log.h"

/* `source` is the variable or option that held it. */
int call_check_id(struct str id, const char *source, struct error *error);
/* The trace id in a W3C traceparent; missing if it is not valid. */
struct str call_id_of_traceparent(struct str header);
/* Adds one KEY=VALUE. */
int call_add_label(json_t *labels, struct str label, const char *source, struct error *error);
/* Stands for running these arguments in that container. */
int64_t call_command_hash(struct str container, const json_t *args);
