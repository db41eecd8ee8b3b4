/* The parts of a text that are to be hidden. */
#pragma once

#include "secrets/values.h"

struct hidden_span {
    size_t start, end;
    const struct secret *value;
    bool needs_quotes; /* it is a number in JSON */
};

/* Puts them in order, with no overlap. The others need that. */
void spans_tidy(struct buf *spans);
/* Appends the text, with a marker for each span. */
void spans_hide(const struct buf *spans, struct str text, struct buf *out);
/* Adjusts them so that `text` is still JSON once they are hidden. -EINVAL if one is in no string or number.
 */
int spans_fit_to_json(struct buf *spans, struct str text);
