/* Tells which parts of a variable, or of a file, are secret. */
#pragma once

#include "kinds/reserved.h"
#include "secrets/values.h"

#define SECRET_FILE_LIMIT MIB

struct finder {
    const struct reserved *reserved;
    struct str source; /* of the values that are found */
    void (*on_value)(void *context, const struct secret *value);
    /* Optional: a variable has named a file that holds a key. */
    void (*on_key_file)(void *context, struct str path);
    void *context;

    size_t found;
    bool has_unscreenable, has_doubt; /* the last: something might be a secret, and was not taken for one */
};

/* `entry` is NAME=VALUE. */
void finding_in_variable(struct finder *finder, struct str entry);
/* As for the value of a setting. `name` is what a value will be called; `is_secret`, whether it is all one.
 */
void finding_in_text(struct finder *finder, struct str name, struct str text, bool is_secret);
bool finding_is_secret_name(const struct finder *finder, struct str name);
/* Of a setting within `parent`: all that is under `passwords` is one, but for such as a user's name. */
bool finding_is_secret_setting(const struct finder *finder, struct str parent, struct str key);
/* Passes on a value, all of which is secret unless it has a well-known prefix. */
void finding_add(struct finder *finder, struct str name, struct str text);
void finding_add_value(struct finder *finder, struct secret value);
/* One word, long, and with both letters and digits. */
bool looks_random(struct str text);

/* file_formats.c: the source is the file's path. Returns false if the file was not wholly understood. */
bool finding_in_file(struct finder *finder, struct str contents);
/* False unless the text is JSON. */
bool finding_in_json(struct finder *finder, struct str name, struct str text);

/* keys.c: takes the text up to the end of its first PEM block off `rest`, and returns what came before that.
 * A block with no end is left, to be read as any other text. */
struct str finding_take_pem(struct finder *finder, struct str name, struct str *rest);
