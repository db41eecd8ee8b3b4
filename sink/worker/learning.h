/* The worker's baselines: loading and saving them, and the operator's corrections. */
#pragma once

#include "worker/calls/barrier.h"

/* After a reload, and as the worker starts. */
void learning_configure(struct worker *worker);
void learning_tick(struct worker *worker);
/* Takes the question, and returns true, if it is "accept" or "reset". The answer waits for the store. */
bool learning_take_question(struct barrier *barrier);
/* Running sandboxes, in groups by what judges them. */
json_t *learning_describe(struct worker *worker);
/* Saves what has changed. */
void learning_done(struct worker *worker);
