/* Copies one sandbox into a new database. */
#pragma once

#include "store/database.h"

int export_sandbox(sqlite3 *db, int64_t key, const char *path, struct error *error);
