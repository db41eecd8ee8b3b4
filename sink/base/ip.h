/* IP addresses and networks. IPv4-mapped addresses are always held as IPv4. */
#pragma once

#include "base/units.h"

struct ip {
    uint8_t version; /* 4, 6, or 0 for none */
    uint8_t bits;    /* the prefix length; all of them for one address */
    uint8_t bytes[16];
};

struct endpoint {
    struct ip ip;
    uint16_t port;
};

struct ip ip_from_bytes(struct str bytes);
/* An address, or ADDRESS/BITS. */
int ip_parse(struct str text, struct ip *ret);
struct formatted ip_format(const struct ip *ip);
bool ip_within(const struct ip *address, const struct ip *network);
/* HOST:PORT, [HOST]:PORT, :PORT or PORT. The host is an address or "localhost", which is the default. */
int endpoint_parse(struct str text, struct endpoint *ret);
