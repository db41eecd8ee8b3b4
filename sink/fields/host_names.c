#include "fields/host_names.h"

#define NAME_LIMIT 4096

struct host_name *host_names_add(struct host_names *names, struct str name)
{
    struct host_name *host = map_get(&names->by_name, hash_text(name));
    if (host || names->by_name.count >= NAME_LIMIT)
        return host;
    host = calloc(1, sizeof *host);
    if (!host || map_put(&names->by_name, hash_text(name), host) < 0) {
        free(host);
        return NULL;
    }
    str_copy(host->name, sizeof host->name, name);
    return host;
}

const struct host_name *host_names_find(const struct host_names *names, struct str name)
{
    const struct host_name *host = names ? map_get(&names->by_name, hash_text(name)) : NULL;
    return host && host->count ? host : NULL;
}

bool host_name_has(const struct host_name *host, const struct ip *ip)
{
    for (size_t i = 0; i < host->count; i++)
        if (ip_within(ip, &host->addresses[i]))
            return true;
    return false;
}

struct str host_names_name_of(const struct host_names *names, const struct ip *ip)
{
    const struct host_name *host;
    if (names)
        MAP_FOREACH (host, &names->by_name)
            if (host_name_has(host, ip))
                return str_of(host->name);
    return STR_NONE;
}

void host_names_done(struct host_names *names)
{
    map_free_values(&names->by_name);
}
