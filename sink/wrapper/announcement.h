/* An exec, as the daemon is told of it. The wrapper and `sandwatch exec` share this. */
#pragma once

#include "config/places.h"
#include "link/call.h"
#include "link/control.h"
#include "runsc/command_line.h"

struct announcement {
    const struct config *config;
    json_t *container;     /* its state file */
    json_t *header, *call; /* as link/call.h describes */
    json_t *refusal;       /* the verdict, if it may not start */
    struct path pid_file;  /* where runsc is to write the pid that the trace uses */
    bool owns_pid_file, is_probe;
    bool is_unknown; /* the container could not be found */
};

/* Makes it from an exec's command line, and from the config's call and labels if `is_ours`. It tells nobody.
 */
int announcement_init(struct announcement *announcement, const struct config *config,
                      const struct command_line *line, bool is_ours, struct error *error);
void announcement_done(struct announcement *announcement);

/* Returns 0 if the call may start, or else the exit status, with the refusal as the error. */
int announcement_send(struct announcement *announcement, struct error *error);
/* Waits until runsc has written the pid, has ended or has taken too long, and tells the daemon which.
 * Returns whether the call started. */
bool announcement_follow(struct announcement *announcement, int runsc_pidfd);
/* Removes the pid file, if it is ours. */
void announcement_tidy(const struct announcement *announcement);
/* Returns once the call has been stopped, or has ended by itself. */
int announcement_stop(struct announcement *announcement, bool has_timed_out, struct error *error);
