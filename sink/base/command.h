/* Runs a program on the event loop, with a deadline and no shell. */
#pragma once

#include <uv.h>

#include "base/buf.h"

struct command;

/* `failure` is NULL on success; `output` is a file with what was printed, from its start to its position. */
typedef void command_callback(void *context, const char *failure, int output);

struct command_options {
    const char *const *argv; /* it ends with NULL */
    const char *file;        /* the program, if it is not argv[0] */
    int passed_fd;           /* if not 0, it becomes the command's descriptor 3 */
    int64_t deadline;
    command_callback *callback;
    void *context;
};

/* Unless this fails, the callback comes later, or never if the command is cancelled. */
int command_start(uv_loop_t *loop, const struct command_options *options, struct command **ret);
/* Appends what a command printed, given its callback's `output`. */
int command_read_output(int output, struct buf *out);
pid_t command_pid(const struct command *command);
/* Kills it and its children. Accepts NULL. */
void command_cancel(struct command *command);
