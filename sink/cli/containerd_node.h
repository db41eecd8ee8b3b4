/* Which files a node's containerd reads, and which of its runtimes are gVisor. */
#pragma once

#include "base/toml.h"
#include "config/places.h"

#define SHIM_TYPE "io.containerd.runsc.v1"
#define HANDLER_LIMIT 8

/* Its paths are as the node sees them. */
struct containerd_node {
    struct path config;
    struct path editable; /* where a runtime is to be added; empty if an unknown program makes the config */
    const char *distribution; /* k3s or rke2, whose template that is; or NULL */
    const char *runtimes;     /* the table of them */
    bool is_empty, names_runtimes;
    struct handler {
        char name[TOML_NAME_LIMIT];
        struct path defined_in, settings; /* the last is its ConfigPath, or empty */
    } handlers[HANDLER_LIMIT];
    size_t handler_count;
};

int containerd_node_read(const char *sysroot, struct containerd_node *node, struct error *error);
