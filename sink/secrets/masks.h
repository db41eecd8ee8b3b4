/* What may leave memory. Rules match the real text; the store and alerts get it through here. */
#pragma once

#include "base/regex.h"
#include "config/config.h"
#include "secrets/holdings.h"

#define WITHHELD "<withheld>"

struct privacy {
    struct regex **masks;
    size_t mask_count, default_count; /* ours come first */
    struct strings kept_variables;
    struct holdings *holdings; /* in a copy for one sandbox: its values are hidden too */
};

int privacy_init(struct privacy *privacy, const struct config *config, struct error *error);
void privacy_done(struct privacy *privacy);
/* Each appends text with its passwords and tokens hidden. */
void privacy_mask(const struct privacy *privacy, struct str text, struct buf *out);
/* `part` lies within the program's cmdline, and is judged along with the rest of that. The name is never
 * hidden. */
void privacy_mask_part(const struct privacy *privacy, const struct program *program, struct str part,
                       struct buf *out);
/* For a field's value, which may hold all or part of the arguments of `process` or of an ancestor. */
void privacy_mask_value(const struct privacy *privacy, const struct process *process, struct str text,
                        struct buf *out);
/* An array of the arguments, as far as STORED_INPUT_LIMIT. */
json_t *privacy_mask_arguments(const struct privacy *privacy, struct str_list argv);
/* An array of those after argv[0], judged as privacy_mask_part judges them. */
json_t *privacy_mask_argument_list(const struct privacy *privacy, const struct program *program);
bool privacy_keeps(const struct privacy *privacy, struct str variable);
