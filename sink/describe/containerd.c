/* containerd's bundle is STATE/io.containerd.runtime.v2.task/NAMESPACE/ID. */
#include <stdio.h>

#include "base/path.h"
#include "describe/bolt.h"
#include "describe/description.h"
#include "workload/spec.h"

#define INDEX_DEPTH_LIMIT 4
#ifdef __aarch64__
#define OUR_ARCHITECTURE "arm64"
#else
#define OUR_ARCHITECTURE "amd64"
#endif

static int read_blob(struct description *description, const char *root, struct str digest, json_t **ret)
{
    return description_read_json(description, ret, "%s/io.containerd.content.v1.content/blobs/sha256/%.*s",
                                 root, STR_ARG(digest_hex(digest)));
}

/* What a manifest or an index leads to on this machine. */
static struct str next_digest(const json_t *blob)
{
    const json_t *manifest;
    size_t i;
    json_array_foreach (json_at(blob, "manifests"), i, manifest)
        if (!json_at(manifest, "platform") ||
            (str_is(json_str_at(manifest, "platform.architecture"), OUR_ARCHITECTURE) &&
             str_is(json_str_at(manifest, "platform.os"), "linux")))
            return json_str_at(manifest, "digest");
    return json_str_at(blob, "config.digest");
}

int containerd_image_config(struct description *description, const char *root, struct str digest,
                            json_t **ret)
{
    JSON_AUTO json_t *blob = NULL;
    for (int depth = 0; depth < INDEX_DEPTH_LIMIT && digest.ptr; depth++) {
        JSON_AUTO json_t *holder = STEAL(blob);
        TRY(read_blob(description, root, digest, &blob));
        digest = next_digest(blob);
    }
    if (!json_at(blob, "rootfs"))
        return error_set(description->error, "its image has no config for this machine");
    *ret = STEAL(blob);
    return 0;
}

static int read_record(struct description *description, const char *namespace, const char *kind,
                       const char *name, json_t **ret)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/io.containerd.metadata.v1.bolt/meta.db",
             json_str_at(description->settings, "containerd_root").ptr);
    int r = bolt_read(path, (const char *[]){"v1", namespace, kind, name, NULL}, ret);
    if (r < 0)
        return error_errno(description->error, r, "%s", path);
    return *ret ? 0
                : error_set(description->error, "%s does not have %s; is containerd_root right?", path, name);
}

/* The kubelet gives a pod's labels to its first container, along with some of its own. */
static int describe_pod(struct description *description, const char *namespace)
{
    JSON_AUTO json_t *first = NULL, *labels = json_object();
    const char *key, *id = json_str_at(description->state, "sandbox.id").ptr;
    json_t *value;
    TRY(read_record(description, namespace, "containers", id ? id : description->id, &first));
    json_object_foreach (json_at(first, "labels"), key, value)
        if (!str_starts(str_of(key), STR("io.kubernetes.")) &&
            !str_starts(str_of(key), STR("io.cri-containerd.")))
            json_object_set(labels, key, value);
    /* That container's image is the node's, and no tenant's. */
    facts_set_labels(description->facts, "labels", labels);
    return 1;
}

int containerd_describe(struct description *description)
{
    JSON_AUTO json_t *container = NULL, *image = NULL, *config = NULL;
    struct str folder = path_directory(json_str_at(description->state, "bundleDir"));
    char namespace[NAME_MAX + 1];
    if (!str_ends(path_directory(folder), STR("/io.containerd.runtime.v2.task")))
        return 0;
    str_copy(namespace, sizeof namespace, path_basename(folder));
    if (json_at(description->facts, "pod"))
        return describe_pod(description, namespace);
    TRY(read_record(description, namespace, "containers", description->id, &container));
    json_t *labels = json_at(container, "labels");
    struct str name = json_str_at(container, "image");
    facts_set_text(description->facts, "name",
                   str_or(json_str(json_object_get(labels, "nerdctl/name")), str_of(description->id)));
    if (name.len) {
        facts_set_image(description->facts, name);
        TRY(read_record(description, namespace, "images", name.ptr, &image));
        facts_set_text(description->facts, "digest", json_str_at(image, "target.digest"));
        TRY(containerd_image_config(description, json_str_at(description->settings, "containerd_root").ptr,
                                    json_str_at(image, "target.digest"), &config));
    }
    description_set_labels(description, labels, config);
    return 1;
}
