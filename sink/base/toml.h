/* Reads the keys of a TOML file, and changes one while leaving every other line as it was. */
#pragma once

#include "base/buf.h"

#define TOML_NAME_LIMIT 256

struct toml_reader {
    struct str rest, table;

    /* Of the latest key. */
    char name[TOML_NAME_LIMIT]; /* with its table's, and without quotes or spaces */
    struct str line, value;     /* as they are written */
};

bool toml_next(struct toml_reader *reader);
/* `table` is as in its header, or empty for the top. The value is as it is written; missing if there is none.
 */
struct str toml_get(struct str text, const char *table, const char *key);
/* Takes the next string off a value, which may be an array. Escapes are left as they are. */
bool toml_take_string(struct str *value, struct str *ret);
struct str toml_get_string(struct str text, const char *table, const char *key);
/* `value` is a string, which is quoted here; NULL removes the key. -EINVAL if the table is written inline or
 * with dotted keys, so that a line cannot be added to it. */
int toml_set(struct buf *text, const char *table, const char *key, const char *value);
