#include "worker/calls/recent.h"

#define LIFE MINUTE
#define ENDED_LIMIT 2048

int recent_add(struct worker_sandbox *sandbox, struct call *call)
{
    struct buf *all = &sandbox->worker->recent_calls;
    struct recent_call recent = {.call = call,
                                 .token = sandbox->token,
                                 .sandbox_key = recorder_key(&sandbox->piped.recorder),
                                 .sandbox_id = call->id[0] ? NULL : strdup(sandbox->piped.tracked.id)};
    all->failed = false;
    BUF_PUSH(all, recent);
    if (all->failed) {
        free(recent.sandbox_id);
        return -ENOMEM;
    }
    call_ref(call);
    return 0;
}

struct call *recent_find(const struct worker_sandbox *sandbox, int64_t key)
{
    const struct recent_call *recent;
    for (size_t i = 0; key && (recent = recent_at(sandbox->worker, i)); i++)
        if (recent->token == sandbox->token && recent->call->key == key)
            return recent->call;
    return NULL;
}

static void release(struct recent_call *recent)
{
    call_unref(recent->call);
    free(recent->sandbox_id);
}

void recent_expire(struct worker *worker)
{
    struct recent_call *recent;
    size_t ended = 0, kept = 0;
    int64_t now = clock_steady();
    for (size_t i = 0; (recent = recent_at(worker, i)); i++) {
        if (!recent->expires && !call_is_active(recent->call))
            recent->expires = now + LIFE;
        ended += recent->expires != 0;
    }
    for (size_t i = 0; (recent = recent_at(worker, i)); i++) {
        /* One that has only just ended is about to be asked after, however long ago it began. */
        bool is_surplus = ended > ENDED_LIMIT && recent->expires - now < LIFE - SECOND;
        if (recent->expires && (recent->expires < now || is_surplus)) {
            release(recent);
            ended--;
        } else {
            *recent_at(worker, kept++) = *recent;
        }
    }
    buf_truncate(&worker->recent_calls, kept * sizeof *recent);
}

void recent_done(struct worker *worker)
{
    for (size_t i = 0; recent_at(worker, i); i++)
        release(recent_at(worker, i));
    buf_done(&worker->recent_calls);
}
