/* A sandbox's secret values. They are only ever added to, so a thread may read those that it was given while
 * the loop adds more. */
#pragma once

#include "base/buf.h"
#include "base/map.h"

#define SHORTEST_VALUE 8
#define VALUE_SIZE_LIMIT (16 * KIB)
#define VALUE_COUNT_LIMIT 4096
#define VALUE_BYTES_LIMIT (256 * KIB)
#define VALUE_NAME_LIMIT 128

#define MARKER_START "[hidden: "
#define MARKER_END "]"

struct secret {
    struct str name; /* it needs no escape in JSON, and cannot end a marker */
    struct str source, text;
    size_t secret_start, secret_end; /* the rest of the text is public, as a token's prefix is */
};

struct value_list {
    const struct secret *const *items;
    size_t count;
};

struct values {
    uint32_t refs;
    struct buf items; /* pointers */
    struct map by_text;
    size_t bytes;
    bool is_incomplete; /* the sandbox has ended, and some of its values were not among these */
};

struct values *values_new(void);
struct values *values_ref(struct values *values);
void values_unref(struct values *values);
/* Adds a copy, and returns 1; or 0 if the text is known already, or -E2BIG at a limit. */
int values_add(struct values *values, const struct secret *model);
/* Whether the text has the marker that screening puts in the place of one of them. */
bool values_have_marker_in(const struct values *values, struct str text);

/* To hide a short value, or a plain word, would damage ordinary output. */
bool value_is_screenable(const struct secret *value);

static inline struct value_list values_list(const struct values *values)
{
    return (struct value_list){.items = BUF_ITEMS(&values->items, const struct secret *const),
                               .count = BUF_COUNT(&values->items, struct secret *)};
}
