/* YAML files as trees that remember where each node came from. Aliases and merge keys are resolved. */
#pragma once

#include "base/arena.h"
#include "base/log.h"

#define YAML_DEPTH_LIMIT 32
/* Counted with aliases expanded. */
#define YAML_NODE_LIMIT 500000
#define YAML_TEXT_LIMIT (16 * MIB)
#define YAML_KEY_LIMIT 1024

enum yaml_kind { YAML_NULL, YAML_SCALAR, YAML_LIST, YAML_MAP };

struct yaml_file {
    const char *path;
    struct str source;
};

struct yaml {
    enum yaml_kind kind;
    struct str text;           /* of a scalar; ends in a NUL and holds no other */
    const struct yaml **items; /* of a list; of a map, keys and values by turns */
    size_t count;              /* items, or pairs */
    const struct yaml_file *file;
    uint32_t line, last_line;
    size_t expanded_nodes, expanded_text, depth;
};

/* Yields a list of the file's documents. `path` and `source` must last as long as the arena. */
int yaml_load(struct arena *arena, const char *path, struct str source, const struct yaml **ret,
              struct error *error);

/* NULL if `map` is not a map or lacks the key. */
const struct yaml *yaml_get(const struct yaml *map, const char *key);

static inline const struct yaml *yaml_key(const struct yaml *map, size_t i)
{
    return map->items[2 * i];
}

static inline const struct yaml *yaml_value(const struct yaml *map, size_t i)
{
    return map->items[2 * i + 1];
}

/* Reads a node as a list: NULL and null are empty, and anything but a list is its own only item. */
const struct yaml *yaml_item(const struct yaml *node, size_t i);
#define YAML_FOREACH(item, node)                                                                             \
    for (size_t at_##item = 0; ((item) = yaml_item((node), at_##item)); at_##item++)

void yaml_format_error(struct error *error, const struct yaml *node, const char *format, ...) PRINTF(3);
/* "FILE:LINE: cause"; yields -EINVAL. */
#define yaml_error(error, node, ...) (yaml_format_error((error), (node), __VA_ARGS__), -EINVAL)

/* Fails unless `map` is a map whose keys are all among `known`, which ends in NULL. */
int yaml_check_keys(const struct yaml *map, const char *what, const char *const *known, struct error *error);

/* Each reads the member `key` of `map`, and leaves `*ret` alone if there is none. */
int yaml_read_text(const struct yaml *map, const char *key, const char **ret, struct error *error);
int yaml_read_bool(const struct yaml *map, const char *key, bool *ret, struct error *error);
int yaml_read_duration(const struct yaml *map, const char *key, int64_t *ret, struct error *error);
int yaml_read_int(const struct yaml *map, const char *key, int64_t least, int64_t most, int64_t *ret,
                  struct error *error);
int yaml_read_choice(const struct yaml *map, const char *key, const char *const *names, size_t count,
                     int *ret, struct error *error);
/* Fails unless the member, read as a list, holds only scalars. */
int yaml_read_scalars(const struct yaml *map, const char *key, const struct yaml **ret, struct error *error);

/* 1, 0, or -EINVAL. */
int boolean_parse(struct str text);
