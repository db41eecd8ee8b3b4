/* What is stored of a call's input. */
#pragma once

#include "worker/calls/barrier.h"

/* Appends it masked, and as far as STORED_INPUT_LIMIT. */
void inputs_mask(const struct privacy *privacy, struct str input, struct buf *out);
/* Answers the question "input", also once the call's sandbox has ended. */
json_t *inputs_record(const struct barrier *barrier);
