/* What our processes agree on about a sandbox's network. */
#pragma once

#include "base/ip.h"
#include "base/log.h"

#define DNS_PORT 53
/* Docker's resolver, which listens inside a container's network namespace. */
#define EMBEDDED_RESOLVER UINT32_C(0x7f00000b)
/* The witness is shown the header of one outgoing TCP packet, at random, for about this many bytes. */
#define TCP_SAMPLE_BYTES (UINT32_C(1) << 20)
#define RESOLVERS_LIMIT 16

/* How much of its traffic we see. The store holds the names. */
enum network_view {
    VIEW_UNKNOWN,
    VIEW_NO_NETWORK,
    VIEW_WITNESSED,
    VIEW_SHARED, /* with another sandbox, so that a packet cannot be put down to either */
    VIEW_HOST,
    VIEW_OFF,
    VIEW_FAILED,
    VIEW_COUNT
};

extern const char *const network_view_names[VIEW_COUNT];

struct resolvers {
    struct ip networks[RESOLVERS_LIMIT];
    size_t count;
};

/* Adds the addresses or networks in `text`, which has commas or spaces between them. */
int resolvers_add(struct resolvers *resolvers, const char *text, struct error *error);
