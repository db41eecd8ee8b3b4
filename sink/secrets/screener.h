/* Finds values in text. Five bytes of the text are looked up as a seed, at intervals so short that every
 * match has one; a seed that is in some form of a value is then extended both ways. A screener never changes,
 * so any thread may use it. */
#pragma once

#include "secrets/spans.h"

struct screener;

enum screening_use {
    SCREEN_RECORDS, /* is small enough to keep for each sandbox, since it decodes the text */
    SCREEN_OUTPUT,  /* encodes the values, gives up later, and also reads dumps and joins pieces */
};

/* The values must outlast it. NULL if memory runs out. */
struct screener *screener_new(struct value_list values, enum screening_use use);
void screener_free(struct screener *screener);
DEFINE_CLEANUP(struct screener *, screener_free)

/* Fills `spans`, in order and with no overlap. -E2BIG if the values and the text nearly match in so many ways
 * that it would take too long. */
int screener_find(const struct screener *screener, struct str text, struct buf *spans);
/* The text itself if it holds no value, or `screener` is NULL; else a copy in `room`, with those hidden. */
struct str screener_hide(const struct screener *screener, struct str text, struct buf *room);
