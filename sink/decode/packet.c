#include "decode/packet.h"

#include <linux/icmp.h>
#include <linux/ip.h>
#include <netinet/icmp6.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

#define MORE_FRAGMENTS 0x2000
#define FRAGMENT_OFFSET 0x1fff
#define FRAGMENT_UNIT 8

/* What the filter cut off reads as zeros. */
static void read_header(struct str bytes, void *header, size_t size)
{
    memset(header, 0, size);
    memcpy(header, bytes.ptr, MIN(bytes.len, size));
}

#define ADDRESS(member) ip_from_bytes((struct str){(const char *)&(member), sizeof(member)})

/* Both return what follows the header. */
static struct str parse_ipv4(struct str bytes, struct packet *packet)
{
    struct iphdr header;
    read_header(bytes, &header, sizeof header);
    packet->protocol = header.protocol;
    packet->source.ip = ADDRESS(header.saddr);
    packet->destination.ip = ADDRESS(header.daddr);
    packet->size = ntohs(header.tot_len);
    uint16_t place = packet->direction == INCOMING ? ntohs(header.frag_off) : 0;
    packet->fragment = (struct fragment){.is_part = place & (MORE_FRAGMENTS | FRAGMENT_OFFSET),
                                         .is_last = !(place & MORE_FRAGMENTS),
                                         .id = header.id,
                                         .offset = (place & FRAGMENT_OFFSET) * FRAGMENT_UNIT};
    packet->is_housekeeping = header.protocol == IPPROTO_IGMP && IN_MULTICAST(ntohl(header.daddr));
    return str_skip(str_head(bytes, packet->size), (size_t)header.ihl * 4);
}

static struct str parse_ipv6(struct str bytes, struct packet *packet)
{
    struct ip6_hdr header;
    read_header(bytes, &header, sizeof header);
    packet->protocol = header.ip6_nxt;
    packet->source.ip = ADDRESS(header.ip6_src);
    packet->destination.ip = ADDRESS(header.ip6_dst);
    packet->size = sizeof header + ntohs(header.ip6_plen);
    packet->is_housekeeping = header.ip6_nxt == IPPROTO_HOPOPTS && IN6_IS_ADDR_MC_LINKLOCAL(&header.ip6_dst);
    struct str rest = str_skip(str_head(bytes, packet->size), sizeof header);
    if (header.ip6_nxt != IPPROTO_FRAGMENT || packet->direction != INCOMING)
        return rest;
    struct ip6_frag part;
    read_header(rest, &part, sizeof part);
    packet->protocol = part.ip6f_nxt;
    packet->fragment = (struct fragment){.is_part = true,
                                         .is_last = !(part.ip6f_offlg & IP6F_MORE_FRAG),
                                         .id = part.ip6f_ident,
                                         .offset = ntohs(part.ip6f_offlg & IP6F_OFF_MASK)};
    return str_skip(rest, sizeof part);
}

static void parse_transport(struct str bytes, struct packet *packet)
{
    struct tcphdr header; /* UDP has its ports in the same place */
    read_header(bytes, &header, sizeof header);
    packet->source.port = ntohs(header.source);
    packet->destination.port = ntohs(header.dest);
    if (packet->protocol == IPPROTO_UDP) {
        packet->payload = str_skip(bytes, sizeof(struct udphdr));
        return;
    }
    packet->is_syn = header.syn;
    packet->opens_connection = header.syn && !header.ack;
    packet->sequence = ntohl(header.seq) + header.syn;
    packet->payload = str_skip(bytes, MAX((size_t)header.doff * 4, sizeof header));
}

static bool is_icmp_housekeeping(uint8_t protocol, uint8_t type)
{
    if (protocol == IPPROTO_ICMP)
        return type == ICMP_ECHOREPLY || type == ICMP_DEST_UNREACH || type == ICMP_TIME_EXCEEDED;
    return protocol == IPPROTO_ICMPV6 &&
           (type <= ICMP6_PARAM_PROB || (type >= ICMP6_ECHO_REPLY && type <= ND_REDIRECT));
}

int packet_parse(struct str bytes, enum direction direction, struct packet *ret)
{
    struct packet packet = {.direction = direction};
    int version = bytes.len ? (uint8_t)bytes.ptr[0] >> 4 : 0;
    if (version != 4 && version != 6)
        return -EBADMSG;
    struct str rest = version == 4 ? parse_ipv4(bytes, &packet) : parse_ipv6(bytes, &packet);
    if (packet.fragment.is_part)
        packet.payload = rest;
    else if (packet.protocol == IPPROTO_TCP || packet.protocol == IPPROTO_UDP)
        parse_transport(rest, &packet);
    else if (rest.len)
        packet.is_housekeeping |= is_icmp_housekeeping(packet.protocol, (uint8_t)rest.ptr[0]);
    *ret = packet;
    return 0;
}

void packet_take_datagram(struct packet *packet, struct str bytes)
{
    packet->fragment = (struct fragment){0};
    parse_transport(bytes, packet);
}
