/* The container that an exec names, by its state file. */
#pragma once

#include "base/json.h"
#include "base/log.h"
#include "base/path.h"

/* As runsc does, this takes the start of an id, and with no `root` looks in the usual place. */
int container_load(const char *root, const char *id, json_t **ret, struct error *error);

/* The gofer serves the container's files, from a root of its own that has the bind mounts in place. */
int container_open_root(int64_t gofer);
/* Whatever the container's links say, this stays beneath its root. `flags` are open's. */
int container_open(int root, struct str path, int flags);
/* Of something that is open beneath it, with links resolved; or missing. */
struct str container_real_path(int root, int fd, char room[static PATH_LIMIT]);
/* Appends the file that an O_PATH descriptor leads to. -ENXIO unless that is a regular one, -EFBIG past the
 * buffer's limit, and -ESTALE if it changed meanwhile. `ret_changed` is its ctime, also on those two
 * failures. */
int container_read(int fd, struct buf *out, int64_t *ret_changed);

/* The file that `name` will most likely run, with links resolved, as far as the host can see the container's
 * files. Missing if that is not even a path. The result lies in `room`. */
struct str container_find_program(const json_t *state, struct str name, struct str search_path,
                                  struct str cwd, char room[static PATH_LIMIT]);
/* Where runsc keeps its state when it is given no root. */
const char *container_usual_root(char room[static PATH_MAX]);
