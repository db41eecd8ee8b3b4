#include "worker/alerts/policy.h"

#include <stdio.h>

#include "base/rate_limit.h"
#include "worker/learning.h"

#define SANDBOXES_SHOWN 5
#define ID_SHOWN 64
#define MATCH_SHOWN 160

/* A sandbox counts once a minute, however often it offends. */
static bool is_within_limit(struct worker_sandbox *sandbox, const struct policy *policy, enum action action)
{
    struct map *limits = &sandbox->worker->policy_limits;
    uint64_t key = hash_join(hash_text(str_of(policy->name)), action);
    struct rate_limit *limit = map_get_or_add(limits, key, sizeof *limit, SIZE_MAX);
    int64_t now = clock_steady();
    if (now < sandbox->counted_until[action])
        return true;
    if (!limit || !rate_limit_admits(limit, policy->max_kills_per_minute, now))
        return false;
    sandbox->counted_until[action] = now + MINUTE;
    return true;
}

struct outcome policy_objection(struct worker_sandbox *sandbox, enum action action)
{
    const struct policy *policy = pipeline_sandbox_policy(&sandbox->piped);
    struct outcome outcome = {.status = STATUS_AUDIT};
    if (policy && policy->audit)
        snprintf(outcome.detail, sizeof outcome.detail, "policy %.64s has audit: %s", policy->name,
                 policy->audit == AUDIT_ALL ? "true" : "actions");
    else if (policy && policy->max_kills_per_minute && !pipeline_sandbox_audits(&sandbox->piped) &&
             !is_within_limit(sandbox, policy, action))
        snprintf(outcome.detail, sizeof outcome.detail, "policy %.64s has reached its limit on %ss a minute",
                 policy->name, action_names[action]);
    else
        outcome.status = STATUS_NONE;
    return outcome;
}

static json_t *describe(struct worker *worker, const struct policy *policy, size_t ids_shown)
{
    CLEANUP(buf_done) struct buf match = {0};
    struct worker_sandbox *sandbox;
    json_t *ids = json_array();
    json_int_t count = 0;
    MAP_FOREACH (sandbox, &worker->sandboxes)
        if (sandbox->piped.begun && pipeline_sandbox_policy(&sandbox->piped) == policy &&
            (size_t)count++ < ids_shown)
            json_array_append_new(ids, json_text(str_head(str_of(sandbox->piped.tracked.id), ID_SHOWN)));
    selector_describe(&policy->selector, &match);
    return json_pack("{so,so,sb,sI,so}", "name", json_text(str_head(str_of(policy->name), ID_SHOWN)), "match",
                     json_text(str_head(buf_str(&match), MATCH_SHOWN)), "audit", policy->audit, "sandboxes",
                     count, "ids", ids);
}

void policy_answer_question(struct worker *worker, int32_t client)
{
    const struct ruleset *host = worker->pipeline.rulebook->rules;
    json_t *policies = json_array();
    /* The answer must fit one packet. */
    for (size_t i = 0; policy_at(host, i); i++)
        json_array_append_new(
            policies, describe(worker, policy_at(host, i), i < POLICY_LIMIT / 4 ? SANDBOXES_SHOWN : 0));
    channel_send_json(worker->channel, MESSAGE(TO_SUPERVISOR_ANSWER, 0, client),
                      json_pack("{so,so}", "policies", policies, "judges", learning_describe(worker)));
}

void policy_limits_done(struct worker *worker)
{
    struct rate_limit *limit;
    MAP_FOREACH (limit, &worker->policy_limits)
        rate_limit_done(limit);
    map_free_values(&worker->policy_limits);
}
