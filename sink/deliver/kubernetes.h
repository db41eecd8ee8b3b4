/* Requests to the Kubernetes API server. */
#pragma once

#include "deliver/client.h"

struct kubernetes_request {
    struct str namespace;
    const char *resource;
    struct str name; /* of the object to get */
    struct str body; /* or else, the one to create */
};

/* The server is that of the client's output. The credentials are read each time, since the kubelet renews
 * them. */
void kubernetes_request(struct client *client, const struct kubernetes_request *request, struct reply *reply);
