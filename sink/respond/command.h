/* Runs a program on the event loop, with a deadline and no shell. */
#pragma once

#include <uv.h>

#include "base/str.h"

struct command;

/* `failure` is NULL on success; `output` is a file with what was printed, from its start to its position. */
typedef void command_callback(void *context, const char *failure, int output);

/* `argv` ends with NULL. Unless this fails, the callback comes later, or never if the command is cancelled.
 */
int command_start(uv_loop_t *loop, const char *const *argv, int64_t deadline, command_callback *callback,
                  void *context, struct command **ret);
pid_t command_pid(const struct command *command);
/* Kills it and its children. Accepts NULL. */
void command_cancel(struct command *command);
