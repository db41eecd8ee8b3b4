/* A client of the daemon's control socket. */
#pragma once

#include "base/json.h"
#include "base/units.h"
#include "config/config.h"

#define CONTROL_PACKET_LIMIT (156 * KIB)

#define CONTROL_PAYLOAD_LIMIT (16 * MIB)

struct control_request {
    const json_t *header;
    const json_t
        *payload;   /* for the worker; may be NULL. One too large for a packet is attached, as a file. */
    int attachment; /* a file for the worker, or 0 */
    int64_t timeout;
    bool repeatable;       /* it is asked again while the daemon is starting or changing its worker */
    bool outlasts_restart; /* and even while it is not running */
};

int control_ask(const struct config *config, const struct control_request *request, json_t **ret,
                struct error *error);
