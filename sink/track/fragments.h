/* Puts together the datagrams from trusted resolvers that were too large for one packet. */
#pragma once

#include "decode/packet.h"
#include "track/sandbox.h"

void fragments_take(struct sandbox *sandbox, const struct packet *packet);
/* Those that are still not whole are a gap. */
void fragments_expire(struct sandbox *sandbox, int64_t before);
