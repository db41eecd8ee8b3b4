/* Memory that is released all at once, up to a ceiling. A zeroed arena is ready to use. */
#pragma once

#include "base/str.h"

#define ARENA_DEFAULT_LIMIT (64 * MIB)

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left, total;
    size_t limit; /* 0 means ARENA_DEFAULT_LIMIT */
    bool is_full; /* something has been refused at that */
};

void *arena_grow(struct arena *arena, size_t size);

/* Not zeroed. NULL past the ceiling. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    if (size >= arena->left)
        return arena_grow(arena, size);
    void *memory = arena->next;
    size = (size + 7) & ~(size_t)7;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_zero(struct arena *arena, size_t count, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_zero((arena), (count), sizeof(type)))

/* These end the copy with a NUL. The result is missing if there was no room. */
struct str arena_copy(struct arena *arena, struct str text);
struct str arena_printf(struct arena *arena, const char *format, ...) PRINTF(2);

/* Releases everything, but keeps the first block for reuse. */
void arena_reset(struct arena *arena);
void arena_done(struct arena *arena);
