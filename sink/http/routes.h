/* What each listener serves. */
#pragma once

#include "http/server.h"

/* The console, its API, /metrics and /healthz. */
extern const struct http_route console_routes[];
/* The API for tool calls, which cannot read the store. */
extern const struct http_route call_routes[];

/* Both have these. */
void serve_verdict(struct request *request);
void serve_health(struct request *request);
