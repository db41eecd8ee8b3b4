/* Sandboxes' network namespaces, as seen from outside. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

/* Both fail unless the pinned process is still alive afterwards. */
int namespace_identify(pid_t pid, int pidfd, ino_t *ret);
int namespace_open(pid_t pid, int pidfd);
/* Ours, or the machine's first. One that cannot be told from those counts too. */
bool namespace_is_hosts(ino_t namespace);
/* Returns a socket that belongs to the namespace. */
int namespace_socket(int namespace, int family, int type, int protocol);
