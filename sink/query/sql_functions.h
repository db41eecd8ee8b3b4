/* Functions by which the saved queries take a value in the ways that people type it. */
#pragma once

#include "kinds/reserved.h"
#include "store/database.h"

/* `reserved` must outlast the connection's statements.
 *
 * path_fits(PATH, TYPED): a path or pattern; without a leading slash, the end of one.
 * peer_fits(ADDRESS, HOST, PORT, TYPED): an address, network, name or pattern, perhaps with a port or as a
 * URL. A NULL port is any. script_of(NAME, ARGS, CWD): the script that an interpreter runs, or NULL.
 * either_type(VALUE): a JSON array of the value, and of its text. */
void sql_functions_define(sqlite3 *db, const struct reserved *reserved);
