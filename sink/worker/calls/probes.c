#include "worker/calls/probes.h"

static const json_t *probes_of(const struct container *container)
{
    return container && container->workload ? json_at(container->workload->facts, "probes") : NULL;
}

bool probes_include(const struct worker_sandbox *sandbox, const json_t *request)
{
    const json_t *probes =
        probes_of(map_get(&sandbox->piped.tracked.containers, hash_text(json_str_at(request, "container"))));
    for (size_t i = 0; i < json_array_size(probes); i++)
        if (json_equal(json_array_get(probes, i), json_at(request, "command")))
            return true;
    return false;
}

void probes_publish(const struct worker_sandbox *sandbox)
{
    CLEANUP(buf_done) struct buf hashes = {0};
    struct message message = MESSAGE(TO_SUPERVISOR_PROBES, sandbox->token, 0);
    const struct container *container;
    MAP_FOREACH (container, &sandbox->piped.tracked.containers)
        for (size_t i = 0; i < json_array_size(probes_of(container)); i++) {
            int64_t hash = json_integer_value(json_array_get(probes_of(container), i));
            BUF_PUSH(&hashes, hash);
        }
    message.text = buf_str(&hashes);
    channel_send(sandbox->worker->channel, &message);
}
