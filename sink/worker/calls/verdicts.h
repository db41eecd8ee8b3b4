/* Answers requests for a verdict. The store is read first, off the loop; then the sandboxes' queues are
 * judged; and then what the worker itself knows of a call takes the place of the store's word. */
#pragma once

#include "worker/context.h"

int verdicts_start(struct worker *worker);
/* Leaves unanswered all who are waiting, so that they ask the next worker. */
void verdicts_dismiss(struct worker *worker);
/* Once the HTTP server has stopped. */
void verdicts_stop(struct worker *worker);

void verdicts_handle(struct worker *worker, const struct message *message, json_t *request);
/* For another thread, which it blocks. The context is the worker. */
int verdicts_ask(void *context, const json_t *request, json_t **ret);
