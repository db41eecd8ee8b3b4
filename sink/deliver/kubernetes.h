/* Requests to the Kubernetes API server. */
#pragma once

#include "deliver/client.h"

struct kubernetes_request {
    struct str namespace;
    const char *resource;
    struct str name;   /* of the object to get */
    struct str body;   /* or else, the one to create */
    const char *watch; /* or else the query of a watch, which is of the metadata in every namespace */
};

/* The server is that of the client's output. The credentials are read each time, since the kubelet renews
 * them. */
void kubernetes_request(struct client *client, const struct kubernetes_request *request, struct reply *reply);
/* A static pod has one uid on its node, by which `kubectl describe` finds its Events, and its mirror another.
 */
struct str kubernetes_uid_on_node(const json_t *metadata);
