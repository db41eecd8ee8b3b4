#include "track/fragments.h"

#include <netinet/in.h>

#include "track/network.h"

#define DATAGRAM_LIMIT 4
#define UNIT 8

struct datagram {
    int64_t began;
    size_t size, units; /* the size is 0 until its last part has come */
    bool has_unit[(UINT16_MAX + 1) / UNIT];
    char bytes[UINT16_MAX + 1];
};

struct expiry {
    struct network *network;
    int64_t before;
};

void fragments_take(struct sandbox *sandbox, const struct packet *packet,
                    bool (*take)(struct sandbox *sandbox, const struct packet *whole))
{
    struct network *network = &sandbox->network;
    size_t start = packet->fragment.offset, end = start + packet->payload.len;
    uint64_t key = hash_join(hash_address(&packet->source.ip), packet->fragment.id);
    if (packet->protocol != IPPROTO_UDP || end > UINT16_MAX ||
        !network_trusts_resolver(sandbox, &packet->source.ip))
        return;
    struct datagram *datagram = map_get_or_add(&network->fragments, key, sizeof *datagram, DATAGRAM_LIMIT);
    network->lost += !datagram;
    if (!datagram)
        return;
    datagram->began = datagram->units ? datagram->began : sandbox->now + sandbox->skew;
    datagram->size = packet->fragment.is_last ? end : datagram->size;
    memcpy(datagram->bytes + start, packet->payload.ptr, packet->payload.len);
    for (size_t unit = start / UNIT; unit < howmany(end, UNIT); unit++) {
        datagram->units += !datagram->has_unit[unit];
        datagram->has_unit[unit] = true;
    }
    if (!datagram->size || datagram->units != howmany(datagram->size, UNIT))
        return;
    CLEANUP(freep) struct datagram *whole = map_remove(&network->fragments, key);
    struct packet joined = *packet;
    packet_take_datagram(&joined, (struct str){whole->bytes, whole->size});
    take(sandbox, &joined);
}

static bool expire(void *value, void *context)
{
    const struct expiry *expiry = context;
    if (((struct datagram *)value)->began >= expiry->before)
        return false;
    expiry->network->lost++;
    free(value);
    return true;
}

void fragments_expire(struct sandbox *sandbox, int64_t before)
{
    if (sandbox->network.fragments.count)
        map_prune(&sandbox->network.fragments, expire,
                  &(struct expiry){.network = &sandbox->network, .before = before});
}
