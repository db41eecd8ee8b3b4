/* A pod's labels and owner, from the API server. */
#include "deliver/kubernetes.h"
#include "describe/description.h"
#include "workload/spec.h"

/* A Deployment names each of its ReplicaSets after itself and the hash in its pods' labels, so no right to
 * read them is needed. */
static void add_owner(json_t *facts, const json_t *metadata)
{
    const json_t *owner;
    size_t i;
    struct str hash = json_str(json_object_get(json_at(metadata, "labels"), "pod-template-hash"));
    json_array_foreach (json_at(metadata, "ownerReferences"), i, owner) {
        CLEANUP(buf_done) struct buf text = {0};
        struct str kind = json_str_at(owner, "kind"), name = json_str_at(owner, "name");
        if (!json_is_true(json_at(owner, "controller")))
            continue;
        if (str_is(kind, "ReplicaSet") && hash.len && name.len > hash.len && str_ends(name, hash)) {
            kind = STR("Deployment");
            name = str_head(name, name.len - hash.len - 1);
            facts_set_text(facts, "deployment", name);
        }
        buf_printf(&text, "%.*s/%.*s", STR_ARG(kind), STR_ARG(name));
        facts_set_text(facts, "owner", buf_str(&text));
    }
}

static int get_pod(struct description *description, json_t **ret)
{
    struct output server = {
        .timeout = json_int_at(description->settings, "timeout"),
        .kubernetes = {.server = json_str_at(description->settings, "kubernetes").ptr,
                       .credentials = json_str_at(description->settings, "kubernetes_credentials").ptr}};
    struct kubernetes_request request = {.namespace = json_str_at(description->facts, "namespace"),
                                         .resource = "pods",
                                         .name = json_str_at(description->facts, "pod")};
    CLEANUP(client_done) struct client client;
    struct reply reply = {0};
    if (client_init(&client, &server) < 0)
        return error_errno(description->error, ENOMEM, "the API server");
    kubernetes_request(&client, &request, &reply);
    *ret = reply.status == 200 ? json_parse(buf_str(&reply.body)) : NULL;
    buf_done(&reply.body);
    return *ret ? 0 : error_set(description->error, "the API server: %s", reply.summary.text);
}

int kubernetes_describe(struct description *description)
{
    JSON_AUTO json_t *pod = NULL;
    struct str uid = json_str_at(description->facts, "pod_uid");
    if (!json_at(description->facts, "pod") || !json_str_at(description->settings, "kubernetes").ptr)
        return 0;
    TRY(get_pod(description, &pod));
    const json_t *metadata = json_at(pod, "metadata"),
                 *mirrored = json_object_get(json_at(metadata, "annotations"), "kubernetes.io/config.mirror");
    /* A static pod is known to the server only by its mirror. */
    if (uid.ptr && !str_equal(uid, json_str_at(metadata, "uid")) && !str_equal(uid, json_str(mirrored)))
        return error_set(description->error, "the API server has another pod of that name");
    facts_set_text(description->facts, "pod_uid", json_str_at(metadata, "uid"));
    facts_set_labels(description->facts, "labels", json_at(metadata, "labels"));
    add_owner(description->facts, metadata);
    return 1;
}
