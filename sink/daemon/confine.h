/* Takes from the worker all that it does not need. Call it before any thread is started. */
#pragma once

#include <pwd.h>

#include "base/log.h"

/* With no name, the result is NULL. */
int user_find(const char *name, const struct passwd **ret, struct error *error);

/* Afterwards the process has no capability, and is `user` if that is given. It cannot run a program, signal
 * or trace another process, or reach a unix socket; nor, where the kernel has Landlock, write outside
 * `state_folder`. */
int confine(const char *user, const char *state_folder, struct error *error);
/* The kernel's version of Landlock, or 0. */
int landlock_version(void);
