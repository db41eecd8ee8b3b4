/* What can be done with the store's file without SQLite. */
#pragma once

#include "base/log.h"

#define STORE_APPLICATION_ID 0x73616e64 /* "sand" */
/* The number of the last file in schema/migrations. */
#define STORE_FORMAT 3

int store_file_check_format(const char *path, int64_t application_id, int64_t format, struct error *error);
/* Refuses, from its header alone, a file that is not ours or is from a newer release. Closing any descriptor
 * drops the process's SQLite locks, so this must come before the file is opened as a database. */
int store_file_inspect(const char *path, struct error *error);
/* Returns a descriptor that holds the right to write, or -EBUSY. */
int store_file_lock(const char *path, struct error *error);
/* Whether a daemon, or a replay, holds that right. Where that cannot be learned, it is taken to. */
bool store_file_is_locked(const char *path);
