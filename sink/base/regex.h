/* PCRE2 patterns whose matching takes bounded time. */
#pragma once

#include "base/budget.h"
#include "base/buf.h"
#include "base/log.h"

struct regex;

/* With `whole`, the pattern must match all of the text. */
int regex_compile(struct str pattern, bool whole, struct regex **ret, struct error *error);
void regex_free(struct regex *regex);
/* What it takes up, in bytes. */
size_t regex_size(const struct regex *regex);
/* 1 or 0, or -E2BIG if it has had its share of the budget. */
int regex_match(struct regex *regex, struct str text, struct budget *budget);
/* Sets `marks`, which has one for each byte, over the last group that took part in each match, or else the
 * whole match. If the limit on work is reached, all the rest is marked. The budget may be NULL for a pattern
 * that is known to take linear time. */
void regex_mark(struct regex *regex, struct str text, bool *marks, struct budget *budget);
