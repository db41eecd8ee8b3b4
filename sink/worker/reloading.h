/* Takes up the operator's files. They are compiled off the loop, which goes on under the old ones meanwhile.
 */
#pragma once

#include "worker/context.h"

/* Puts the worker's setup to use. */
int reloading_apply(struct worker *worker, struct error *error);
void reloading_handle_files(struct worker *worker, const struct message *message, const json_t *payload);
/* The answer waits for any reload that was sent before the question. */
void reloading_handle_policies(struct worker *worker, const struct message *message, const json_t *payload);
void reloading_done(struct worker *worker);
