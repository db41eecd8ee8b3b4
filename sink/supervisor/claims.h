/* The files and sockets that only one daemon may have. */
#pragma once

#include "supervisor/context.h"

/* Takes the store, the socket's folder and the console's address. Until it has found all of them free and
 * fit, it creates nothing. */
int claim_paths(struct supervisor *supervisor, struct error *error);
/* Notices if the socket's file has gone. */
void claims_check(struct supervisor *supervisor);
/* Unless there is none, or the program before us has handed it over. */
int claim_calls_listener(struct supervisor *supervisor, struct error *error);
