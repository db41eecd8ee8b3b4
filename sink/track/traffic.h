/* Turns the witness's packets into events: lookups, datagrams and uploads. */
#pragma once

#include "decode/packet.h"
#include "track/sandbox.h"

void traffic_take(struct sandbox *sandbox, const struct packet *packet);
void traffic_note_connect(struct sandbox *sandbox, const struct endpoint *destination);
void traffic_count(struct sandbox *sandbox, const struct endpoint *destination, enum transport transport,
                   int64_t bytes);
/* A packet to a destination that no connect has named is only a suspect, until the points that were on their
 * way have been tracked. This counts those so far, and wraps. */
uint32_t traffic_suspects(const struct sandbox *sandbox);
/* Raises a datagram for each that is still unexplained, as far as that count. */
void traffic_settle(struct sandbox *sandbox, uint32_t through);
/* Every destination is new again. */
void traffic_forget_destinations(struct sandbox *sandbox);
