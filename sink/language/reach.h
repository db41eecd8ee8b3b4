/* What can be said of a condition before any event: for which types of event it can hold, or fail. */
#pragma once

#include "language/condition.h"

struct reach {
    struct type_set holds, fails;
};

/* With `fed`, as if gVisor reported all that Falco's own drivers do. */
struct reach condition_reach(const struct language *language, const struct node *node, bool fed);
/* The condition with all that the event's type settles taken out. NULL if memory runs out. */
const struct node *condition_specialise(struct language *language, const struct node *node, unsigned type);

struct survey {
    struct type_set named_types; /* those that it asks for by name */
    /* Names of fields, joined by commas. */
    struct buf unfed, unfed_exemptions, unstored;
    bool wants_entry; /* as with evt.dir = > */
};

/* Adds to the survey, considering only events of `types`. */
void condition_survey(const struct language *language, const struct node *node, const struct type_set *types,
                      struct survey *survey);
void survey_done(struct survey *survey);
