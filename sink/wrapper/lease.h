/* The holder's side of a lease: see link/call.h. */
#pragma once

#include "wrapper/announcement.h"

/* Returns the descriptor that holds it. `timeout` may be 0. */
int lease_take(const struct announcement *announcement, int64_t timeout, struct error *error);
/* The call is over. To close the descriptor without this has the daemon stop it. */
void lease_end(const struct announcement *announcement);
