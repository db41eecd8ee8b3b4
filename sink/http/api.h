/* The console's JSON API; docs/console.md describes it. */
#pragma once

#include "http/exchange.h"

/* -EINVAL for a bad request, -ENOENT for no such thing, -EINTR for a query that was cut off. The reply is the
 * caller's to release in any case. */
int api_answer(const struct api_request *request, struct api_reply *reply, struct error *error);
void api_reply_done(struct api_reply *reply);
