/* Takes from the worker all that it does not need. Call it before any thread is started, and before a loop is
 * made: newer libuv sets up io_uring there if it can, and then cannot do without it. */
#pragma once

#include "base/log.h"

struct confinement {
    const char *user;         /* NULL keeps the present one */
    const char *state_folder; /* may be NULL */
    const char *credentials;  /* a folder that it may read; may be NULL */
};

/* Afterwards the process has no capability. It cannot run a program, signal or trace another process, or
 * reach a unix socket. Where the kernel has Landlock, it can write only in the state folder; and if it is
 * still root, whom file permissions do not stop, it can read only that, the credentials, and what libraries
 * need. */
int confine(const struct confinement *confinement, struct error *error);
/* A file that libc needs for looking up names, and that can no longer be read, or NULL. Landlock allows a
 * file and not its name, so one that is replaced is out of reach until there is a new process. */
const char *confine_find_replaced_file(void);
/* The same for a child that only reads: it keeps its user, can write nowhere, and has a network only if it
 * asks. A container's files belong to any user, so it can read them all until confine_to_own_files. */
int confine_reader(bool needs_network, struct error *error);
int confine_to_own_files(struct error *error);
/* The kernel's version of Landlock, or 0. */
int landlock_version(void);
