/* Paths as text: nothing here touches a file system. */
#pragma once

#include "base/str.h"

#define PATH_LIMIT 4096

/* Joins `name` to `directory` unless it is absolute, and removes ".", ".." and extra slashes. The result is
 * `name` itself or lies in `room`; it is missing if it is too long, or needs a directory that is missing. */
struct str path_resolve(struct str directory, struct str name, char room[static PATH_LIMIT]);
struct str path_basename(struct str path);
/* Up to the last slash; "/" at the top; missing if there is no slash. */
struct str path_directory(struct str path);

static inline bool path_is_absolute(struct str path)
{
    return path.len && path.ptr[0] == '/';
}
