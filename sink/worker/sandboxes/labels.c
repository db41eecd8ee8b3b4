#include "worker/sandboxes/labels.h"

#include "deliver/watch.h"
#include "workload/spec.h"

static void replace_labels(json_t *facts, const char *name, json_t *labels)
{
    if (!labels)
        return;
    json_object_del(facts, name);
    facts_set_labels(facts, name, labels);
}

/* Returns whether they had changed. Either may be NULL, if it is not known. */
static bool relabel(struct sandbox *tracked, struct str container, const struct workload *old, json_t *labels,
                    json_t *namespace_labels)
{
    JSON_AUTO json_t *facts = old && old->described ? json_copy(old->facts) : NULL;
    if (!facts)
        return false;
    replace_labels(facts, "labels", labels);
    replace_labels(facts, "namespace_labels", namespace_labels);
    CLEANUP(workload_unrefp)
    struct workload *fresh = json_equal(facts, old->facts) ? NULL : workload_new(STEAL(facts));
    if (fresh)
        track_describe(tracked, container, fresh);
    return fresh != NULL;
}

static void take_news(struct worker_sandbox *sandbox)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    const struct workload *pod = sandbox_root_workload(tracked);
    JSON_AUTO json_t *labels = watch_labels(sandbox->worker->watches.pods, pod->pod_uid);
    JSON_AUTO json_t *namespace_labels = watch_labels(sandbox->worker->watches.namespaces, pod->namespace);
    const struct container *container;
    if (!labels && !namespace_labels)
        return;
    bool has_changed = relabel(tracked, str_of(tracked->id), pod, labels, namespace_labels);
    MAP_FOREACH (container, &tracked->containers)
        has_changed |= relabel(tracked, container->id, container->workload, labels, namespace_labels);
    if (!has_changed)
        return;
    pipeline_sandbox_turn_to(&sandbox->piped, tracked->last_container);
    sandbox->piped.recorder.facts_stored = false;
    sandbox->piped.recorder.changed |= sandbox->piped.begun;
}

void labels_follow(struct worker_sandbox *sandbox)
{
    struct worker *worker = sandbox->worker;
    const struct kubernetes_access *access = &worker_config(worker)->kubernetes;
    const char *node = sandbox_root_workload(&sandbox->piped.tracked)->node.ptr;
    if (!node || !access->server)
        return;
    if ((!worker->watches.pods &&
         watch_start(access, node, &worker->watches.news, &worker->watches.pods) < 0) ||
        (!worker->watches.namespaces &&
         watch_start(access, NULL, &worker->watches.news, &worker->watches.namespaces) < 0))
        log_warning("cannot follow the labels of pods: out of memory or threads");
    take_news(sandbox);
}

static void on_news(uv_async_t *news)
{
    const struct worker *worker = news->data;
    struct worker_sandbox *sandbox;
    MAP_FOREACH (sandbox, &worker->sandboxes) {
        worker_sandbox_enter(sandbox);
        labels_follow(sandbox);
        worker_sandbox_leave(sandbox);
    }
}

void labels_init(struct worker *worker)
{
    uv_async_init(&worker->loop, &worker->watches.news, on_news);
    worker->watches.news.data = worker;
}

static void stop_watches(struct worker *worker)
{
    watch_stop(STEAL(worker->watches.pods));
    watch_stop(STEAL(worker->watches.namespaces));
}

void labels_reconfigure(struct worker *worker)
{
    if (worker->watches.pods && !watch_uses(worker->watches.pods, &worker_config(worker)->kubernetes))
        stop_watches(worker);
    uv_async_send(&worker->watches.news);
}

void labels_done(struct worker *worker)
{
    stop_watches(worker);
    uv_close((uv_handle_t *)&worker->watches.news, NULL);
}
