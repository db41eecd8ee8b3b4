/* Finds the DNS messages in TCP segments. A connection is followed from its SYN, byte by byte, so that the
 * text of a record can never pass for a message. What cannot be followed counts as lost. */
#pragma once

#include "decode/packet.h"
#include "track/sandbox.h"

typedef bool message_taker(struct sandbox *sandbox, const struct packet *packet, struct str bytes);

/* Returns false if `take` did, for any message. */
bool dns_streams_take(struct sandbox *sandbox, const struct packet *packet, message_taker *take);
/* Gives up on the messages that have not grown since then, which is as events' `steady`. */
void dns_streams_expire(struct sandbox *sandbox, int64_t before);
