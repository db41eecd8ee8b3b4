#include "deliver/watch.h"

#include <pthread.h>
#include <stdio.h>

#include "deliver/kubernetes.h"

#define OBJECT_LIMIT 65536
#define LINE_LIMIT (2 * MIB)
/* The server ends each watch after so long. One that has silently broken ends soon after. */
#define LIFE (10 * MINUTE)
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE MINUTE

struct watch {
    pthread_t thread;
    struct output server;
    struct client client;
    struct arena arena;
    const char *resource, *query;
    uv_async_t *news;
    struct buf line;
    bool has_heard;

    pthread_mutex_t lock;
    json_t *labels; /* by key */
};

static void take_event(struct watch *watch, struct str line)
{
    JSON_AUTO json_t *event = json_parse(line);
    const json_t *metadata = json_at(event, "object.metadata");
    struct str key =
        json_at(metadata, "namespace") ? kubernetes_uid_on_node(metadata) : json_str_at(metadata, "name");
    JSON_AUTO json_t *labels =
        json_at(metadata, "labels") ? json_deep_copy(json_at(metadata, "labels")) : json_object();
    if (!key.ptr)
        return;
    watch->has_heard = true;
    pthread_mutex_lock(&watch->lock);
    bool is_news = !json_equal(labels, json_object_get(watch->labels, key.ptr));
    if (str_is(json_str_at(event, "type"), "DELETED"))
        json_object_del(watch->labels, key.ptr);
    else if (is_news && json_object_size(watch->labels) < OBJECT_LIMIT)
        json_object_set_new(watch->labels, key.ptr, STEAL(labels));
    pthread_mutex_unlock(&watch->lock);
    if (is_news)
        uv_async_send(watch->news);
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct watch *watch = context;
    for (struct str rest = {bytes, size * count}, part; str_split(&rest, '\n', &part);) {
        buf_add(&watch->line, part);
        if (part.ptr + part.len == bytes + size * count)
            break;
        take_event(watch, buf_str(&watch->line));
        buf_clear(&watch->line);
    }
    return size * count;
}

/* A watch that names no version begins with every object as it is, so nothing is missed between two. */
static void *run(void *context)
{
    struct watch *watch = context;
    struct kubernetes_request request = {.resource = watch->resource, .watch = watch->query};
    struct reply reply = {0};
    int64_t pause = 0;
    while (client_wait(&watch->client, -1, 0, clock_steady() + pause) != -ECANCELED) {
        watch->has_heard = false;
        kubernetes_request(&watch->client, &request, &reply);
        buf_clear(&watch->line);
        pthread_mutex_lock(&watch->lock);
        json_object_clear(watch->labels);
        pthread_mutex_unlock(&watch->lock);
        if (reply.status != 200 && pause <= FIRST_PAUSE && !watch->client.cancelled)
            log_warning("cannot follow the labels of %s: %s", watch->resource, reply.summary.text);
        pause = watch->has_heard ? FIRST_PAUSE : MIN(2 * MAX(pause, FIRST_PAUSE), LONGEST_PAUSE);
    }
    buf_done(&reply.body);
    return NULL;
}

static void watch_free(struct watch *watch)
{
    client_done(&watch->client);
    arena_done(&watch->arena);
    buf_done(&watch->line);
    json_decref(watch->labels);
    free(watch);
}

DEFINE_CLEANUP(struct watch *, watch_free)

int watch_start(const struct kubernetes_access *access, const char *node, uv_async_t *news,
                struct watch **ret)
{
    CLEANUP(watch_freep) struct watch *watch = malloc(sizeof *watch);
    if (!watch)
        return -ENOMEM;
    *watch = (struct watch){.server.timeout = LIFE + MINUTE,
                            .resource = node ? "pods" : "namespaces",
                            .news = news,
                            .line.limit = LINE_LIMIT,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .labels = json_object()};
    struct kubernetes_access *own = &watch->server.kubernetes;
    own->server = arena_copy(&watch->arena, str_of(access->server)).ptr;
    own->credentials = arena_copy(&watch->arena, str_of(access->credentials)).ptr;
    watch->query = arena_printf(&watch->arena, "timeoutSeconds=%d%s%s", (int)(LIFE / SECOND),
                                node ? "&fieldSelector=spec.nodeName%3D" : "", node ? node : "")
                       .ptr;
    TRY(own->server && own->credentials && watch->query ? client_init(&watch->client, &watch->server)
                                                        : -ENOMEM);
    client_stream_to(&watch->client, on_bytes, watch);
    TRY(-pthread_create(&watch->thread, NULL, run, watch));
    *ret = STEAL(watch);
    return 0;
}

bool watch_uses(const struct watch *watch, const struct kubernetes_access *access)
{
    return str_equal(str_of(access->server), str_of(watch->server.kubernetes.server)) &&
           strcmp(access->credentials, watch->server.kubernetes.credentials) == 0;
}

json_t *watch_labels(struct watch *watch, struct str key)
{
    if (!watch || !key.ptr)
        return NULL;
    pthread_mutex_lock(&watch->lock);
    json_t *labels = json_deep_copy(json_object_getn(watch->labels, key.ptr, key.len));
    pthread_mutex_unlock(&watch->lock);
    return labels;
}

void watch_stop(struct watch *watch)
{
    if (!watch)
        return;
    client_cancel(&watch->client);
    pthread_join(watch->thread, NULL);
    watch_free(watch);
}
