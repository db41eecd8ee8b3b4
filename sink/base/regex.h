/* PCRE2 patterns whose matching takes bounded time. */
#pragma once

#include "base/buf.h"
#include "base/log.h"

struct regex;

/* With `whole`, the pattern must match all of the text. */
int regex_compile(struct str pattern, bool whole, struct regex **ret, struct error *error);
void regex_free(struct regex *regex);
/* 1 or 0, or -E2BIG if the limit on work was reached. */
int regex_match(struct regex *regex, struct str text);
/* Sets `marks`, which has one for each byte, over the last group that took part in each match, or else the
 * whole match. If the limit on work is reached, all the rest is marked. */
void regex_mark(struct regex *regex, struct str text, bool *marks);
