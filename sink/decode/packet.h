/* An IP packet, as far as the witness's filter let it through. */
#pragma once

#include "base/ip.h"

enum direction { OUTGOING, INCOMING, ON_LOOPBACK };

struct packet {
    enum direction direction;
    uint8_t protocol;
    struct endpoint source, destination; /* the ports are 0 but for TCP and UDP */
    uint32_t size;                       /* of the whole of it */
    /* If it is a part of a datagram that is coming in; the payload is then that part, UDP header and all. */
    struct fragment {
        bool is_part, is_last;
        uint32_t id, offset;
    } fragment;
    bool is_syn, opens_connection;
    bool
        is_housekeeping; /* a network stack sends it unasked: an ICMP error or reply, or a multicast notice */
    uint32_t sequence;
    struct str payload; /* of TCP or UDP, within the bytes */
};

int packet_parse(struct str bytes, enum direction direction, struct packet *ret);
/* Makes `packet` the whole of its datagram, whose parts are `bytes`. */
void packet_take_datagram(struct packet *packet, struct str bytes);
