/* Answers the worker. It may be compromised, so it gets only what is in the table here. */
#pragma once

#include "supervisor/context.h"

void requests_handle(struct supervisor *supervisor, const struct message *message);
/* For the channel on which outputs ask for a connection to a unix socket. */
void requests_handle_dialling(struct supervisor *supervisor, const struct message *message);
