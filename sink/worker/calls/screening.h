/* Screens a call's output, off the loop, once its verdict is known. */
#pragma once

#include "calls/verdict.h"
#include "worker/calls/barrier.h"

/* An id can name calls in several sandboxes. */
#define JUDGED_SANDBOX_LIMIT 8

/* A verdict, and what is needed to act on it. */
struct judged {
    struct verdict verdict;
    struct call *call;  /* the newest that it is of, unless only the store has that */
    int64_t token;      /* of its sandbox, or 0 */
    struct buf holders; /* pointers to the struct values of each sandbox */
    struct buf values;  /* pointers to all that those had */
};

int judged_add_values(struct judged *judged, struct values *values);
/* Takes the answer. The store is then told what was said, so that the next worker would say the same. */
void judged_answer(const struct barrier *barrier, const struct judged *judged, json_t *answer);
void judged_done(struct judged *judged);

/* Takes over the contents of `judged`, and the duty to answer. */
void screening_start(struct barrier *barrier, struct judged *judged);
