/* A hash table from 64-bit keys to non-NULL pointers. Hashing is keyed by a secret of this process, so a
 * sandbox cannot choose keys that collide. A zeroed map is empty. Callers bound the count. */
#pragma once

#include "base/str.h"

struct map_slot {
    uint64_t key;
    void *value;
};

struct map {
    struct map_slot *slots;
    uint32_t capacity, count;
};

/* A key for text. Two texts share one with probability 2^-64, so it can stand for the text. */
uint64_t hash_text(struct str text);
uint64_t hash_join(uint64_t first, uint64_t second);
/* The same in every process. */
uint64_t lasting_hash(struct str text);

void *map_get(const struct map *map, uint64_t key);
int map_put(struct map *map, uint64_t key, void *value);
/* The value, or else a new one of that size, zeroed. NULL if there is no memory, or the map has `limit`
 * already. */
void *map_get_or_add(struct map *map, uint64_t key, size_t size, size_t limit);
void *map_remove(struct map *map, uint64_t key);
/* Removes each entry for which `discard`, which may free it, returns true. */
void map_prune(struct map *map, bool (*discard)(void *value, void *context), void *context);
/* The first value at or after `*cursor`, which is moved past it. */
void *map_next(const struct map *map, uint32_t *cursor);
void map_done(struct map *map);
/* Also passes each value to free(). */
void map_free_values(struct map *map);

/* For maps whose values are numbers from 1 up. */
int map_put_number(struct map *map, uint64_t key, uintptr_t number);
#define map_get_number(map, key) ((uintptr_t)map_get((map), (key)))

/* The body must not add or remove entries. */
#define MAP_FOREACH(variable, map) for (uint32_t cursor_ = 0; ((variable) = map_next((map), &cursor_));)

/* Numbers from 1 up, of which those that have gone longest without being put are forgotten. */
struct fading_map {
    struct map newer, older;
};

/* At least the last `kept` entries stay, and at most twice as many. With no memory, this one is forgotten. */
void fading_map_put(struct fading_map *map, uint64_t key, uintptr_t number, uint32_t kept);
/* 0 if there is none. */
uintptr_t fading_map_get(const struct fading_map *map, uint64_t key);
void fading_map_done(struct fading_map *map);
