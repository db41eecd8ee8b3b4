/* The console's JSON API; docs/console.md describes it. */
#pragma once

#include "base/json.h"
#include "base/log.h"
#include "base/vitals.h"

struct api_request {
    const char *db, *route;
    const char *(*parameter)(void *context, const char *name);
    void *context;
    const struct vitals *vitals; /* may be NULL */
    const atomic_bool *cancelled;
};

/* -EINVAL for a bad request, -ENOENT for no such thing, -EINTR for a query that was cut off. */
int api_answer(const struct api_request *request, json_t **ret, struct error *error);
