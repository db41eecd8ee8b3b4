/* The container that an exec names, by its state file. */
#pragma once

#include "base/json.h"
#include "base/log.h"
#include "base/path.h"

/* As runsc does, this takes the start of an id, and with no `root` looks in the usual place. */
int container_load(const char *root, const char *id, json_t **ret, struct error *error);

/* The file that `name` will most likely run, with links resolved, as far as the host can see the container's
 * files. Missing if that is not even a path. The result lies in `room`. */
struct str container_find_program(const json_t *state, struct str name, struct str search_path,
                                  struct str cwd, char room[static PATH_LIMIT]);
/* Where runsc keeps its state when it is given no root. */
const char *container_usual_root(char room[static PATH_MAX]);
