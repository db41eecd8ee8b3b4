/* The console's JSON API; docs/console.md describes it. */
#pragma once

#include "base/json.h"
#include "base/log.h"
#include "base/vitals.h"

#define API_PATIENCE (5 * SECOND)

struct api_request {
    const char *db, *route;
    const json_t *parameters;    /* an object of strings */
    const struct vitals *vitals; /* may be NULL */
    int64_t deadline;            /* on the steady clock */
    const atomic_bool *cancelled;
};

/* JSON; or with a `type`, a file. */
struct api_reply {
    json_t *json;
    struct buf file;
    const char *type, *extension;
};

/* -EINVAL for a bad request, -ENOENT for no such thing, -EINTR for a query that was cut off. The reply is the
 * caller's to release in any case. */
int api_answer(const struct api_request *request, struct api_reply *reply, struct error *error);
void api_reply_done(struct api_reply *reply);
