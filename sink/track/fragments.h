/* Puts together the datagrams from trusted resolvers that were too large for one packet. */
#pragma once

#include "decode/packet.h"
#include "track/sandbox.h"

/* Calls `take` with the datagram, if this part completes it. */
void fragments_take(struct sandbox *sandbox, const struct packet *packet,
                    bool (*take)(struct sandbox *sandbox, const struct packet *whole));
/* Those that are still not whole are a gap. */
void fragments_expire(struct sandbox *sandbox, int64_t before);
