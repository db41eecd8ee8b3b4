/* What is known of a sandbox's network beyond its trace, and whose word on names is trusted. */
#pragma once

#include "base/network.h"
#include "track/event.h"
#include "track/names.h"

struct network {
    enum network_view view;
    int64_t witnessed_since;
    int64_t taken_over; /* when this worker took a witness that another had been reading, or 0 */
    int64_t bytes_sent;
    const struct resolvers *resolvers; /* the setting; may be NULL */

    struct names names;
    struct buf event_names;
    struct map questions, streams; /* track/lookups.c */

    /* track/traffic.c */
    struct map destinations[2]; /* the newer, and the older */
    struct buf suspects;
    uint32_t suspects_settled;
    struct map uploads;
    struct upload {
        int64_t sent, reported;
    } all_uploads;

    int64_t budget_spent_until;
    int64_t lost; /* packets and events, not yet reported as a gap */
};

bool network_trusts_resolver(const struct sandbox *sandbox, const struct ip *address);
/* Gives an event on an IP socket the names of its peer, and notes what it says of the sandbox's own doings.
 */
void network_observe(struct sandbox *sandbox, struct event *event);
/* It has sent a packet in a trusted resolver's name, so no answer is believed again. */
void network_note_forgery(struct sandbox *sandbox);
/* Raises an event about a packet to `peer`. Returns false if it had to be left out. */
bool network_emit(struct sandbox *sandbox, struct event *event, const struct endpoint *peer,
                  enum transport transport);
void network_report_losses(struct sandbox *sandbox);
void network_state_done(struct network *network);
