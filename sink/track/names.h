/* The names that trusted answers have given to addresses, for one sandbox. */
#pragma once

#include "base/buf.h"
#include "base/ip.h"
#include "base/map.h"
#include "base/units.h"

#define NAME_SLOTS 2048
/* From its last answer or use. Programs keep addresses, and connections, long after an answer's time is up.
 */
#define NAME_LIFE DAY

struct address_name {
    struct address_name *older; /* for the same address */
    struct ip address;
    int64_t expires; /* as events' `steady` */
    uint64_t use;    /* its place in the order of answers and uses */
    bool from_loopback;
    bool changed; /* since it was stored */
    char name[];
};

struct names {
    struct buf slots; /* pointers */
    struct map newest_by_address;
    uint64_t uses;
    bool changed;
};

/* When the table is full, one that has expired gives way, or else the one that has gone longest without an
 * answer or a use. */
void names_put(struct names *names, const struct address_name *model, struct str name, int64_t now);
/* Appends the address's latest names, newest first, with a space between each. That renews them. */
void names_use(struct names *names, const struct ip *address, int64_t now, bool trusts_loopback,
               struct buf *out);
void names_done(struct names *names);

static inline struct address_name *names_at(const struct names *names, size_t slot)
{
    return slot < BUF_COUNT(&names->slots, struct address_name *)
               ? BUF_ITEMS(&names->slots, struct address_name *)[slot]
               : NULL;
}

static inline uint64_t hash_address(const struct ip *address)
{
    return hash_text((struct str){(const char *)address->bytes, address->bits / 8});
}
