/* Finds the parts of a condition that a row's type, paths, kind of file or process can settle, for the store
 * to test first. */
#pragma once

#include "language/condition.h"
#include "store/history.h"

/* One bit is for the call, and one is always spare. */
#define PREFILTER_TEST_LIMIT 62

struct prefilter {
    struct history_prefilter tests; /* its context is this, which so must not move */
    const struct node *condition, *nodes[PREFILTER_TEST_LIMIT];
    size_t count;
    const char *call;
    struct arena scratch;
    struct {
        uint64_t bits;
        bool is_known, admits;
    } verdicts[2]; /* the last two that differed */
};

/* Either may be NULL. `call` is the id of the calls to keep to. */
void prefilter_init(struct prefilter *prefilter, const struct language *language,
                    const struct node *condition, const char *call);
void prefilter_done(struct prefilter *prefilter);
