#include "worker/calls/recent.h"

#define LIFE MINUTE
#define ENDED_LIMIT 2048

LIST_HEAD(namesakes, recent_call);

static uint64_t key_of(int64_t token, int64_t key)
{
    return hash_join((uint64_t)token, (uint64_t)key);
}

static void release(struct worker *worker, struct recent_call *recent)
{
    uint64_t name = hash_text(str_of(recent->call->id)), key = key_of(recent->token, recent->call->key);
    TAILQ_REMOVE(&worker->recent.all, recent, link);
    LIST_REMOVE(recent, namesakes);
    if (LIST_EMPTY((struct namesakes *)map_get(&worker->recent.by_id, name)))
        free(map_remove(&worker->recent.by_id, name));
    if (map_get(&worker->recent.by_key, key) == recent)
        map_remove(&worker->recent.by_key, key);
    call_unref(recent->call);
    values_unref(recent->values);
    free(recent->sandbox_id);
    free(recent);
}

int recent_add(struct worker_sandbox *sandbox, struct call *call)
{
    struct worker *worker = sandbox->worker;
    struct recent_call *recent = malloc(sizeof *recent);
    struct namesakes *namesakes = recent ? map_get_or_add(&worker->recent.by_id, hash_text(str_of(call->id)),
                                                          sizeof *namesakes, SIZE_MAX)
                                         : NULL;
    if (!namesakes) {
        free(recent);
        return -ENOMEM;
    }
    *recent = (struct recent_call){.call = call_ref(call),
                                   .values = call->id[0] ? values_ref(sandbox->piped.holdings.values) : NULL,
                                   .token = sandbox->token,
                                   .sandbox_key = recorder_key(&sandbox->piped.recorder),
                                   .sandbox_id = call->id[0] ? NULL : strdup(sandbox->piped.tracked.id)};
    TAILQ_INSERT_TAIL(&worker->recent.all, recent, link);
    LIST_INSERT_HEAD(namesakes, recent, namesakes);
    if (map_put(&worker->recent.by_key, key_of(sandbox->token, call->key), recent) == 0)
        return 0;
    release(worker, recent);
    return -ENOMEM;
}

struct call *recent_find(const struct worker_sandbox *sandbox, int64_t key)
{
    const struct recent_call *recent =
        key ? map_get(&sandbox->worker->recent.by_key, key_of(sandbox->token, key)) : NULL;
    return recent ? recent->call : NULL;
}

struct recent_call *recent_named(const struct worker *worker, struct str id)
{
    const struct namesakes *namesakes = map_get(&worker->recent.by_id, hash_text(id));
    return namesakes ? LIST_FIRST(namesakes) : NULL;
}

void recent_expire(struct worker *worker)
{
    struct recent_call *recent, *next;
    size_t ended = 0;
    int64_t now = clock_steady();
    TAILQ_FOREACH (recent, &worker->recent.all, link) {
        if (!recent->expires && !call_is_active(recent->call))
            recent->expires = now + LIFE;
        ended += recent->expires != 0;
    }
    for (recent = TAILQ_FIRST(&worker->recent.all); recent; recent = next) {
        next = TAILQ_NEXT(recent, link);
        /* One that has only just ended is about to be asked after, however long ago it began. */
        bool is_surplus = ended > ENDED_LIMIT && recent->expires - now < LIFE - SECOND;
        if (recent->expires && (recent->expires < now || is_surplus)) {
            release(worker, recent);
            ended--;
        }
    }
}

void recent_done(struct worker *worker)
{
    for (struct recent_call *recent = TAILQ_FIRST(&worker->recent.all), *next; recent; recent = next) {
        next = TAILQ_NEXT(recent, link);
        release(worker, recent);
    }
    map_done(&worker->recent.by_key);
    map_free_values(&worker->recent.by_id);
}
