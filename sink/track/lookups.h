/* Pairs a sandbox's DNS questions with their answers. */
#pragma once

#include "decode/dns.h"
#include "decode/packet.h"
#include "track/sandbox.h"

/* Returns false if the packet holds something other than a question to, or an answer from, a resolver. */
bool lookups_take(struct sandbox *sandbox, const struct packet *packet);
/* Raises the event for a question and any answer to it, and takes the addresses if that is trusted. */
void lookups_conclude(struct sandbox *sandbox, const struct dns_message *message, const struct ip *resolver,
                      enum transport transport, bool on_loopback);
/* Reports the questions that have waited too long, or with `all` every one that is waiting. */
void lookups_expire(struct sandbox *sandbox, bool all);
