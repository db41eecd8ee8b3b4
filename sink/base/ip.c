#include "base/ip.h"

#include <arpa/inet.h>
#include <stdio.h>

struct ip ip_from_bytes(struct str bytes)
{
    struct ip ip = {0};
    if (bytes.len == 16 && str_starts(bytes, STR("\0\0\0\0\0\0\0\0\0\0\xff\xff")))
        bytes = str_skip(bytes, 12);
    if (bytes.len == 4 || bytes.len == 16) {
        ip.version = bytes.len == 4 ? 4 : 6;
        ip.bits = (uint8_t)(bytes.len * 8);
        memcpy(ip.bytes, bytes.ptr, bytes.len);
    }
    return ip;
}

int ip_parse(struct str text, struct ip *ret)
{
    char copy[INET6_ADDRSTRLEN + 1], bytes[16];
    struct str prefix = text, address;
    if (!str_split(&prefix, '/', &address))
        return -EINVAL;
    str_copy(copy, sizeof copy, address);
    bool six = strchr(copy, ':');
    if (inet_pton(six ? AF_INET6 : AF_INET, copy, bytes) != 1)
        return -EINVAL;
    struct ip ip = ip_from_bytes((struct str){bytes, six ? 16 : 4});
    if (address.len < text.len) {
        int64_t bits;
        TRY(str_to_int(prefix, &bits));
        bits -= six && ip.version == 4 ? 96 : 0;
        if (bits < 0 || bits > ip.bits)
            return -EINVAL;
        ip.bits = (uint8_t)bits;
    }
    *ret = ip;
    return 0;
}

struct formatted ip_format(const struct ip *ip)
{
    struct formatted out = {""};
    if (ip->version)
        inet_ntop(ip->version == 4 ? AF_INET : AF_INET6, ip->bytes, out.text, sizeof out.text);
    return out;
}

bool ip_within(const struct ip *address, const struct ip *network)
{
    size_t whole = network->bits / 8, spare = network->bits % 8;
    return address->version == network->version && memcmp(address->bytes, network->bytes, whole) == 0 &&
           (!spare || (address->bytes[whole] ^ network->bytes[whole]) >> (8 - spare) == 0);
}

int endpoint_parse(struct str text, struct endpoint *ret)
{
    const char *colon = text.len ? memrchr(text.ptr, ':', text.len) : NULL;
    struct str host = str_head(text, colon ? (size_t)(colon - text.ptr) : 0);
    int64_t port;
    TRY(str_to_int(str_skip(text, colon ? host.len + 1 : 0), &port));
    if (port < 0 || port > UINT16_MAX)
        return -ERANGE;
    if (str_starts(host, STR("[")) && str_ends(host, STR("]")))
        host = str_skip(str_head(host, host.len - 1), 1);
    TRY(ip_parse(!host.len || str_is(host, "localhost") ? STR("127.0.0.1") : host, &ret->ip));
    ret->port = (uint16_t)port;
    return 0;
}
