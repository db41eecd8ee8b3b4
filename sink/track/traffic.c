#include "track/traffic.h"

#include <netinet/in.h>

#include "track/fragments.h"
#include "track/lookups.h"
#include "track/network.h"

#define DESTINATION_LIMIT 2048
#define SUSPECT_LIMIT 1024
#define UPLOAD_LIMIT 256
/* An upload is reported each time that it has grown by this, and by a sixteenth. */
#define LEAST_UPLOAD ((int64_t)(4 * MIB))

enum suspicion { SUSPECTED = 1, EXPLAINED };

struct suspect {
    struct endpoint destination;
    enum transport transport;
};

static uint64_t destination_key(const struct endpoint *destination)
{
    return hash_join(hash_address(&destination->ip), destination->port);
}

static void set_suspicion(struct network *network, const struct endpoint *destination,
                          enum suspicion suspicion)
{
    fading_map_put(&network->destinations, destination_key(destination), suspicion, DESTINATION_LIMIT);
}

/* 0 if it has none. */
static enum suspicion suspicion_of(const struct network *network, const struct endpoint *destination)
{
    return (enum suspicion)fading_map_get(&network->destinations, destination_key(destination));
}

void traffic_note_connect(struct sandbox *sandbox, const struct endpoint *destination)
{
    if (sandbox->network.view != VIEW_NO_NETWORK && destination->ip.version)
        set_suspicion(&sandbox->network, destination, EXPLAINED);
}

void traffic_forget_destinations(struct sandbox *sandbox)
{
    fading_map_done(&sandbox->network.destinations);
}

static void suspect_unless_known(struct network *network, const struct suspect *suspect)
{
    enum suspicion suspicion = suspicion_of(network, &suspect->destination);
    if (!suspicion && BUF_COUNT(&network->suspects, struct suspect) >= SUSPECT_LIMIT) {
        network->lost++;
        return;
    }
    if (!suspicion)
        BUF_PUSH(&network->suspects, *suspect);
    set_suspicion(network, &suspect->destination, suspicion ? suspicion : SUSPECTED);
}

uint32_t traffic_suspects(const struct sandbox *sandbox)
{
    return sandbox->network.suspects_settled +
           (uint32_t)BUF_COUNT(&sandbox->network.suspects, struct suspect);
}

void traffic_settle(struct sandbox *sandbox, uint32_t through)
{
    struct network *network = &sandbox->network;
    struct suspect *suspects = BUF_ITEMS(&network->suspects, struct suspect);
    size_t waiting = BUF_COUNT(&network->suspects, struct suspect),
           count = through - network->suspects_settled;
    if (!count || count > waiting) /* they were settled along with later ones */
        return;
    for (size_t i = 0; i < count; i++)
        if (suspicion_of(network, &suspects[i].destination) != EXPLAINED)
            network_emit(sandbox, &(struct event){.type = EVT_DATAGRAM}, &suspects[i].destination,
                         suspects[i].transport);
    memmove(suspects, suspects + count, (waiting - count) * sizeof *suspects);
    buf_truncate(&network->suspects, (waiting - count) * sizeof *suspects);
    network->suspects_settled = through;
}

static bool discard_if_small(void *value, void *context)
{
    bool is_small = ((struct upload *)value)->sent < LEAST_UPLOAD;
    if (is_small)
        free(value);
    return is_small;
}

static bool grow(struct upload *upload, int64_t bytes)
{
    upload->sent += bytes;
    if (upload->sent - upload->reported < MAX(LEAST_UPLOAD, upload->reported / 16))
        return false;
    upload->reported = upload->sent;
    return true;
}

void traffic_count(struct sandbox *sandbox, const struct endpoint *destination, enum transport transport,
                   int64_t bytes)
{
    struct network *network = &sandbox->network;
    uint64_t key = hash_address(&destination->ip);
    if (network->uploads.count >= UPLOAD_LIMIT && !map_get(&network->uploads, key))
        map_prune(&network->uploads, discard_if_small, NULL);
    struct upload *upload = map_get_or_add(&network->uploads, key, sizeof *upload, UPLOAD_LIMIT);
    bool is_due = upload && grow(upload, bytes);
    /* With no room to tell this address from the rest, it is taken to have had everything. */
    if (grow(&network->all_uploads, bytes) || is_due)
        network_emit(
            sandbox,
            &(struct event){.type = EVT_UPLOAD,
                            .args = {(upload ? upload : &network->all_uploads)->sent, network->bytes_sent}},
            destination, transport);
}

static enum transport transport_of(uint8_t protocol)
{
    static const enum transport known[] = {[IPPROTO_TCP] = TRANSPORT_TCP,
                                           [IPPROTO_UDP] = TRANSPORT_UDP,
                                           [IPPROTO_ICMP] = TRANSPORT_ICMP,
                                           [IPPROTO_ICMPV6] = TRANSPORT_ICMP};
    return protocol < COUNT(known) && known[protocol] ? known[protocol] : TRANSPORT_RAW;
}

void traffic_take(struct sandbox *sandbox, const struct packet *packet)
{
    if (packet->fragment.is_part) {
        fragments_take(sandbox, packet, lookups_take);
        return;
    }
    struct suspect suspect = {.destination = packet->destination,
                              .transport = transport_of(packet->protocol)};
    bool on_dns_port = packet->source.port == DNS_PORT || packet->destination.port == DNS_PORT;
    bool is_lookup = (on_dns_port || packet->direction == ON_LOOPBACK) && lookups_take(sandbox, packet);
    if (packet->direction != OUTGOING)
        return;
    bool is_sample = suspect.transport == TRANSPORT_TCP && !on_dns_port && !packet->opens_connection;
    if (!is_lookup && !is_sample && !packet->is_housekeeping)
        suspect_unless_known(&sandbox->network, &suspect);
    traffic_count(sandbox, &packet->destination, suspect.transport,
                  is_sample ? TCP_SAMPLE_BYTES : packet->size);
}
