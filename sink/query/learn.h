/* Learns profiles from stored sandboxes. */
#pragma once

#include "profile/profile.h"
#include "query/filter.h"

struct learning {
    const char *by; /* "image", "namespace", "label:KEY", "annotation:KEY" or "none" */
    bool include_suspect;
    const struct profiles *existing;
    const struct strings *only; /* each a list of a profile's keys, with commas between */
};

/* Appends YAML. What was left out, and how far the result can be trusted, goes to the log. */
int learn(struct filter *filter, const struct learning *learning, struct buf *out, struct error *error);
