/* Changes one key of a TOML file, and leaves every other line as it was. */
#pragma once

#include "base/buf.h"

/* `table` is as in its header, or empty for the top. The value is as it is written; missing if there is none.
 */
struct str toml_get(struct str text, const char *table, const char *key);
/* `value` is a string, which is quoted here. */
void toml_set(struct buf *text, const char *table, const char *key, const char *value);
