/* The process that `exec` starts: the container's own, but for what the options change. */
#pragma once

#include "cli/commands.h"
#include "runsc/command_line.h"

/* Sets the line's user, cwd and env, whose texts are the rulebook's or the environment's. */
int exec_process_read_options(const struct invocation *invocation, struct command_line *line);
/* Returns a process file for runsc, which keeps the arguments and variables off its command line. */
int exec_process_file(const json_t *container, const struct command_line *line);
