/* What threshold and sequence rules remember of one sandbox. */
#pragma once

#include "language/rules.h"

/* For each rule, so that a sandbox cannot blind one rule by flooding another. */
#define WINDOW_MEMORY_LIMIT (2 * MIB)
#define WINDOW_KEY_LIMIT 4096

struct windows {
    struct map by_rule;
    uint64_t evicted; /* partial matches forgotten for want of room; the owner reports and clears this */
};

/* Notes that the event matched this step of the rule. True if that completes it. */
bool windows_advance(struct windows *windows, const struct rule *rule, size_t step,
                     const struct evaluation *evaluation);
uint64_t hash_fields(const struct key_fields *fields, const struct evaluation *evaluation);
void windows_expire(struct windows *windows, int64_t now);
