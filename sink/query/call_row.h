/* What became of a call, in words. */
#pragma once

#include "base/json.h"

/* Replaces a stored call's "record" and "input" with its "command", "audit", "outcome" and "why". */
void call_row_finish(json_t *row);
