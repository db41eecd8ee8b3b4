/* Part of the store as a database of its own. */
#pragma once

#include "store/database.h"

struct export
{
    const int64_t *sandboxes; /* keys, each once */
    size_t count;
    const char *call; /* if set, only the calls with this id, and their processes' ancestors */
};

/* The file must not exist. */
int export_to_file(sqlite3 *db, const struct export *export, const char *path, struct error *error);
/* `out` must have a limit. */
int export_to_memory(sqlite3 *db, const struct export *export, struct buf *out, struct error *error);
