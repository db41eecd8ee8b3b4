#include "store/memory_limit.h"

#include <sqlite3.h>

static sqlite3_mem_methods plain;
static _Thread_local struct {
    int64_t limit, used;
    bool was_reached;
} here;

static bool may_grow(int64_t bytes)
{
    bool fits = here.used + bytes <= here.limit;
    here.used += fits ? bytes : 0;
    here.was_reached |= !fits;
    return fits;
}

/* A block can be a little larger than was asked for, and gives all of that back. */
static void *charge_excess(void *block, int size)
{
    if (here.limit && block)
        here.used += plain.xSize(block) - size;
    return block;
}

static void *limited_malloc(int size)
{
    return !here.limit || may_grow(size) ? charge_excess(plain.xMalloc(size), size) : NULL;
}

static void *limited_realloc(void *block, int size)
{
    return !here.limit || may_grow(size - plain.xSize(block))
               ? charge_excess(plain.xRealloc(block, size), size)
               : NULL;
}

static void limited_free(void *block)
{
    if (here.limit)
        here.used -= plain.xSize(block);
    plain.xFree(block);
}

void memory_limit_install(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* which takes a lock for every allocation */
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &plain);
    sqlite3_mem_methods limited = plain;
    limited.xMalloc = limited_malloc;
    limited.xRealloc = limited_realloc;
    limited.xFree = limited_free;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &limited);
}

void memory_limit_set(int64_t bytes)
{
    here.limit = bytes;
    here.used = here.was_reached = 0;
}

bool memory_limit_was_reached(void)
{
    return here.was_reached;
}
