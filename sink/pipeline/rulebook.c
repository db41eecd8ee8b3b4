#include "pipeline/rulebook.h"

int rulebook_new(const struct arguments *arguments, int exported, struct rulebook **ret, struct error *error)
{
    CLEANUP(rulebook_freep) struct rulebook *rulebook = calloc(1, sizeof *rulebook);
    int r = rulebook ? 0 : -ENOMEM;
    if (rulebook && exported >= 0)
        r = files_import(&rulebook->files, exported);
    if (r < 0)
        return error_errno(error, r, "cannot load the configuration");
    TRY(config_load(arguments, &rulebook->files, &rulebook->config, error));
    *ret = STEAL(rulebook);
    return 0;
}

int rulebook_compile(struct rulebook *rulebook, struct error *error)
{
    TRY(ruleset_load(&rulebook->config, &rulebook->files, &rulebook->rules, error));
    TRY(profiles_load(&rulebook->profiles, &rulebook->config.profiles, &rulebook->files, error));
    return privacy_init(&rulebook->privacy, &rulebook->config, error);
}

void rulebook_add_session(const struct rulebook *rulebook, struct buf *out)
{
    const struct config *config = &rulebook->config;
    JSON_AUTO json_t *session = session_config(&rulebook->rules->needs,
                                               &(struct trace_sink){.socket = config->socket,
                                                                    .retries = config->retries,
                                                                    .fail_open = config->fail_open},
                                               ARCH_HOST);
    CLEANUP(freep) char *text = json_dumps(session, JSON_INDENT(1));
    out->failed |= !text;
    buf_printf(out, "%s\n", text ? text : "");
}

void rulebook_free(struct rulebook *rulebook)
{
    if (!rulebook)
        return;
    privacy_done(&rulebook->privacy);
    profiles_done(&rulebook->profiles);
    ruleset_free(rulebook->rules);
    config_done(&rulebook->config);
    files_done(&rulebook->files);
    free(rulebook);
}
