/* Asks for containers' facts. Nothing of a sandbox's is judged while it waits for them, since they choose its
 * policy. */
#pragma once

#include "worker/secrets/surveys.h"

/* Unless they are known, or have been asked for. */
void facts_need_root(struct worker_sandbox *sandbox);
void facts_need(struct worker_sandbox *sandbox, struct str container);
void facts_ask(struct worker_sandbox *sandbox, struct str container);
/* A full stop loses the secrets of containers whose facts are in the store. They are asked for once the
 * sandbox next does something, and not all at once. */
void facts_catch_up(struct worker_sandbox *sandbox);
/* Takes a TO_WORKER_CONTAINER. Returns false if some facts are missing, and that is news. */
bool facts_receive(struct worker_sandbox *sandbox, const struct message *message, const json_t *payload);
/* Asks again, less and less often, for what was missing. */
void facts_tick(struct worker_sandbox *sandbox);

/* How much longer the sandbox is to wait, or 0. */
static inline int64_t facts_wait(const struct worker_sandbox *sandbox)
{
    if (sandbox->facts.listing_due && sandbox->facts.listing_due > clock_steady())
        return MAX(sandbox->facts.listing_due - clock_steady(), 1);
    return sandbox->facts.awaited ? MAX(sandbox->facts.due - clock_steady(), 0) : surveys_wait(sandbox);
}
