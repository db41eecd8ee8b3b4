/* What may leave memory. Rules match the real text; the store and alerts get it through here. */
#pragma once

#include "base/config.h"
#include "base/regex.h"

#define WITHHELD "<withheld>"
#define PRIVACY_MASK_LIMIT (STRINGS_LIMIT + 8)

struct privacy {
    struct regex *masks[PRIVACY_MASK_LIMIT];
    size_t mask_count;
    struct strings kept_variables;
};

int privacy_init(struct privacy *privacy, const struct config *config, struct error *error);
void privacy_done(struct privacy *privacy);
/* Appends a command line with its passwords and tokens hidden. */
void privacy_mask(const struct privacy *privacy, struct str text, struct buf *out);
bool privacy_keeps(const struct privacy *privacy, struct str variable);
