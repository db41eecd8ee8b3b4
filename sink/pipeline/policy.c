#include "pipeline/policy.h"

int policy_new(const struct arguments *arguments, int exported, struct policy **ret, struct error *error)
{
    CLEANUP(policy_freep) struct policy *policy = calloc(1, sizeof *policy);
    int r = !policy ? -ENOMEM : exported >= 0 ? files_import(&policy->files, exported) : 0;
    if (r < 0)
        return error_errno(error, r, "cannot load the configuration");
    TRY(config_load(arguments, &policy->files, &policy->config, error));
    *ret = STEAL(policy);
    return 0;
}

int policy_compile(struct policy *policy, struct error *error)
{
    TRY(ruleset_load(&policy->config, &policy->files, &policy->rules, error));
    TRY(profiles_load(&policy->profiles, &policy->config.profiles, &policy->files, error));
    return privacy_init(&policy->privacy, &policy->config, error);
}

void policy_add_session(const struct policy *policy, struct buf *out)
{
    const struct config *config = &policy->config;
    JSON_AUTO json_t *session =
        session_config(&policy->rules->needs,
                       &(struct trace_sink){config->socket, config->retries, config->fail_open}, ARCH_HOST);
    CLEANUP(freep) char *text = json_dumps(session, JSON_INDENT(1));
    out->failed |= !text;
    buf_printf(out, "%s\n", text ? text : "");
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    privacy_done(&policy->privacy);
    profiles_done(&policy->profiles);
    ruleset_free(policy->rules);
    config_done(&policy->config);
    files_done(&policy->files);
    free(policy);
}
