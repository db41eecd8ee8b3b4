#include "base/map.h"

#include <sodium.h>

static unsigned char text_secret[crypto_shorthash_KEYBYTES];
static uint64_t slot_secret[2];

__attribute__((constructor)) static void choose_secrets(void)
{
    if (sodium_init() < 0)
        abort();
    randombytes_buf(text_secret, sizeof text_secret);
    randombytes_buf(slot_secret, sizeof slot_secret);
    slot_secret[1] |= 1;
}

uint64_t hash_text(struct str text)
{
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)(text.ptr ? text.ptr : ""), text.len,
                     text_secret);
    return hash;
}

/* To take another's place, a text would need the very hash that the other has. */
uint64_t lasting_hash(struct str text)
{
    static const unsigned char no_key[crypto_shorthash_KEYBYTES];
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)text.ptr, text.len, no_key);
    return hash;
}

uint64_t hash_join(uint64_t first, uint64_t second)
{
    uint64_t both[] = {first, second};
    return hash_text((struct str){(const char *)both, sizeof both});
}

static uint32_t home_slot(const struct map *map, uint64_t key)
{
    uint64_t mixed = (key ^ slot_secret[0]) * slot_secret[1];
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)(mixed >> 32) & (map->capacity - 1);
}

/* The slot that holds `key`, or the empty one where it belongs. */
static struct map_slot *find_slot(const struct map *map, uint64_t key)
{
    uint32_t i = home_slot(map, key);
    while (map->slots[i].value && map->slots[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->slots[i];
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? find_slot(map, key)->value : NULL;
}

static int grow(struct map *map)
{
    struct map larger = {.capacity = MAX(map->capacity * 2, 8), .count = map->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return -ENOMEM;
    for (uint32_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *find_slot(&larger, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = larger;
    return 0;
}

int map_put(struct map *map, uint64_t key, void *value)
{
    if (map->count >= map->capacity / 4 * 3)
        TRY(grow(map));
    struct map_slot *slot = find_slot(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){.key = key, .value = value};
    return 0;
}

int map_put_number(struct map *map, uint64_t key, uintptr_t number)
{
    return map_put(map, key, (void *)number); // NOLINT(performance-no-int-to-ptr): never dereferenced
}

/* Shifts later entries back over the hole, so that no look-up stops short of them. */
static void empty_slot(struct map *map, uint32_t hole)
{
    uint32_t mask = map->capacity - 1;
    for (uint32_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask)
        if (((i - home_slot(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    map->slots[hole].value = NULL;
    map->count--;
}

void *map_remove(struct map *map, uint64_t key)
{
    struct map_slot *slot = map->count ? find_slot(map, key) : NULL;
    void *value = slot ? slot->value : NULL;
    if (value)
        empty_slot(map, (uint32_t)(slot - map->slots));
    return value;
}

void map_prune(struct map *map, bool (*discard)(void *value, void *context), void *context)
{
    for (uint32_t i = 0; i < map->capacity; i++)
        while (map->slots[i].value && discard(map->slots[i].value, context))
            empty_slot(map, i);
}

void *map_next(const struct map *map, uint32_t *cursor)
{
    while (*cursor < map->capacity) {
        void *value = map->slots[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void map_done(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

void map_free_values(struct map *map)
{
    void *value;
    MAP_FOREACH (value, map)
        free(value);
    map_done(map);
}

void *map_get_or_add(struct map *map, uint64_t key, size_t size, size_t limit)
{
    void *value = map_get(map, key);
    if (value || map->count >= limit)
        return value;
    if ((value = calloc(1, size)) && map_put(map, key, value) < 0)
        free(STEAL(value));
    return value;
}

void fading_map_put(struct fading_map *map, uint64_t key, uintptr_t number, uint32_t kept)
{
    if (map->newer.count >= kept) {
        map_done(&map->older);
        *map = (struct fading_map){.older = map->newer};
    }
    (void)map_put_number(&map->newer, key, number);
}

uintptr_t fading_map_get(const struct fading_map *map, uint64_t key)
{
    uintptr_t number = map_get_number(&map->newer, key);
    return number ? number : map_get_number(&map->older, key);
}

void fading_map_done(struct fading_map *map)
{
    map_done(&map->newer);
    map_done(&map->older);
}
