#include "base/document.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

const struct yaml *yaml_get(const struct yaml *map, const char *key)
{
    for (size_t i = 0; map && map->kind == YAML_MAP && i < map->count; i++)
        if (str_is(yaml_key(map, i)->text, key))
            return yaml_value(map, i);
    return NULL;
}

const struct yaml *yaml_item(const struct yaml *node, size_t i)
{
    if (!node || node->kind == YAML_NULL)
        return NULL;
    if (node->kind != YAML_LIST)
        return i == 0 ? node : NULL;
    return i < node->count ? node->items[i] : NULL;
}

void yaml_format_error(struct error *error, const struct yaml *node, const char *format, ...)
{
    struct error cause;
    va_list args;
    va_start(args, format);
    vsnprintf(cause.text, sizeof cause.text, format, args);
    va_end(args);
    error_format(error, "%s:%u: %s", node->file->path, node->line, cause.text);
}

int yaml_check_keys(const struct yaml *map, const char *what, const char *const *known, struct error *error)
{
    if (map->kind != YAML_MAP)
        return yaml_error(error, map, "%s must be a mapping of keys to values", what);
    for (size_t i = 0; i < map->count; i++) {
        struct suggestion suggestion = {.word = yaml_key(map, i)->text};
        const char *const *name = known;
        for (; *name && !str_is(suggestion.word, *name); name++)
            suggestion_offer(&suggestion, *name);
        if (!*name)
            return yaml_error(error, yaml_key(map, i), "unknown key '%s' in %s%s", suggestion.word.ptr, what,
                              suggestion_hint(&suggestion));
    }
    return 0;
}

int yaml_read_text(const struct yaml *map, const char *key, const char **ret, struct error *error)
{
    const struct yaml *node = yaml_get(map, key);
    if (!node)
        return 0;
    if (node->kind != YAML_SCALAR || !str_trim(node->text).len)
        return yaml_error(error, node, "'%s' must be text, and not empty", key);
    *ret = node->text.ptr;
    return 0;
}

int boolean_parse(struct str text)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    int i = str_index(text, words, COUNT(words));
    return i < 0 ? -EINVAL : i % 2;
}

int yaml_read_bool(const struct yaml *map, const char *key, bool *ret, struct error *error)
{
    const struct yaml *node = yaml_get(map, key);
    int value = node ? boolean_parse(node->text) : *ret;
    if (value < 0)
        return yaml_error(error, node, "'%s' must be true or false, not '%s'", key, node->text.ptr);
    *ret = value;
    return 0;
}

int yaml_read_duration(const struct yaml *map, const char *key, int64_t *ret, struct error *error)
{
    const struct yaml *node = yaml_get(map, key);
    if (node && duration_parse(node->text, ret) < 0)
        return yaml_error(error, node, "'%s' must be a duration with a unit, such as 30s or 5m, not '%s'",
                          key, node->text.ptr);
    return 0;
}

int yaml_read_int(const struct yaml *map, const char *key, int64_t least, int64_t most, int64_t *ret,
                  struct error *error)
{
    const struct yaml *node = yaml_get(map, key);
    int64_t number;
    if (!node)
        return 0;
    if (str_to_int(node->text, &number) < 0 || number < least || number > most)
        return yaml_error(error, node,
                          "'%s' must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'", key, least,
                          most, node->text.ptr);
    *ret = number;
    return 0;
}

int yaml_read_choice(const struct yaml *map, const char *key, const char *const *names, size_t count,
                     int *ret, struct error *error)
{
    const struct yaml *node = yaml_get(map, key);
    if (!node)
        return 0;
    int choice = str_index(str_trim(node->text), names, count);
    if (choice >= 0) {
        *ret = choice;
        return 0;
    }
    CLEANUP(buf_done) struct buf choices = {0};
    for (size_t i = 0; i < count; i++) {
        if (!names[i])
            continue;
        buf_separate(&choices, ", ");
        buf_puts(&choices, names[i]);
    }
    return yaml_error(error, node, "'%s' must be one of %s, not '%s'", key, buf_text(&choices),
                      node->text.ptr);
}

int yaml_read_scalars(const struct yaml *map, const char *key, const struct yaml **ret, struct error *error)
{
    const struct yaml *node = yaml_get(map, key), *item;
    YAML_FOREACH (item, node)
        if (item->kind == YAML_LIST || item->kind == YAML_MAP)
            return yaml_error(error, item,
                              "each item of '%s' must be text; quote one that holds ': ' or brackets", key);
    if (node)
        *ret = node;
    return 0;
}
