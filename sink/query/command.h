/* Commands as a shell would take them, so that a reader sees where each argument ends. */
#pragma once

#include "track/event.h"

void command_add_program(struct buf *out, const struct program *program);
/* From a row of the table `program`. Null if it has no name. */
json_t *command_of_stored(struct str name, struct str args, struct str arguments);
/* From a call's input: a declared call's text, or an exec's arguments. */
json_t *command_of_input(const json_t *input);
