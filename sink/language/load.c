#include <stdatomic.h>
#include <stdio.h>

#include "base/assets.h"
#include "language/compile.h"

/* Each file must stand on those before it alone. The last is judged by the compile of everything. */
static int load_file(void *context, const char *path, struct str source, struct error *error)
{
    struct ruleset *ruleset = context;
    TRY(ruleset_check_touched(ruleset, error));
    return definitions_read(ruleset->definitions, path, source, error);
}

static int load_path(struct ruleset *ruleset, struct files *files, const char *path, struct error *error)
{
    if (!str_starts(str_of(path), STR(BUILTIN)))
        return files_visit(files, path, load_file, ruleset, error);
    char name[64];
    snprintf(name, sizeof name, "rules/%s.yaml", path + strlen(BUILTIN));
    struct str source = asset_find(name);
    if (!source.ptr)
        return error_set(error, "%s: there is no such pack; try " BUILTIN "strict or " BUILTIN "tool-calls",
                         path);
    return load_file(ruleset, path, source, error);
}

static int compile_all(struct ruleset *ruleset, struct error *error)
{
    TRY(ruleset_compile(ruleset, error));
    TRY(marking_check(ruleset, error));
    TRY(ruleset_index(ruleset, error));
    return policies_compile(ruleset, error);
}

static int load(const struct config *config, struct files *files, bool wants_policies, struct ruleset **ret,
                struct error *error)
{
    CLEANUP(ruleset_freep) struct ruleset *ruleset = calloc(1, sizeof *ruleset);
    if (ruleset)
        ruleset->definitions = calloc(1, sizeof *ruleset->definitions);
    if (!ruleset || !ruleset->definitions)
        return error_errno(error, ENOMEM, "rules");
    static atomic_uint_fast64_t loads;
    ruleset->serial = ++loads;
    ruleset->language.resolves_names = config->resolve_names;
    TRY(load_path(ruleset, files, BUILTIN "reserved", error));
    reserving_begin(ruleset->definitions);
    if (!config->no_default_rules)
        TRY(load_path(ruleset, files, BUILTIN "default", error));
    for (size_t i = 0; i < config->rules.count; i++)
        TRY(load_path(ruleset, files, config->rules.items[i], error));
    TRY(definitions_finish(ruleset->definitions, error));
    if (!wants_policies)
        buf_clear(&ruleset->definitions->policies);
    int r = compile_all(ruleset, error);
    if (r < 0 && ruleset->language.arena.is_full)
        error_prefix(error, "the rules and policies, once compiled, pass the limit of %zu MiB",
                     ARENA_DEFAULT_LIMIT / MIB);
    TRY(r);
    ruleset->needs.environment |= config->keep_env.count > 0;
    *ret = STEAL(ruleset);
    return 0;
}

int ruleset_load(const struct config *config, struct files *files, struct ruleset **ret, struct error *error)
{
    return load(config, files, true, ret, error);
}

int ruleset_load_without_policies(const struct config *config, struct files *files, struct ruleset **ret,
                                  struct error *error)
{
    return load(config, files, false, ret, error);
}

void ruleset_free(struct ruleset *ruleset)
{
    if (!ruleset)
        return;
    buf_done(&ruleset->policies);
    ruleset_discard(ruleset);
    if (ruleset->definitions)
        definitions_done(ruleset->definitions);
    free(ruleset->definitions);
    free(ruleset);
}

int ruleset_find(const struct ruleset *ruleset, const char *name, const struct rule **ret,
                 struct error *error)
{
    struct suggestion suggestion = {.word = str_of(name)};
    FOR_EACH_RULE (rule, ruleset) {
        if (strcmp(rule->name, name) == 0) {
            *ret = rule;
            return 0;
        }
        suggestion_offer(&suggestion, rule->name);
    }
    return error_set(error, "there is no rule '%s'%s", name, suggestion_hint(&suggestion));
}
