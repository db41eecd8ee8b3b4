#include "track/dns_streams.h"

#include <arpa/nameser.h>

#define STREAM_LIMIT 16
#define POSITIONS_KEPT 1024
#define LENGTH_SIZE 2

/* A position is the next sequence number, with this bit. */
#define IS_FOLLOWED (UINT64_C(1) << 32)
#define BROKEN 1

/* One direction of a connection, while it is in the middle of a message. */
struct stream {
    uint64_t key;
    int64_t last_heard;
    size_t len;
    char bytes[LENGTH_SIZE + NS_MAXMSG];
};

struct expiry {
    struct network *network;
    int64_t before;
};

static void set_position(struct network *network, uint64_t key, uintptr_t position)
{
    fading_map_put(&network->positions, key, position, POSITIONS_KEPT);
}

static void give_up(struct network *network, uint64_t key)
{
    set_position(network, key, BROKEN);
    network->lost++;
}

static bool expire_stream(void *value, void *context)
{
    struct stream *stream = value;
    const struct expiry *expiry = context;
    if (stream->last_heard >= expiry->before)
        return false;
    give_up(expiry->network, stream->key);
    free(stream);
    return true;
}

void dns_streams_expire(struct sandbox *sandbox, int64_t before)
{
    if (sandbox->network.streams.count)
        map_prune(&sandbox->network.streams, expire_stream,
                  &(struct expiry){.network = &sandbox->network, .before = before});
}

/* Of the message that `bytes` start with, its length included; or as far as is known. */
static size_t framed_size(struct str bytes)
{
    return LENGTH_SIZE + (bytes.len < LENGTH_SIZE ? 0 : ns_get16((const unsigned char *)bytes.ptr));
}

/* The bytes that come next in the connection. What is sent again is passed over. */
static struct str new_bytes(struct network *network, uint64_t key, const struct packet *packet)
{
    uintptr_t position = fading_map_get(&network->positions, key);
    if (packet->is_syn ||
        (!position && network->taken_over)) { /* the worker before us may have seen the SYN */
        free(map_remove(&network->streams, key));
        position = IS_FOLLOWED | packet->sequence;
    }
    int32_t repeated = (int32_t)((uint32_t)position - packet->sequence);
    if (!(position & IS_FOLLOWED) || repeated < 0) {
        network->lost += packet->payload.len > 0;
        return STR_NONE;
    }
    struct str fresh = str_skip(packet->payload, (size_t)repeated);
    set_position(network, key, IS_FOLLOWED | (uint32_t)(position + fresh.len));
    return fresh;
}

bool dns_streams_take(struct sandbox *sandbox, const struct packet *packet, message_taker *take)
{
    struct network *network = &sandbox->network;
    uint64_t key =
        hash_join(hash_join(hash_address(&packet->source.ip), hash_address(&packet->destination.ip)),
                  (uint64_t)packet->source.port << 16 | packet->destination.port);
    struct str rest = new_bytes(network, key, packet);
    struct stream *stream = map_get(&network->streams, key);
    bool is_dns = true;
    while (rest.len) {
        if (!stream && framed_size(rest) <= rest.len) {
            is_dns &= take(sandbox, packet, str_skip(str_head(rest, framed_size(rest)), LENGTH_SIZE));
            rest = str_skip(rest, framed_size(rest));
            continue;
        }
        if (!(stream = map_get_or_add(&network->streams, key, sizeof *stream, STREAM_LIMIT))) {
            give_up(network, key);
            break;
        }
        struct str part = str_head(rest, framed_size((struct str){stream->bytes, stream->len}) - stream->len);
        memcpy(stream->bytes + stream->len, part.ptr, part.len);
        stream->len += part.len;
        stream->key = key;
        stream->last_heard = sandbox->now + sandbox->skew;
        rest = str_skip(rest, part.len);
        struct str gathered = {stream->bytes, stream->len};
        if (gathered.len == framed_size(gathered)) {
            is_dns &= take(sandbox, packet, str_skip(gathered, LENGTH_SIZE));
            free(map_remove(&network->streams, key));
            stream = NULL;
        }
    }
    return is_dns;
}
