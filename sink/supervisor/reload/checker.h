/* Has a confined child compile the operator's files. Since that child is confined as a worker is, its answer
 * also shows that a worker can run on this host. */
#pragma once

#include "base/command.h"
#include "base/json.h"
#include "config/config.h"

/* `program` is sandwatch-core, and `files` is from files_export. Otherwise as command_start. */
int checker_start(uv_loop_t *loop, const char *program, const struct arguments *arguments, int files,
                  command_callback *callback, void *context, struct command **ret);
/* Given the callback's arguments, yields the object that link/start.h describes. */
int checker_result(const char *failure, int output, json_t **ret, struct error *error);
