#include "workload/workload.h"

#include <stdio.h>

const struct workload unknown_workload;

static struct labels place_labels(json_t *object, struct label *room)
{
    struct labels labels = {.items = room};
    const char *key;
    const json_t *value;
    json_object_foreach (object, key, value)
        room[labels.count++] = (struct label){.key = str_of(key), .value = json_str(value)};
    return labels;
}

struct workload *workload_new(json_t *facts)
{
    JSON_AUTO json_t *owned = facts;
    json_t *labels = json_at(facts, "labels"), *annotations = json_at(facts, "annotations");
    const json_t *mounts = json_at(facts, "mounts");
    json_t *image_labels = json_at(facts, "image_labels"),
           *namespace_labels = json_at(facts, "namespace_labels");
    size_t own_count = json_object_size(labels) + json_object_size(annotations);
    size_t label_count = own_count + json_object_size(image_labels) + json_object_size(namespace_labels);
    size_t size = sizeof(struct workload) + label_count * sizeof(struct label) +
                  json_array_size(mounts) * sizeof(struct mount);
    struct workload *workload = json_is_object(facts) ? malloc(size) : NULL;
    if (!workload)
        return NULL;

    struct label *label_room = (struct label *)(workload + 1);
    struct mount *mount_room = (struct mount *)(label_room + label_count);
    for (size_t i = 0; i < json_array_size(mounts); i++)
        for (enum mount_part part = 0; part < MOUNT_PARTS; part++)
            mount_room[i].parts[part] = json_str(json_array_get(json_array_get(mounts, i), part));
    *workload = (struct workload){
        .refs = 1,
        .facts = STEAL(owned),
        .name = json_str_at(facts, "name"),
        .image = json_str_at(facts, "image"),
        .repository = json_str_at(facts, "repository"),
        .tag = json_str_at(facts, "tag"),
        .digest = json_str_at(facts, "digest"),
        .image_id = json_str_at(facts, "image_id"),
        .engine = json_str_at(facts, "engine"),
        .owner = json_str_at(facts, "owner"),
        .deployment = json_str_at(facts, "deployment"),
        .node = json_str_at(facts, "node"),
        .pod = json_str_at(facts, "pod"),
        .namespace = json_str_at(facts, "namespace"),
        .pod_uid = json_str_at(facts, "pod_uid"),
        .user = json_str_at(facts, "user"),
        .cap_effective = json_str_at(facts, "cap_effective"),
        .cap_permitted = json_str_at(facts, "cap_permitted"),
        .cap_inheritable = json_str_at(facts, "cap_inheritable"),
        .uid = json_int_at(facts, "uid"),
        .privileged = json_is_true(json_at(facts, "privileged")),
        .host_network = json_is_true(json_at(facts, "host_network")),
        .host_pid = json_is_true(json_at(facts, "host_pid")),
        .host_ipc = json_is_true(json_at(facts, "host_ipc")),
        .labels = place_labels(labels, label_room),
        .annotations = place_labels(annotations, label_room + json_object_size(labels)),
        .image_labels = place_labels(image_labels, label_room + own_count),
        .namespace_labels =
            place_labels(namespace_labels, label_room + own_count + json_object_size(image_labels)),
        .own_pids = json_is_true(json_at(facts, "own_pids")),
        .described = json_is_true(json_at(facts, "described")),
        .incomplete = json_is_true(json_at(facts, "incomplete")),
        .mounts = mount_room,
        .mount_count = json_array_size(mounts),
    };
    return workload;
}

struct workload *workload_ref(struct workload *workload)
{
    if (workload)
        workload->refs++;
    return workload;
}

void workload_unref(struct workload *workload)
{
    if (!workload)
        return;
    assert(workload->refs > 0);
    if (--workload->refs)
        return;
    json_decref(workload->facts);
    free(workload);
}

struct str workload_name_of(const struct workload *workload, uint32_t id, bool is_group)
{
    char path[32];
    snprintf(path, sizeof path, "%s.%" PRIu32, is_group ? "groups" : "users", id);
    return json_str_at(workload->facts, path);
}

struct str labels_find(struct labels labels, struct str key)
{
    for (size_t i = 0; i < labels.count; i++)
        if (str_equal(labels.items[i].key, key))
            return labels.items[i].value;
    return STR_NONE;
}
