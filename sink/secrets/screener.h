/* Finds values in text. Five bytes of the text are looked up as a seed, at intervals so short that every
 * match has one; a seed that is in some form of a value is then extended both ways. A screener never changes,
 * so any thread may use it. */
#pragma once

#include "secrets/values.h"

struct screener;

struct hidden_span {
    size_t start, end;
    const struct secret *value;
    bool needs_quotes; /* it is a number in JSON */
};

/* Both find the same. They differ in how they find hex and base64, and in how soon they give up. */
enum screening_use {
    SCREEN_RECORDS, /* is small enough to keep for each sandbox, since it decodes the text */
    SCREEN_OUTPUT,  /* is quicker on a long text, since it encodes the values */
};

/* The values must outlast it. NULL if memory runs out. */
struct screener *screener_new(struct value_list values, enum screening_use use);
void screener_free(struct screener *screener);
DEFINE_CLEANUP(struct screener *, screener_free)

/* Fills `spans`, in order and with no overlap. -E2BIG if the values and the text nearly match in so many ways
 * that it would take too long. */
int screener_find(const struct screener *screener, struct str text, struct buf *spans);
/* Appends the text, with a marker for each span. */
void spans_hide(const struct buf *spans, struct str text, struct buf *out);
/* Adjusts them so that `text` is still JSON once they are hidden. -EINVAL if one is in no string or number.
 */
int spans_fit_to_json(struct buf *spans, struct str text);
/* The text itself if it holds no value, or `screener` is NULL; else a copy in `room`, with those hidden. */
struct str screener_hide(const struct screener *screener, struct str text, struct buf *room);
