/* What the host says of a container. Nothing here comes from its trace stream, and the environment is never
 * among it. A record does not change once it is made. */
#pragma once

#include "base/json.h"

struct label {
    struct str key, value;
};

struct labels {
    const struct label *items;
    size_t count;
};

enum mount_part {
    MOUNT_SOURCE,
    MOUNT_DESTINATION,
    MOUNT_MODE,
    MOUNT_WRITABLE,
    MOUNT_PROPAGATION,
    MOUNT_PARTS
};

struct mount {
    struct str parts[MOUNT_PARTS];
};

struct workload {
    uint32_t refs;
    json_t *facts; /* the form that the store keeps; it owns all the text below */

    struct str engine, name, image, repository, tag, digest, image_id;
    struct str pod, namespace, pod_uid, owner, deployment, node;
    struct str user, cap_effective, cap_permitted, cap_inheritable;
    int64_t uid;
    bool privileged, host_network, host_pid, host_ipc, own_pids;
    struct labels labels, annotations, namespace_labels;
    struct labels image_labels; /* those that it inherited, which choose no policy */
    bool incomplete;            /* labels or annotations past the limit were left out */
    bool described;             /* its engine has been heard, so these are more than the spec's */
    const struct mount *mounts;
    size_t mount_count;
};

/* Every text is missing. It stands in where the host has said nothing. */
extern const struct workload unknown_workload;

/* Takes `facts`, as spec_facts makes them. NULL unless they are an object. */
struct workload *workload_new(json_t *facts);
struct workload *workload_ref(struct workload *workload);
void workload_unref(struct workload *workload);
DEFINE_CLEANUP(struct workload *, workload_unref)

/* From the container's /etc/passwd, or with `is_group` its /etc/group. */
struct str workload_name_of(const struct workload *workload, uint32_t id, bool is_group);

struct str labels_find(struct labels labels, struct str key);
