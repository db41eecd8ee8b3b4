/* The calls that are active, and those that ended too lately to be sure of finding them in the store. */
#pragma once

#include "worker/context.h"

struct recent_call {
    TAILQ_ENTRY(recent_call) link;
    LIST_ENTRY(recent_call) namesakes;
    struct call *call;
    struct values *values; /* its sandbox's, which may have ended */
    int64_t token, sandbox_key;
    char *sandbox_id; /* only where it stands for a whole sandbox, which has ended */
    int64_t expires;  /* on the steady clock; 0 while it is active */
};

int recent_add(struct worker_sandbox *sandbox, struct call *call);
/* The sandbox's call with this key, or NULL. */
struct call *recent_find(const struct worker_sandbox *sandbox, int64_t key);
/* The newest with this id, which is empty for whole sandboxes; or NULL. */
struct recent_call *recent_named(const struct worker *worker, struct str id);
void recent_expire(struct worker *worker);
void recent_done(struct worker *worker);

#define FOR_EACH_NAMESAKE(recent, worker, id)                                                                \
    for (struct recent_call * (recent) = recent_named((worker), (id)); (recent);                             \
         (recent) = LIST_NEXT((recent), namesakes))
