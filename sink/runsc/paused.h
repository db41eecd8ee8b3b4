/* An engine does not know that a rule has paused its container, and runsc refuses to signal one or, before
 * 2023, to delete it. So these commands are given the meaning that they have for a frozen cgroup. */
#pragma once

#include "runsc/command_line.h"

/* Returns true if the command has been carried out, and runsc is not needed. */
bool paused_intercept(const struct command_line *line);
