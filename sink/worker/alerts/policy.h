/* What a tenant's policy has to say about an action, before the supervisor is asked for it. */
#pragma once

#include "link/outcome.h"
#include "worker/context.h"

/* The outcome, if the action is not to be asked for; else one with no status, and the action is counted. */
struct outcome policy_objection(struct worker_sandbox *sandbox, enum action action);
/* For `status`: each policy, and the live sandboxes that it applies to. */
void policy_answer_question(struct worker *worker, int32_t client);
void policy_limits_done(struct worker *worker);
