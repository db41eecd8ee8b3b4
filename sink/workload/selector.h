/* Chooses workloads by their facts: `match: {image: GLOB, namespace: GLOB, labels: {K: GLOB}, annotations:
 * {K: GLOB}}`. A zeroed selector fits all. */
#pragma once

#include "base/document.h"
#include "workload/workload.h"

struct selector {
    const struct yaml *definition; /* it owns the patterns */
    const char *image, *namespace;
    const struct yaml *labels, *annotations;
};

/* `match` may be NULL. */
int selector_read(const struct yaml *match, struct selector *ret, struct error *error);
/* How many things it asks for, or -1 if any does not fit. `pod` gives the namespace if `workload` has none.
 */
int selector_closeness(const struct selector *selector, const struct workload *workload,
                       const struct workload *pod);
/* The same, if the facts that `workload` still lacks turn out to fit. */
int selector_possible_closeness(const struct selector *selector, const struct workload *workload,
                                const struct workload *pod);
/* Whether they ask for just the same. */
bool selectors_tie(const struct selector *first, const struct selector *second);
/* Whether `wider` asks for the same things, by patterns that take in the other's, as team-* does team-a. */
bool selector_covers(const struct selector *wider, const struct selector *other);
/* As in "namespace=team-a, label tier=notebook". */
void selector_describe(const struct selector *selector, struct buf *out);
