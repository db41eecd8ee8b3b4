/* Runs API requests on threads of their own, a few at a time. SQLite looks at the clock only between its
 * steps, and one step can be long; so at the deadline the client is answered, and the thread is left to find
 * out later. */
#pragma once

#include "http/api.h"

/* As api_answer; or -EBUSY if too many are waiting. It sets the deadline and `cancelled` itself. */
int queries_answer(const struct api_request *request, struct api_reply *reply, struct error *error);
/* Cuts off those under way, and all later ones. */
void queries_cancel(void);
