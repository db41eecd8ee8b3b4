/* Copies one sandbox into a new database. */
#pragma once

#include "base/buf.h"
#include "store/database.h"

int export_sandbox(sqlite3 *db, int64_t key, const char *path, struct error *error);
/* Appends such a file. -ENOSPC if it would be over the buffer's limit. */
int export_sandbox_to_memory(sqlite3 *db, int64_t key, struct buf *out, struct error *error);
