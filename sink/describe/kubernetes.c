/* A pod's labels, owner and probes, from the API server. */
#include "deliver/kubernetes.h"
#include "calls/naming.h"
#include "describe/description.h"
#include "workload/spec.h"

#define RETRY_INTERVAL (200 * MILLISECOND)
/* In minutes since 1970: early in 2019. A smaller number is more likely a date. */
#define EARLIEST_SCHEDULE 25800000

/* A CronJob names each Job after itself and the minute for which it was scheduled. */
static struct str cron_job_of(struct str job)
{
    const char *dash = job.len ? memrchr(job.ptr, '-', job.len) : NULL;
    int64_t minute;
    bool is_scheduled = dash && str_to_int(str_skip(job, (size_t)(dash + 1 - job.ptr)), &minute) == 0 &&
                        minute >= EARLIEST_SCHEDULE && minute <= (clock_wall() + DAY) / MINUTE;
    return is_scheduled ? str_head(job, (size_t)(dash - job.ptr)) : STR_NONE;
}

/* A Deployment names each ReplicaSet after itself and the hash in its pods' labels. So no right to read
 * either kind is needed. */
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
        } else if (str_is(kind, "Job") && cron_job_of(name).len) {
            kind = STR("CronJob");
            name = cron_job_of(name);
        }
        buf_printf(&text, "%.*s/%.*s", STR_ARG(kind), STR_ARG(name));
        facts_set_text(facts, "owner", buf_str(&text));
    }
}

/* The kubelet puts in a probe's $(NAME) the value that the pod's spec gives that variable. */
static json_t *expand_variables(struct str word, const json_t *variables)
{
    CLEANUP(buf_done) struct buf out = {0};
    while (word.len) {
        const char *end = str_starts(word, STR("$(")) ? memchr(word.ptr, ')', word.len) : NULL;
        struct str name = end ? str_skip(str_head(word, (size_t)(end - word.ptr)), 2) : STR_NONE,
                   value = STR_NONE;
        for (size_t i = 0; end && i < json_array_size(variables); i++)
            if (str_equal(json_str_at(json_array_get(variables, i), "name"), name))
                value = str_or(json_str_at(json_array_get(variables, i), "value"), STR(""));
        buf_add(&out, str_or(value, str_head(word, 1)));
        word = str_skip(word, value.ptr ? name.len + strlen("$()") : 1u + str_starts(word, STR("$$")));
    }
    return json_text(buf_str(&out));
}

/* As hashes, since a command may hold a password. */
static void add_probes(struct description *description, const json_t *container)
{
    static const char *const probes[] = {"livenessProbe", "readinessProbe", "startupProbe"};
    JSON_AUTO json_t *hashes = json_array();
    for (size_t i = 0; i < COUNT(probes); i++) {
        const json_t *command = json_at(json_at(container, probes[i]), "exec.command");
        JSON_AUTO json_t *args = json_array();
        for (size_t n = 0; n < json_array_size(command); n++)
            json_array_append_new(
                args, expand_variables(json_str(json_array_get(command, n)), json_at(container, "env")));
        if (command)
            json_array_append_new(hashes, json_integer(call_command_hash(str_of(description->id), args)));
    }
    json_put(description->facts, "probes", json_array_size(hashes) ? STEAL(hashes) : NULL);
}

static void add_spec(struct description *description, const json_t *spec)
{
    static const char *const lists[] = {"containers", "initContainers"};
    const json_t *container;
    size_t n;
    facts_set_text(description->facts, "node", json_str_at(spec, "nodeName"));
    for (size_t i = 0; i < COUNT(lists); i++)
        json_array_foreach (json_at(spec, lists[i]), n, container)
            if (json_equal(json_at(container, "name"), json_at(description->facts, "name")))
                add_probes(description, container);
}

/* A busy server says when to ask again. Returns the HTTP status. */
static long get(struct client *client, const struct kubernetes_request *request, int64_t deadline,
                json_t **ret, struct error *error)
{
    struct reply reply = {0};
    for (int64_t pause = 0; clock_steady() + pause < deadline;
         pause = MAX(reply.retry_after, RETRY_INTERVAL)) {
        clock_sleep(pause);
        kubernetes_request(client, request, &reply);
        if (reply.status != 429 && reply.status < 500)
            break;
    }
    *ret = reply.status == 200 ? json_parse(buf_str(&reply.body)) : NULL;
    buf_done(&reply.body);
    error_format(error, "the API server: %s", reply.summary.text);
    return reply.status;
}

int kubernetes_describe(struct description *description)
{
    JSON_AUTO json_t *pod = NULL, *namespace = NULL;
    json_t *facts = description->facts;
    struct output server = {
        .timeout = json_int_at(description->settings, "timeout"),
        .kubernetes = {.server = json_str_at(description->settings, "kubernetes").ptr,
                       .credentials = json_str_at(description->settings, "kubernetes_credentials").ptr}};
    struct kubernetes_request request = {.namespace = json_str_at(facts, "namespace")};
    int64_t deadline = clock_steady() + server.timeout * 3 / 4;
    if (!json_at(facts, "pod") || !server.kubernetes.server)
        return 0;
    CLEANUP(client_done) struct client client;
    if (client_init(&client, &server) < 0)
        return error_errno(description->error, ENOMEM, "the API server");
    /* The right to it is optional. */
    if (get(&client, &request, deadline, &namespace, description->error) != 403 && !namespace)
        return -EIO;
    request.resource = "pods";
    request.name = json_str_at(facts, "pod");
    get(&client, &request, deadline, &pod, description->error);
    if (!pod)
        return -EIO;
    const json_t *metadata = json_at(pod, "metadata");
    if (json_at(facts, "pod_uid") &&
        !str_equal(kubernetes_uid_on_node(metadata), json_str_at(facts, "pod_uid")))
        return error_set(description->error, "the API server has another pod of that name");
    facts_set_text(facts, "pod_uid", kubernetes_uid_on_node(metadata));
    facts_set_labels(facts, "labels", json_at(metadata, "labels"));
    facts_set_labels(facts, "namespace_labels", json_at(namespace, "metadata.labels"));
    add_owner(facts, metadata);
    add_spec(description, json_at(pod, "spec"));
    return 1;
}
