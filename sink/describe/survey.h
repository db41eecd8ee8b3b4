/* Reads a container's secrets from the host, as the lines that secrets/holdings.h describes. */
#pragma once

#include "base/json.h"

/* `request` has the globs of the reserved lists, each under its name. With "paths", only those files are
 * read. Without, it is the container's variables, and its listed files at the usual places. */
void survey_run(const json_t *request, const json_t *state, int root, struct buf *out);
