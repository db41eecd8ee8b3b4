/* What the supervisor says of the daemon's health. */
#pragma once

#include "supervisor/context.h"

/* The object that `sandwatch status` shows. */
json_t *status_describe(struct supervisor *supervisor);
/* With no worker to serve HTTP, answers whoever has connected with 503. It does not parse their requests. */
void status_answer_for_worker(const struct supervisor *supervisor);
