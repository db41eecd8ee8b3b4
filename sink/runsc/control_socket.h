/* The requests that runsc's own commands make on a sandbox's control socket. That takes one at a time. Its
 * replies come from the sandbox, and are never parsed. */
#pragma once

#include "base/buf.h"

/* Older and newer runsc name the first two differently, and an unknown name is only an error, so each is sent
 * under both. Freezes nest, and a thaw too many crashes the sandbox. */
enum freezing { FREEZE, THAW };
#define FREEZING_NAMES 2

struct str control_socket_freezing(enum freezing which, size_t name);
/* Appends a request to send SIGKILL. The pid must be positive: 0 means the container's first process. */
void control_socket_add_kill(struct buf *out, struct str container, int32_t pid);
