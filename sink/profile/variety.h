/* How much a workload's runs differ from each other, and what can still be held against one that varies. */
#pragma once

#include "profile/generalise.h"

/* In percent, how many of the runs needed a pattern that no other did. That estimates how often the next
 * will. */
unsigned variety_of(const struct sightings *patterns, uint32_t runs);
bool variety_is_high(unsigned variety, uint32_t runs);
/* Adds to `out` the wide form of each pattern: for a file, its area; for a socket, any port or name near it.
 */
void variety_widen(const struct sightings *patterns, struct sightings *out);
