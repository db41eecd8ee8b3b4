/* container.*, k8s.* and sandbox.*. All but the ids come from the host. */
#include "fields/field.h"

#define SHORT_ID_LENGTH 12

#define FACT(member) ((int)offsetof(struct workload, member))

static const struct container *container_of(const struct lookup *lookup)
{
    return lookup->process ? lookup->process->container : lookup->event->sandbox->last_container;
}

static const struct workload *workload_of(const struct lookup *lookup)
{
    return sandbox_workload(lookup->event->sandbox, container_of(lookup));
}

static const void *chosen_fact(const struct lookup *lookup, const struct workload *workload)
{
    return (const char *)workload + lookup->which;
}

static bool yield_id(struct lookup *lookup, struct str id)
{
    return yield_text(lookup, lookup->which ? str_head(id, (size_t)lookup->which) : id);
}

static bool get_container_id(struct lookup *lookup)
{
    return yield_id(lookup, container_true_id(lookup->event->sandbox, container_of(lookup)));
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
    return yield_text(lookup, *(const struct str *)chosen_fact(lookup, workload_of(lookup)));
}

/* These are the same for the whole pod. */
static bool get_pod_text(struct lookup *lookup)
{
    const struct workload *root = sandbox_root_workload(lookup->event->sandbox);
    return get_text(lookup) || yield_text(lookup, *(const struct str *)chosen_fact(lookup, root));
}

static bool get_flag(struct lookup *lookup)
{
    const struct workload *workload = workload_of(lookup);
    return workload->facts && yield_number(lookup, *(const bool *)chosen_fact(lookup, workload));
}

static bool get_started(struct lookup *lookup)
{
    const struct container *container = container_of(lookup);
    return container && yield_number(lookup, lookup->which ? lookup->event->time - container->started
                                                           : container->started);
}

static bool get_annotation(struct lookup *lookup)
{
    return yield_text(lookup, labels_find(workload_of(lookup)->annotations, lookup->argument->text));
}

/* `which` is true for the pod's. */
static const struct workload *labelled(const struct lookup *lookup)
{
    return lookup->which ? sandbox_root_workload(lookup->event->sandbox) : workload_of(lookup);
}

static bool get_label(struct lookup *lookup)
{
    const struct workload *workload = labelled(lookup);
    struct str key = lookup->argument->text;
    return yield_text(lookup,
                      str_or(labels_find(workload->labels, key), labels_find(workload->image_labels, key)));
}

static void add_labels(struct buf *out, struct labels labels)
{
    for (size_t i = 0; i < labels.count; i++) {
        buf_separate(out, ", ");
        buf_printf(out, "%.*s:%.*s", STR_ARG(labels.items[i].key), STR_ARG(labels.items[i].value));
    }
}

static bool get_labels(struct lookup *lookup)
{
    struct buf all = {0};
    add_labels(&all, labelled(lookup)->labels);
    add_labels(&all, labelled(lookup)->image_labels);
    return all.len && yield_buf(lookup, &all);
}

static bool get_namespace_label(struct lookup *lookup)
{
    return yield_text(lookup, labels_find(sandbox_root_workload(lookup->event->sandbox)->namespace_labels,
                                          lookup->argument->text));
}

static bool get_namespace_labels(struct lookup *lookup)
{
    struct buf all = {0};
    add_labels(&all, sandbox_root_workload(lookup->event->sandbox)->namespace_labels);
    return all.len && yield_buf(lookup, &all);
}

static void add_mount(struct buf *out, const struct mount *mount)
{
    for (enum mount_part part = 0; part < MOUNT_PARTS; part++) {
        buf_puts(out, part ? ":" : "");
        buf_add(out, mount->parts[part]);
    }
}

static bool get_mounts(struct lookup *lookup)
{
    const struct workload *workload = workload_of(lookup);
    struct buf all = {0};
    for (size_t i = 0; i < workload->mount_count; i++) {
        buf_separate(&all, ",");
        add_mount(&all, &workload->mounts[i]);
    }
    return workload->facts && yield_buf(lookup, &all);
}

/* Chosen by position, or by a pattern for the source; but when the source is wanted, for the destination. */
static bool get_mount(struct lookup *lookup)
{
    const struct workload *workload = workload_of(lookup);
    struct regex *pattern = lookup->argument->regex;
    for (size_t i = 0; i < workload->mount_count; i++) {
        const struct mount *mount = &workload->mounts[i];
        struct str key = mount->parts[lookup->which == MOUNT_SOURCE ? MOUNT_DESTINATION : MOUNT_SOURCE];
        if (pattern ? !key.ptr || regex_match(pattern, key, &(struct budget){0}) <= 0
                    : (int64_t)i != lookup->argument->index)
            continue;
        if (lookup->which != MOUNT_PARTS)
            return yield_text(lookup, mount->parts[lookup->which]);
        struct buf whole = {0};
        add_mount(&whole, mount);
        return yield_buf(lookup, &whole);
    }
    return false;
}

#define DOTTED_LABEL (FIELD_TAKES_ARG | FIELD_DOTTED_ARG | FIELD_FROM_ENGINE)
#define MOUNT (FIELD_NEEDS_ARG | FIELD_REGEX_ARG)

/* clang-format off */
const struct field container_fields[] = {
    {.name = "sandbox.id", .type = VALUE_TEXT, .get = get_sandbox_id,
     .help = "runsc's id for the sandbox, or else its own claim"},
    {.name = "sandbox.verified", .type = VALUE_BOOL, .get = get_verified, .help = "that id is runsc's"},
    {.name = "container.id", .type = VALUE_TEXT, .get = get_container_id, .which = SHORT_ID_LENGTH,
     .help = "the first 12 characters of its id"},
    {.name = "container.full_id", .type = VALUE_TEXT, .get = get_container_id, .help = "the whole id"},
    {.name = "container.type", .type = VALUE_TEXT, .get = get_runtime, .help = "always gvisor"},
    {.name = "container.name", .type = VALUE_TEXT, .get = get_text, .which = FACT(name), .help = "its name"},
    {.name = "container.image", .type = VALUE_TEXT, .get = get_text, .which = FACT(image),
     .help = "its image"},
    {.name = "container.image.repository", .type = VALUE_TEXT, .get = get_text, .which = FACT(repository),
     .exception = EXCEPT_WHERE,
     .help = "the image less tag and digest"},
    {.name = "container.image.tag", .type = VALUE_TEXT, .get = get_text, .which = FACT(tag),
     .help = "the tag"},
    {.name = "container.image.digest", .type = VALUE_TEXT, .get = get_text, .which = FACT(digest),
     .help = "the digest; in a pod, only if its image is named by one"},
    {.name = "container.privileged", .type = VALUE_BOOL, .get = get_flag, .which = FACT(privileged),
     .help = "it was given every capability"},
    {.name = "container.host_network", .type = VALUE_BOOL, .get = get_flag, .which = FACT(host_network),
     .help = "its spec has no network namespace"},
    {.name = "container.host_pid", .type = VALUE_BOOL, .get = get_flag, .which = FACT(host_pid),
     .help = "no pid namespace"},
    {.name = "container.host_ipc", .type = VALUE_BOOL, .get = get_flag, .which = FACT(host_ipc),
     .help = "no IPC namespace"},
    {.name = "container.annotation", .type = VALUE_TEXT, .get = get_annotation, .flags = FIELD_NEEDS_ARG,
     .help = "an OCI annotation"},
    {.name = "container.label", .type = VALUE_TEXT, .get = get_label, .flags = FIELD_NEEDS_ARG | FIELD_FROM_ENGINE,
     .help = "a label, its own or its image's; in a pod, the pod's"},
    {.name = "container.labels", .type = VALUE_TEXT, .get = get_labels, .flags = FIELD_FROM_ENGINE,
     .help = "all of those, as key:value"},
    {.name = "k8s.pod.label", .type = VALUE_TEXT, .get = get_label, .which = 1, .flags = DOTTED_LABEL,
     .help = "likewise the pod's"},
    {.name = "k8s.pod.labels", .type = VALUE_TEXT, .get = get_labels, .which = 1, .flags = FIELD_FROM_ENGINE,
     .help = "all of those"},
    {.name = "k8s.ns.label", .type = VALUE_TEXT, .get = get_namespace_label, .flags = DOTTED_LABEL,
     .help = "a label of the pod's namespace"},
    {.name = "k8s.ns.labels", .type = VALUE_TEXT, .get = get_namespace_labels, .flags = FIELD_FROM_ENGINE,
     .help = "all of those"},
    {.name = "container.image.id", .type = VALUE_TEXT, .get = get_text, .which = FACT(image_id),
     .help = "the image's id, under Docker and podman"},
    {.name = "container.engine", .type = VALUE_TEXT, .get = get_text, .which = FACT(engine),
     .help = "docker, podman, containerd or kubernetes"},
    {.name = "k8s.pod.owner", .type = VALUE_TEXT, .get = get_pod_text, .which = FACT(owner), .flags = FIELD_FROM_ENGINE,
     .help = "what controls the pod, as in Deployment/web or CronJob/nightly"},
    {.name = "k8s.deployment.name", .type = VALUE_TEXT, .get = get_pod_text, .which = FACT(deployment), .flags = FIELD_FROM_ENGINE,
     .help = "its name, if that is a Deployment"},
    {.name = "container.start_ts", .type = VALUE_NUMBER, .get = get_started, .help = "when it started"},
    {.name = "proc.pidns_init_start_ts", .type = VALUE_NUMBER, .get = get_started, .help = "the same"},
    {.name = "container.duration", .type = VALUE_NUMBER, .get = get_started, .which = 1,
     .help = "nanoseconds since then"},
    {.name = "container.mounts", .type = VALUE_TEXT, .get = get_mounts,
     .help = "its bind mounts, as source:dest:mode:rw:propagation"},
    {.name = "container.mount", .type = VALUE_TEXT, .get = get_mount, .which = MOUNT_PARTS, .flags = MOUNT,
     .help = "one, by position or a pattern for its source"},
    {.name = "container.mount.source", .type = VALUE_TEXT, .get = get_mount, .which = MOUNT_SOURCE, .flags = MOUNT,
     .help = "its source, by its destination"},
    {.name = "container.mount.dest", .type = VALUE_TEXT, .get = get_mount, .which = MOUNT_DESTINATION, .flags = MOUNT,
     .help = "its destination"},
    {.name = "container.mount.mode", .type = VALUE_TEXT, .get = get_mount, .which = MOUNT_MODE, .flags = MOUNT,
     .help = "ro or rw"},
    {.name = "container.mount.rdwr", .type = VALUE_TEXT, .get = get_mount, .which = MOUNT_WRITABLE, .flags = MOUNT,
     .help = "true or false"},
    {.name = "container.mount.propagation", .type = VALUE_TEXT, .get = get_mount, .which = MOUNT_PROPAGATION, .flags = MOUNT,
     .help = "its propagation"},
    {.name = "k8s.ns.name", .type = VALUE_TEXT, .get = get_pod_text, .which = FACT(namespace),
     .exception = EXCEPT_WHERE,
     .help = "the pod's namespace"},
    {.name = "k8s.pod.name", .type = VALUE_TEXT, .get = get_pod_text, .which = FACT(pod),
     .help = "the pod's name"},
    {.name = "k8s.pod.uid", .type = VALUE_TEXT, .get = get_pod_text, .which = FACT(pod_uid),
     .help = "the pod's uid"},
    {.name = "k8s.pod.id", .type = VALUE_TEXT, .get = get_pod_text, .which = FACT(pod_uid),
     .help = "the same"},
    {.name = "k8s.pod.sandbox_id", .type = VALUE_TEXT, .get = get_sandbox_id, .which = SHORT_ID_LENGTH,
     .help = "the first 12 characters of sandbox.id"},
    {.name = "k8s.pod.full_sandbox_id", .type = VALUE_TEXT, .get = get_sandbox_id, .help = "sandbox.id"},
    {0},
};
/* clang-format on */
