/* The container engines, and where each is told about us. */
#pragma once

#include "cli/commands.h"

struct engine {
    const char *name;
    const char *file; /* the one that `setup` has the operator edit */
    void (*add_instructions)(struct buf *out, const char *runsc, const char *session, const char *root);
};

extern const struct engine engines[3];
