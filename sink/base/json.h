/* Conveniences over jansson. All accept NULL, so a failed allocation shows as a missing member. */
#pragma once

#include <jansson.h>

#include "base/buf.h"

#define JSON_AUTO CLEANUP(json_decrefp)

/* A string from untrusted bytes; null if they are missing. */
json_t *json_text(struct str text);
/* Follows a path of member names, such as "spec.process.cwd". */
json_t *json_at(const json_t *object, const char *path);
struct str json_str(const json_t *value);
struct str json_str_at(const json_t *object, const char *path);
int64_t json_int_at(const json_t *object, const char *path);
/* Sets the member at `path`, creating the objects on the way. Takes `value`; NULL and null set nothing. */
void json_put(json_t *object, const char *path, json_t *value);
json_t *json_parse(struct str text);
/* On one line, with nothing in it that a terminal would act on. */
void json_add(struct buf *out, const json_t *value);
/* As one cell of a CSV file. */
void json_add_csv(struct buf *out, const json_t *value);
