/* Joins the pieces of a value that something has come between: a table's borders, line numbers, or a dump's
 * offsets. */
#pragma once

#include "secrets/forms.h"

/* A piece so long is looked for by itself, and shorter ones only beside it. */
#define ANCHOR_LENGTH 8

/* Bytes of the text that are the same as those at `offset` of the forms' text. */
struct piece {
    size_t start, len;
    uint32_t offset;
};

/* If the anchor and its neighbours add up to a telling match, appends a struct hidden_span for each. Returns
 * the work that it took, in bytes compared. */
int64_t pieces_join(const struct forms *forms, const struct form *form, struct str text, struct piece anchor,
                    struct buf *spans);
