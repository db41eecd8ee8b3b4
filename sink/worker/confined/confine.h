/* Takes from the worker all that it does not need. Call it before any thread is started, and before a loop is
 * made: newer libuv sets up io_uring there if it can, and then cannot do without it. */
#pragma once

#include "base/log.h"

/* Afterwards the process has no capability, and is `user` if that is given. It cannot run a program, signal
 * or trace another process, or reach a unix socket; nor, where the kernel has Landlock, write outside
 * `state_folder`, which may be NULL. */
int confine(const char *user, const char *state_folder, struct error *error);
/* The same for a child that only reads: it keeps its user, can write nowhere, and has a network only if it
 * asks. */
int confine_reader(bool needs_network, struct error *error);
/* The kernel's version of Landlock, or 0. */
int landlock_version(void);
