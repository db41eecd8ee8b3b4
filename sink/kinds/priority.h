/* How grave an alert is, gravest first. The numbers are syslog's severities. */
#pragma once

#include "base/document.h"

enum priority {
    PRIORITY_EMERGENCY,
    PRIORITY_ALERT,
    PRIORITY_CRITICAL,
    PRIORITY_ERROR,
    PRIORITY_WARNING,
    PRIORITY_NOTICE,
    PRIORITY_INFORMATIONAL,
    PRIORITY_DEBUG,
    PRIORITY_COUNT
};

extern const char *const priority_names[PRIORITY_COUNT];

/* Takes "info" too. Leaves `*ret` alone if `map` has no such key. */
int priority_read(const struct yaml *map, const char *key, enum priority *ret, struct error *error);
