/* container.*, k8s.* and sandbox.*. All but the ids come from the OCI spec in runsc's state file. */
#include "detect/operand.h"

#define SHORT_ID_LENGTH 12

enum fact {
    NAME,
    IMAGE,
    REPOSITORY,
    TAG,
    DIGEST,
    POD,
    NAMESPACE,
    POD_UID,
    PRIVILEGED,
    HOST_NETWORK,
    HOST_PID,
    HOST_IPC
};
static const char *const fact_names[] = {"name",       "image",        "repository", "tag",
                                         "digest",     "pod",          "namespace",  "pod_uid",
                                         "privileged", "host_network", "host_pid",   "host_ipc"};

static const struct container *container_of(const struct lookup *lookup)
{
    return lookup->process ? lookup->process->container : lookup->event->sandbox->last_container;
}

static json_t *fact_of(const struct lookup *lookup, const char *name)
{
    const struct container *container = container_of(lookup);
    return json_object_get(container ? container->facts : lookup->event->sandbox->facts, name);
}

static bool yield_id(struct lookup *lookup, struct str id)
{
    return yield_text(lookup, lookup->which ? str_head(id, (size_t)lookup->which) : id);
}

static bool get_container_id(struct lookup *lookup)
{
    const struct container *container = container_of(lookup);
    return yield_id(lookup, container ? container->id : str_of(lookup->event->sandbox->id));
}

static bool get_sandbox_id(struct lookup *lookup)
{
    return yield_id(lookup, str_of(lookup->event->sandbox->id));
}

static bool get_verified(struct lookup *lookup)
{
    return yield_number(lookup, lookup->event->sandbox->verified);
}

static bool get_runtime(struct lookup *lookup)
{
    return yield_text(lookup, STR("gvisor"));
}

static bool get_text(struct lookup *lookup)
{
    const char *name = fact_names[lookup->which];
    if (lookup->which >= POD) /* the same for the whole pod */
        return yield_text(lookup, sandbox_fact(lookup->event->sandbox, container_of(lookup), name));
    return yield_text(lookup, json_str(fact_of(lookup, name)));
}

static bool get_flag(struct lookup *lookup)
{
    const json_t *flag = fact_of(lookup, fact_names[lookup->which]);
    return flag && yield_number(lookup, json_is_true(flag));
}

static bool get_started(struct lookup *lookup)
{
    const struct container *container = container_of(lookup);
    return container && yield_number(lookup, lookup->which ? lookup->event->time - container->started
                                                           : container->started);
}

static bool get_annotation(struct lookup *lookup)
{
    struct str key = lookup->operand->arg;
    return yield_text(lookup, json_str(json_object_getn(fact_of(lookup, "annotations"), key.ptr, key.len)));
}

enum mount_part { SOURCE, DESTINATION, MODE, WRITABLE, PROPAGATION, WHOLE };

static void add_mount(struct buf *out, const json_t *mount)
{
    for (size_t part = 0; part < WHOLE; part++) {
        buf_puts(out, part ? ":" : "");
        buf_add(out, json_str(json_array_get(mount, part)));
    }
}

static bool get_mounts(struct lookup *lookup)
{
    const json_t *mounts = fact_of(lookup, "mounts");
    struct buf all = {0};
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        buf_separate(&all, ",");
        add_mount(&all, json_array_get(mounts, i));
    }
    return mounts && yield_buf(lookup, &all);
}

/* Chosen by position, or by a pattern for the source; but when the source is wanted, for the destination. */
static bool get_mount(struct lookup *lookup)
{
    const json_t *mounts = fact_of(lookup, "mounts");
    struct regex *pattern = lookup->operand->regex;
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        struct str key = json_str(json_array_get(mount, lookup->which == SOURCE ? DESTINATION : SOURCE));
        if (pattern ? !key.ptr || regex_match(pattern, key) <= 0 : (int64_t)i != lookup->operand->index)
            continue;
        if (lookup->which != WHOLE)
            return yield_text(lookup, json_str(json_array_get(mount, (size_t)lookup->which)));
        struct buf whole = {0};
        add_mount(&whole, mount);
        return yield_buf(lookup, &whole);
    }
    return false;
}

#define MOUNT (FIELD_NEEDS_ARG | FIELD_REGEX_ARG)

/* clang-format off */
const struct field container_fields[] = {
    {"sandbox.id", VALUE_TEXT, OF_EVENT, get_sandbox_id, 0, 0, "runsc's id for the sandbox, or else its own claim"},
    {"sandbox.verified", VALUE_BOOL, OF_EVENT, get_verified, 0, 0, "that id is runsc's"},
    {"container.id", VALUE_TEXT, OF_EVENT, get_container_id, SHORT_ID_LENGTH, 0, "the first 12 characters of its id"},
    {"container.full_id", VALUE_TEXT, OF_EVENT, get_container_id, 0, 0, "the whole id"},
    {"container.type", VALUE_TEXT, OF_EVENT, get_runtime, 0, 0, "always gvisor"},
    {"container.name", VALUE_TEXT, OF_EVENT, get_text, NAME, 0, "its name"},
    {"container.image", VALUE_TEXT, OF_EVENT, get_text, IMAGE, 0, "its image"},
    {"container.image.repository", VALUE_TEXT, OF_EVENT, get_text, REPOSITORY, 0, "the image less tag and digest"},
    {"container.image.tag", VALUE_TEXT, OF_EVENT, get_text, TAG, 0, "the tag"},
    {"container.image.digest", VALUE_TEXT, OF_EVENT, get_text, DIGEST, 0, "the digest"},
    {"container.privileged", VALUE_BOOL, OF_EVENT, get_flag, PRIVILEGED, 0, "it was given every capability"},
    {"container.host_network", VALUE_BOOL, OF_EVENT, get_flag, HOST_NETWORK, 0, "its spec has no network namespace"},
    {"container.host_pid", VALUE_BOOL, OF_EVENT, get_flag, HOST_PID, 0, "no pid namespace"},
    {"container.host_ipc", VALUE_BOOL, OF_EVENT, get_flag, HOST_IPC, 0, "no IPC namespace"},
    {"container.annotation", VALUE_TEXT, OF_EVENT, get_annotation, 0, FIELD_NEEDS_ARG, "an OCI annotation"},
    {"container.start_ts", VALUE_NUMBER, OF_EVENT, get_started, 0, 0, "when it started"},
    {"proc.pidns_init_start_ts", VALUE_NUMBER, OF_EVENT, get_started, 0, 0, "the same"},
    {"container.duration", VALUE_NUMBER, OF_EVENT, get_started, 1, 0, "nanoseconds since then"},
    {"container.mounts", VALUE_TEXT, OF_EVENT, get_mounts, 0, 0, "its bind mounts, as source:dest:mode:rw:propagation"},
    {"container.mount", VALUE_TEXT, OF_EVENT, get_mount, WHOLE, MOUNT, "one, by position or a pattern for its source"},
    {"container.mount.source", VALUE_TEXT, OF_EVENT, get_mount, SOURCE, MOUNT, "its source, by its destination"},
    {"container.mount.dest", VALUE_TEXT, OF_EVENT, get_mount, DESTINATION, MOUNT, "its destination"},
    {"container.mount.mode", VALUE_TEXT, OF_EVENT, get_mount, MODE, MOUNT, "ro or rw"},
    {"container.mount.rdwr", VALUE_TEXT, OF_EVENT, get_mount, WRITABLE, MOUNT, "true or false"},
    {"container.mount.propagation", VALUE_TEXT, OF_EVENT, get_mount, PROPAGATION, MOUNT, "its propagation"},
    {"k8s.ns.name", VALUE_TEXT, OF_EVENT, get_text, NAMESPACE, 0, "the pod's namespace"},
    {"k8s.pod.name", VALUE_TEXT, OF_EVENT, get_text, POD, 0, "the pod's name"},
    {"k8s.pod.uid", VALUE_TEXT, OF_EVENT, get_text, POD_UID, 0, "the pod's uid"},
    {"k8s.pod.id", VALUE_TEXT, OF_EVENT, get_text, POD_UID, 0, "the same"},
    {"k8s.pod.sandbox_id", VALUE_TEXT, OF_EVENT, get_sandbox_id, SHORT_ID_LENGTH, 0, "the first 12 characters of sandbox.id"},
    {"k8s.pod.full_sandbox_id", VALUE_TEXT, OF_EVENT, get_sandbox_id, 0, 0, "sandbox.id"},
    {0},
};
/* clang-format on */
