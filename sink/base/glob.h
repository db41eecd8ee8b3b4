/* Shell patterns. fnmatch() will not do: it stops at a NUL and promises no bound on its time. */
#pragma once

#include "base/buf.h"

/* As fnmatch() with no flags, so '*' crosses '/'. Takes at most pattern length times text length steps. */
bool glob_match(struct str pattern, struct str text, bool fold_case);
/* Appends a pattern that matches only `text`. */
void glob_add_literal(struct buf *out, struct str text);
/* The number of plain characters with which the pattern starts, and ends. */
size_t glob_plain_head(struct str pattern);
size_t glob_plain_tail(struct str pattern);
/* A bit for each byte, modulo 64, that the text has; and for each that a text needs to match the pattern. */
uint64_t glob_bytes_in(struct str text);
uint64_t glob_bytes_needed(struct str pattern);
