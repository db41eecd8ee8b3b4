/* The addresses of the host names that rules mention. Whoever owns the table looks them up; matching only
 * reads it, and so never waits. */
#pragma once

#include "base/ip.h"
#include "base/map.h"

#define HOST_NAME_ADDRESSES 32

struct host_name {
    char name[256];
    struct ip addresses[HOST_NAME_ADDRESSES];
    size_t count;
    bool being_resolved;
};

struct host_names {
    struct map by_name;
};

struct host_name *host_names_add(struct host_names *names, struct str name);
/* NULL until the name has been resolved. `names` may be NULL. */
const struct host_name *host_names_find(const struct host_names *names, struct str name);
bool host_name_has(const struct host_name *host, const struct ip *ip);
struct str host_names_name_of(const struct host_names *names, const struct ip *ip);
void host_names_done(struct host_names *names);
