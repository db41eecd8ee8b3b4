/* The few things that root takes from one of runsc's state files. The rest, parts of which a tenant wrote,
 * is stepped over without being decoded or stored. */
#pragma once

#include "base/str.h"

enum container_status { CONTAINER_NOT_STARTED, CONTAINER_RUNNING, CONTAINER_PAUSED, CONTAINER_STOPPED };

struct container_state {
    struct str id; /* within the text; missing if there is none */
    pid_t pid;     /* of its sandbox, or 0 */
    pid_t gofer;
    enum container_status status;
    bool overrides_flags;      /* an annotation sets one of runsc's flags */
    struct str control_socket; /* its path, within the text; missing if the socket is an abstract one */
};

/* -EAGAIN unless the text is a whole JSON object: runsc rewrites the file in place, so that may pass. */
int state_file_scan(struct str text, struct container_state *ret);
