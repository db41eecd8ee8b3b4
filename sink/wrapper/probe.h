/* The kubelet gives a probe one second, so a probe does not wait long for the daemon, and runs without it. */
#pragma once

#include "base/json.h"
#include "config/config.h"

#define PROBE_PATIENCE (250 * MILLISECOND)

/* `state` is the container's state file, and `command` the exec's hash. */
bool probe_is_known(const struct config *config, const char *root, const json_t *state, int64_t command);
