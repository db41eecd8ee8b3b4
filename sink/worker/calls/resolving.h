/* The running sandbox that a server means. */
#pragma once

#include "worker/context.h"

struct resolved {
    struct worker_sandbox *sandbox;
    struct str container; /* missing for a pod that has several */
};

/* `name` is the id of a sandbox or container, the start of a sandbox's, a container's name, or NAMESPACE/POD.
 * Returns NULL, or else a failure. */
json_t *resolving_find(struct worker *worker, struct str name, struct resolved *ret);
