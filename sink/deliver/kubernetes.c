/* The API server, and the output type `kubernetes`: an Event on the pod for each action that was taken. */
#include "deliver/kubernetes.h"

#include <stdio.h>

#include "base/io.h"
#include "deliver/delivery.h"

#define MESSAGE_LIMIT 900
#define ONLY_METADATA "Accept: application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

static void add_server(struct buf *url, const char *server)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    if (strcmp(server, IN_CLUSTER) != 0)
        buf_puts(url, server);
    else if (host && port)
        buf_printf(url, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
}

static void add_path_part(struct buf *path, struct str part)
{
    char *escaped = part.len ? curl_easy_escape(NULL, part.ptr, (int)part.len) : NULL;
    if (escaped)
        buf_printf(path, "/%s", escaped);
    curl_free(escaped);
}

void kubernetes_request(struct client *client, const struct kubernetes_request *request, struct reply *reply)
{
    CLEANUP(buf_done) struct buf url = {0}, path = {0}, token = {.limit = 64 * KIB}, header = {0};
    const char *credentials = client->output->kubernetes.credentials;
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s/token", credentials);
    int r = read_file(file, &token);
    if (r < 0) {
        reply->status = 0;
        error_format_errno(&reply->summary, r, "%s", file);
        return;
    }
    snprintf(file, sizeof file, "%s/ca.crt", credentials);
    curl_easy_setopt(client->easy, CURLOPT_CAINFO, file);
    curl_easy_setopt(client->easy, CURLOPT_CAPATH, NULL);
    add_server(&url, client->output->kubernetes.server);
    buf_puts(&path, request->watch ? "/api/v1" : "/api/v1/namespaces");
    add_path_part(&path, request->namespace);
    add_path_part(&path, str_of(request->resource));
    add_path_part(&path, request->name);
    if (request->watch)
        buf_printf(&path, "?watch=true&%s", request->watch);
    buf_printf(&header, "Authorization: Bearer %.*s", STR_ARG(str_trim(buf_str(&token))));
    struct http_request http = {.method = request->body.ptr ? "POST" : "GET",
                                .url = buf_str(&url),
                                .path = buf_text(&path),
                                .headers = (const char *[]){JSON_HEADER, buf_text(&header),
                                                            request->watch ? ONLY_METADATA : NULL, NULL},
                                .body = str_or(request->body, STR(""))};
    client_request(client, &http, reply);
}

struct str kubernetes_uid_on_node(const json_t *metadata)
{
    return str_or(json_str(json_object_get(json_at(metadata, "annotations"), "kubernetes.io/config.mirror")),
                  json_str_at(metadata, "uid"));
}

static int check(const struct output *output, const struct yaml *map, struct error *error)
{
    if (!output->kubernetes.server || output->url)
        return yaml_error(error, map,
                          "this output takes no 'url': the setting 'kubernetes' must name the API server");
    return 0;
}

static bool wants(const json_t *alert)
{
    return json_str_at(alert, "sandbox.pod").len && json_str_at(alert, "sandbox.namespace").len &&
           str_is(json_str_at(alert, "action.status"), status_names[STATUS_DONE]);
}

/* Whoever can see the pod can read this, so it has the rule's name and none of the evidence. */
static void frame(struct buf *out, const struct output *output, const struct document *document)
{
    CLEANUP(buf_done) struct buf name = {0}, message = {0};
    const json_t *alert = document->body;
    struct str action = json_str_at(alert, "action.type");
    struct formatted time = time_rfc3339(document->time);
    buf_printf(&name, "sandwatch.%.*s", STR_ARG(document->id));
    buf_printf(&message, "%.*s by rule %.*s (alert %.*s)", STR_ARG(action),
               STR_ARG(str_head(json_str_at(alert, "rule"), MESSAGE_LIMIT)), STR_ARG(document->id));
    JSON_AUTO json_t *event = json_pack(
        "{ss,ss,s{ss,sO},s{ss,ss,sO,sO,sO*},ss,ss,so,s{ss,ss},ss,ss,si}", "apiVersion", "v1", "kind", "Event",
        "metadata", "name", buf_text(&name), "namespace", json_at(alert, "sandbox.namespace"),
        "involvedObject", "apiVersion", "v1", "kind", "Pod", "namespace", json_at(alert, "sandbox.namespace"),
        "name", json_at(alert, "sandbox.pod"), "uid", json_at(alert, "sandbox.pod_uid"), "type", "Warning",
        "reason", str_is(action, action_names[ACTION_KILL]) ? "SandboxKilled" : "SandboxAction", "message",
        json_text(buf_str(&message)), "source", "component", "sandwatch", "host", output->hostname,
        "firstTimestamp", time.text, "lastTimestamp", time.text, "count", 1);
    json_add(out, event);
}

static void send_event(struct request *request)
{
    JSON_AUTO json_t *event = json_parse(buf_str(&request->body));
    struct kubernetes_request creation = {.namespace = json_str_at(event, "metadata.namespace"),
                                          .resource = "events",
                                          .body = buf_str(&request->body)};
    kubernetes_request(request->client, &creation, &request->reply);
    long status = request->reply.status;
    /* One tenant's namespace may be gone, or going, and must not hold up the others' events. */
    bool namespace_is_gone = status == 404 || (status == 403 && str_contains(buf_str(&request->reply.body),
                                                                             STR("NamespaceTerminating")));
    if (status == 409) /* it was sent before */
        request_accept_all(request);
    else
        request_settle_by_status(request, namespace_is_gone || status == 400 || status == 422);
}

const struct output_type kubernetes_type = {
    .keys = (const char *const[]){NULL},
    .batch_size = 1,
    .check = check,
    .wants = wants,
    .frame = frame,
    .send = send_event,
};
