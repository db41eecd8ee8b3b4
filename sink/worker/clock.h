/* Notices when the host's clock is set. */
#pragma once

#include "worker/context.h"

/* The time, once every sandbox has been told of any step since the last look. */
int64_t worker_now(struct worker *worker);
