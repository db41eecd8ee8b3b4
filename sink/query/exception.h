/* From an alert to the narrowest exception that would have spared it. */
#pragma once

#include "language/rules.h"
#include "store/database.h"

/* Appends YAML. Unless `rules` are all that the daemon has, it allows for lists and rules that it does not
 * know. */
int exception_write(sqlite3 *db, const struct ruleset *rules, bool has_all_rules, const char *uuid,
                    struct buf *out, struct error *error);
