#include "worker/resolver.h"

#define RESOLUTION_INTERVAL (30 * SECOND)

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *found)
{
    struct host_name *host = request->data;
    host->being_resolved = false;
    if (status == 0) /* else what was known stays */
        host->count = 0;
    for (const struct addrinfo *entry = found; entry && host->count < HOST_NAME_ADDRESSES;
         entry = entry->ai_next) {
        const void *address = entry->ai_addr;
        host->addresses[host->count++] = ip_from_bytes(
            entry->ai_family == AF_INET
                ? (struct str){(const char *)&((const struct sockaddr_in *)address)->sin_addr, 4}
                : (struct str){(const char *)&((const struct sockaddr_in6 *)address)->sin6_addr, 16});
    }
    uv_freeaddrinfo(found);
    free(request);
}

void resolver_tick(struct worker *worker)
{
    const struct language *language = &worker->setup->rulebook->rules->language;
    if (!language->resolves_names || clock_steady() < worker->next_resolution)
        return;
    worker->next_resolution = clock_steady() + RESOLUTION_INTERVAL;
    for (size_t i = 0; i < BUF_COUNT(&language->host_names, struct str); i++) {
        struct host_name *host =
            host_names_add(&worker->names, BUF_ITEMS(&language->host_names, struct str)[i]);
        uv_getaddrinfo_t *request = host && !host->being_resolved ? malloc(sizeof *request) : NULL;
        if (!request)
            continue;
        request->data = host;
        host->being_resolved = uv_getaddrinfo(&worker->loop, request, on_resolved, host->name, NULL,
                                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}) == 0;
        if (!host->being_resolved)
            free(request);
    }
}
