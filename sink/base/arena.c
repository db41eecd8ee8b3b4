#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#define BLOCK_SIZE (16 * KIB)

struct arena_block {
    struct arena_block *older;
    size_t size;
    char data[];
};

void *arena_grow(struct arena *arena, size_t size)
{
    size_t limit = arena->limit ? arena->limit : ARENA_DEFAULT_LIMIT;
    if (size > limit)
        return NULL;
    size = (size + 7) & ~(size_t)7;
    size_t block_size = MAX(size, BLOCK_SIZE);
    struct arena_block *block =
        arena->total + block_size <= limit ? malloc(sizeof *block + block_size) : NULL;
    arena->is_full |= arena->total + block_size > limit;
    if (!block)
        return NULL;
    *block = (struct arena_block){.older = arena->blocks, .size = block_size};
    arena->blocks = block;
    arena->total += block_size;
    arena->next = block->data + size;
    arena->left = block_size - size;
    return block->data;
}

void *arena_zero(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : arena_alloc(arena, total);
    return memory ? memset(memory, 0, total) : NULL;
}

struct str arena_copy(struct arena *arena, struct str text)
{
    char *copy = arena_alloc(arena, text.len + 1);
    if (!copy)
        return STR_NONE;
    str_copy(copy, text.len + 1, text);
    return (struct str){copy, text.len};
}

struct str arena_printf(struct arena *arena, const char *format, ...)
{
    CLEANUP(freep) char *text = NULL;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return len < 0 ? STR_NONE : arena_copy(arena, (struct str){text, (size_t)len});
}

void arena_reset(struct arena *arena)
{
    while (arena->blocks && (arena->blocks->older || arena->blocks->size > BLOCK_SIZE)) {
        struct arena_block *newest = arena->blocks;
        arena->blocks = newest->older;
        free(newest);
    }
    arena->next = arena->blocks ? arena->blocks->data : NULL;
    arena->left = arena->total = arena->blocks ? BLOCK_SIZE : 0;
}

void arena_done(struct arena *arena)
{
    arena_reset(arena);
    free(arena->blocks);
    *arena = (struct arena){.limit = arena->limit};
}
