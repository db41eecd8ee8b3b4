/* Opening the store for a command that only reads it. */
#pragma once

#include "cli/commands.h"
#include "query/filter.h"

int open_store(struct invocation *invocation, sqlite3 **ret);
/* From --sandbox, --where, --since, --until and --limit. */
int open_filter(struct invocation *invocation, sqlite3 *db, struct filter *ret);
