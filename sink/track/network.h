/* Whose word on names is trusted, and the events that come of the witness. */
#pragma once

#include "track/sandbox.h"

/* A name less the longest suffix that the sandbox's resolver was set up to try. */
struct str network_unqualified_name(const struct sandbox *sandbox, struct str name);
bool network_trusts_resolver(const struct sandbox *sandbox, const struct ip *address);
/* Emits an event on an IP socket, with the names of its peer. */
void network_emit_on_socket(struct sandbox *sandbox, struct event *event);
/* It could now send from any address and port, so no answer on loopback is believed again. */
void network_note_raw_socket(struct sandbox *sandbox);
/* It has sent a packet in a trusted resolver's name, so no answer is believed again. */
void network_note_forgery(struct sandbox *sandbox);
/* Raises an event about a packet to `peer`. Returns false if it had to be left out. */
bool network_emit(struct sandbox *sandbox, struct event *event, const struct endpoint *peer,
                  enum transport transport);
void network_report_losses(struct sandbox *sandbox);
void network_state_done(struct network *network);
