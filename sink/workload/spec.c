#include "workload/spec.h"

#include "base/path.h"

#define LABEL_LIMIT 128
/* Kubernetes allows less. */
#define LABEL_BYTES_LIMIT 512
#define MOUNT_LIMIT 64
#define ANNOTATION_LIMIT 1024
#define ANNOTATION_BYTES_LIMIT (256 * KIB)
#define TEXT_LIMIT 512
/* Docker's and Kubernetes' privileged containers get every capability; this many are that, on any kernel. */
#define EVERY_CAPABILITY 36

/* containerd's annotation, then CRI-O's, then any other. */
static const char *const annotated[][4] = {
    {"name", "io.kubernetes.cri.container-name", "io.kubernetes.container.name"},
    {"image", "io.kubernetes.cri.image-name", "io.kubernetes.cri-o.ImageName",
     "org.opencontainers.image.ref.name"},
    {"pod", "io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"},
    {"namespace", "io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace"},
    {"pod_uid", "io.kubernetes.cri.sandbox-uid", "io.kubernetes.pod.uid"},
};

static json_t *bounded(const json_t *text)
{
    return json_text(str_head(json_str(text), TEXT_LIMIT));
}

void facts_set_text(json_t *facts, const char *name, struct str text)
{
    json_put(facts, name, json_text(str_head(text, TEXT_LIMIT)));
}

static void split_image(json_t *facts)
{
    struct str digest = json_str_at(facts, "image"), name;
    if (!str_split(&digest, '@', &name))
        return;
    struct str tag = path_basename(name), last_part;
    str_split(&tag, ':', &last_part); /* a colon before the last slash is a registry's port */
    json_put(facts, "repository", json_text(str_head(name, name.len - tag.len - (tag.len > 0))));
    if (tag.len || !digest.len)
        json_put(facts, "tag", json_text(tag.len ? tag : STR("latest")));
    json_put(facts, "digest", json_text(digest.len ? digest : STR_NONE));
}

void facts_set_image(json_t *facts, struct str image)
{
    facts_set_text(facts, "image", image.len ? image : STR_NONE);
    split_image(facts);
}

/* One that embeds a document, as kubectl's last-applied-configuration does, may hold the environment. */
static bool is_plain_annotation(const char *key, const json_t *value)
{
    return strlen(key) <= TEXT_LIMIT && json_is_string(value) && json_string_length(value) <= TEXT_LIMIT &&
           !strpbrk(json_string_value(value), "{[=\n");
}

static void add_annotations(json_t *facts, json_t *annotations)
{
    json_t *kept = json_object(), *value;
    const char *key;
    size_t bytes = 0;
    for (size_t i = 0; i < COUNT(annotated); i++)
        for (size_t source = COUNT(annotated[i]) - 1; source > 0; source--)
            json_put(
                facts, annotated[i][0],
                bounded(annotated[i][source] ? json_object_get(annotations, annotated[i][source]) : NULL));
    json_object_foreach (annotations, key, value) {
        if (!is_plain_annotation(key, value))
            continue;
        bytes += strlen(key) + json_string_length(value);
        if (json_object_size(kept) == ANNOTATION_LIMIT || bytes > ANNOTATION_BYTES_LIMIT) {
            json_put(facts, "incomplete", json_true());
            break;
        }
        json_object_set(kept, key, value);
    }
    json_put(facts, "annotations", kept);
    split_image(facts);
}

static bool lists(const json_t *array, const char *member, const char *wanted)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (str_is(json_str(member ? json_at(json_array_get(array, i), member) : json_array_get(array, i)),
                   wanted))
            return true;
    return false;
}

static json_t *bind_mounts(const json_t *mounts)
{
    static const char *const propagations[] = {"rprivate", "private", "rshared", "shared", "rslave", "slave"};
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(mounts) && json_array_size(kept) < MOUNT_LIMIT; i++) {
        const json_t *mount = json_array_get(mounts, i), *options = json_at(mount, "options");
        const char *propagation = propagations[0];
        bool read_only = lists(options, NULL, "ro");
        for (size_t kind = 0; kind < COUNT(propagations); kind++)
            propagation = lists(options, NULL, propagations[kind]) ? propagations[kind] : propagation;
        if (str_is(json_str_at(mount, "type"), "bind") || lists(options, NULL, "bind") ||
            lists(options, NULL, "rbind"))
            json_array_append_new(kept,
                                  json_pack("[oosss]", bounded(json_at(mount, "source")),
                                            bounded(json_at(mount, "destination")), read_only ? "ro" : "rw",
                                            read_only ? "false" : "true", propagation));
    }
    return kept;
}

static json_t *joined(const json_t *names)
{
    CLEANUP(buf_done) struct buf text = {.limit = 4 * KIB};
    for (size_t i = 0; i < json_array_size(names); i++) {
        buf_separate(&text, " ");
        buf_add(&text, json_str(json_array_get(names, i)));
    }
    return json_text(buf_str(&text));
}

void facts_set_labels(json_t *facts, const char *name, json_t *labels)
{
    JSON_AUTO json_t *kept = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (labels, key, value) {
        if (!json_is_string(value) || strlen(key) + json_string_length(value) > LABEL_BYTES_LIMIT)
            continue;
        if (json_object_size(kept) < LABEL_LIMIT)
            json_object_set(kept, key, value);
        else
            json_put(facts, "incomplete", json_true());
    }
    json_put(facts, name, json_object_size(kept) ? STEAL(kept) : NULL);
}

/* One that names a path joins the namespace of its pod. */
static bool has_own_pids(const json_t *namespaces)
{
    const json_t *namespace;
    size_t i;
    json_array_foreach (namespaces, i, namespace)
        if (str_is(json_str_at(namespace, "type"), "pid"))
            return !json_str_at(namespace, "path").len;
    return false;
}

json_t *spec_facts(const json_t *spec)
{
    const json_t *capabilities = json_at(spec, "process.capabilities"),
                 *namespaces = json_at(spec, "linux.namespaces");
    size_t granted = MAX(json_array_size(json_at(capabilities, "bounding")),
                         json_array_size(json_at(capabilities, "permitted")));
    json_t *facts = json_pack(
        "{sI,so,so,so,sb,sb,sb,sb,so}", "uid", (json_int_t)json_int_at(spec, "process.user.uid"),
        "cap_effective", joined(json_at(capabilities, "effective")), "cap_permitted",
        joined(json_at(capabilities, "permitted")), "cap_inheritable",
        joined(json_at(capabilities, "inheritable")), "privileged",
        granted >= EVERY_CAPABILITY && !json_array_size(json_at(spec, "linux.maskedPaths")), "host_network",
        !lists(namespaces, "type", "network"), "host_pid", !lists(namespaces, "type", "pid"), "host_ipc",
        !lists(namespaces, "type", "ipc"), "mounts", bind_mounts(json_at(spec, "mounts")));
    json_put(facts, "user", bounded(json_at(spec, "process.user.username")));
    add_annotations(facts, json_at(spec, "annotations"));
    json_put(facts, "own_pids", json_boolean(has_own_pids(namespaces)));
    /* CRI-O gives a pod's own labels, and none of its image's. */
    JSON_AUTO json_t *labels =
        json_parse(json_str(json_object_get(json_at(spec, "annotations"), "io.kubernetes.cri-o.Labels")));
    facts_set_labels(facts, "labels", labels);
    return facts;
}
