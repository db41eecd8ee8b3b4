/* Takes each question, from the supervisor or from an HTTP thread, to what answers it: see link/question.h.
 */
#pragma once

#include "worker/context.h"

int questions_start(struct worker *worker);
/* HTTP's questions wait for this, since until the supervisor has named each sandbox, one may only seem to be
 * gone. */
void questions_take_up(struct worker *worker);
/* Leaves unanswered all who are waiting, so that they ask the next worker. */
void questions_dismiss(struct worker *worker);
/* Once the HTTP servers have stopped. */
void questions_stop(struct worker *worker);

void questions_handle(struct worker *worker, struct message *message, json_t *request);
/* For another thread, which it blocks. The context is the worker, and `body` may be -1. */
int questions_ask(void *context, const json_t *request, int body, json_t **ret);
