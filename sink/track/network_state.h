/* What is known of a sandbox's network beyond its trace. */
#pragma once

#include "base/buf.h"
#include "kinds/network.h"
#include "track/names.h"

struct network {
    enum network_view view;
    int64_t witnessed_since;
    int64_t taken_over; /* when this worker took a witness that another had been reading, or 0 */
    int64_t bytes_sent;
    const struct resolvers *resolvers; /* the setting; may be NULL */

    struct names names;
    struct buf event_names;
    struct map questions; /* track/lookups.c */

    /* track/dns_streams.c */
    struct map streams;
    struct fading_map positions;

    struct map fragments; /* track/fragments.c */

    /* track/traffic.c */
    struct fading_map destinations;
    struct buf suspects;
    uint32_t suspects_settled;
    struct map uploads;
    struct upload {
        int64_t sent, reported;
    } all_uploads;

    int64_t budget_spent_until;
    int64_t lost; /* packets and events, not yet reported as a gap */
};
