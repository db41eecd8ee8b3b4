/* The trace session that we ask gVisor for: which points, with which fields, sent where. */
#pragma once

#include "base/json.h"
#include "decode/event_type.h"

/* What the loaded rules and settings need, beyond what tracking and the store always do. */
struct trace_needs {
    struct type_set types;
    bool environment, binary_info, binary_hash;
};

struct trace_sink {
    const char *socket;
    int64_t retries;
    bool fail_open;
};

/* Whether a sandbox of this architecture can be made to report events of the type. */
bool session_can_feed(unsigned type, enum arch arch);
/* Whether it is asked for whatever the rules. */
bool session_always_feeds(unsigned type);
/* The contents of a --pod-init-config file. */
json_t *session_config(const struct trace_needs *needs, const struct trace_sink *sink, enum arch arch);
