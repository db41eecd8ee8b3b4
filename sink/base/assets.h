/* Files of the source tree that are built into the binary: rule packs, SQL and the console. */
#pragma once

#include "base/str.h"

struct asset {
    const char *name;           /* its path in the tree */
    const unsigned char *bytes; /* followed by a NUL */
    size_t size;
};

/* Sorted by name. */
extern const struct asset assets[];
extern const size_t asset_count;

static inline struct str asset_text(const struct asset *asset)
{
    return (struct str){(const char *)asset->bytes, asset->size};
}

static inline struct str asset_find(const char *name)
{
    for (size_t i = 0; i < asset_count; i++)
        if (strcmp(assets[i].name, name) == 0)
            return asset_text(&assets[i]);
    return STR_NONE;
}
