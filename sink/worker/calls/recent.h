/* The calls that are active, and those that ended too lately to be sure of finding them in the store. */
#pragma once

#include "worker/context.h"

struct recent_call {
    struct call *call;
    int64_t token, sandbox_key;
    char *sandbox_id; /* only where it stands for a whole sandbox, which has ended */
    int64_t expires;  /* on the steady clock; 0 while it is active */
};

int recent_add(struct worker_sandbox *sandbox, struct call *call);
/* The sandbox's call with this key, or NULL. */
struct call *recent_find(const struct worker_sandbox *sandbox, int64_t key);
void recent_expire(struct worker *worker);
void recent_done(struct worker *worker);

static inline struct recent_call *recent_at(const struct worker *worker, size_t i)
{
    return i < BUF_COUNT(&worker->recent_calls, struct recent_call)
               ? &BUF_ITEMS(&worker->recent_calls, struct recent_call)[i]
               : NULL;
}
