/* Keeps the labels of running pods, and of their namespaces, as the API server has them. */
#pragma once

#include "worker/context.h"

void labels_init(struct worker *worker);
/* Call it when a sandbox's facts have come, or have been restored. */
void labels_follow(struct worker_sandbox *sandbox);
/* The config has changed. */
void labels_reconfigure(struct worker *worker);
void labels_done(struct worker *worker);
