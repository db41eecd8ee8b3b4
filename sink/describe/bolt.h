/* Reads a bbolt database, in which containerd and older podman keep their containers. Its owner holds the
 * lock and goes on writing, so what was read counts only if bolt_has_changed is then false. */
#pragma once

#include "base/json.h"

struct bolt {
    struct str file;
    size_t page_size;
    uint64_t transaction, root;
};

/* `file` is the whole of it, mapped. */
int bolt_init(struct bolt *bolt, struct str file);
bool bolt_has_changed(const struct bolt *bolt);
/* What lies at the path of keys, which ends with NULL: text for a value, and an object for a bucket. NULL if
 * there is nothing. */
json_t *bolt_get(const struct bolt *bolt, const char *const *path);
/* The same, from the file as it is at one moment. -ENOENT if there is no file; `*ret` may be NULL. */
int bolt_read(const char *file, const char *const *path, json_t **ret);
