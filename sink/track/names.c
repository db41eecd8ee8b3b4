#include "track/names.h"

#define NAMES_PER_ADDRESS 32
/* So that a name in constant use is seldom stored again. */
#define RENEWAL_STEP HOUR

static void unlink_name(struct names *names, const struct address_name *entry)
{
    uint64_t key = hash_address(&entry->address);
    struct address_name *newer = map_get(&names->newest_by_address, key);
    if (newer == entry) {
        map_remove(&names->newest_by_address, key);
        if (entry->older)
            (void)map_put(&names->newest_by_address, key,
                          entry->older); /* there is room, since one has left */
        return;
    }
    while (newer && newer->older != entry)
        newer = newer->older;
    if (newer)
        newer->older = entry->older;
}

static size_t slot_to_reuse(const struct names *names, int64_t now)
{
    size_t stalest = 0;
    for (size_t slot = 0; slot < NAME_SLOTS; slot++) {
        if (names_at(names, slot)->expires < now)
            return slot;
        stalest = names_at(names, slot)->use < names_at(names, stalest)->use ? slot : stalest;
    }
    return stalest;
}

static struct address_name *add_entry(struct names *names, struct str name, int64_t now)
{
    CLEANUP(freep) struct address_name *entry = calloc(1, sizeof *entry + name.len + 1);
    if (!entry)
        return NULL;
    str_copy(entry->name, name.len + 1, name);
    if (!names_at(names, NAME_SLOTS - 1)) {
        BUF_PUSH(&names->slots, entry);
        return names->slots.failed ? NULL : STEAL(entry);
    }
    struct address_name **slot = &BUF_ITEMS(&names->slots, struct address_name *)[slot_to_reuse(names, now)];
    unlink_name(names, *slot);
    free(*slot);
    return *slot = STEAL(entry);
}

void names_put(struct names *names, const struct address_name *model, struct str name, int64_t now)
{
    uint64_t key = hash_address(&model->address);
    struct address_name *entry = map_get(&names->newest_by_address, key);
    while (entry && !str_is(name, entry->name))
        entry = entry->older;
    if (entry)
        unlink_name(names, entry);
    else if (!(entry = add_entry(names, name, now)))
        return;
    entry->older = map_get(&names->newest_by_address, key);
    entry->address = model->address;
    entry->expires = model->expires;
    entry->use = ++names->uses;
    entry->from_loopback = model->from_loopback;
    entry->changed |= model->changed;
    names->changed |= model->changed;
    (void)map_put(&names->newest_by_address, key, entry);
}

void names_use(struct names *names, const struct ip *address, int64_t now, bool trusts_loopback,
               struct buf *out)
{
    struct address_name *entry = map_get(&names->newest_by_address, hash_address(address));
    for (size_t seen = 0; entry && seen < NAMES_PER_ADDRESS; entry = entry->older, seen++)
        if (entry->expires >= now && (trusts_loopback || !entry->from_loopback)) {
            buf_separate(out, " ");
            buf_puts(out, entry->name);
            entry->use = ++names->uses;
            if (entry->expires < now + NAME_LIFE - RENEWAL_STEP) {
                entry->expires = now + NAME_LIFE;
                entry->changed = names->changed = true;
            }
        }
}

void names_done(struct names *names)
{
    for (size_t slot = 0; names_at(names, slot); slot++)
        free(names_at(names, slot));
    buf_done(&names->slots);
    map_done(&names->newest_by_address);
}
