#include "cli/engines.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/io.h"
#include "cli/child.h"

#define TRIAL_TIMEOUT (3 * MINUTE)

const struct engine *const engines[ENGINE_COUNT] = {&docker_engine, &containerd_engine, &podman_engine};

const struct engine *engine_find(const char *name, struct error *error)
{
    for (size_t i = 0; i < ENGINE_COUNT; i++)
        if (strcmp(engines[i]->name, name) == 0)
            return engines[i];
    error_format(error, "the engine must be docker, containerd or podman, not '%s'", name);
    return NULL;
}

int engine_make_plan(const struct engine *engine, struct plan *plan)
{
    int r = engine->make_plan(plan);
    if (r < 0 && plan->at_hand)
        error_prefix(plan->error, "%s", plan->at_hand);
    return r;
}

void add_quoted(struct buf *out, const char *prefix, const char *text)
{
    JSON_AUTO json_t *string = json_sprintf("%s%s", prefix, text);
    json_add(out, string);
}

int trial_run(const struct trial *trial, const char *format, ...)
{
    CLEANUP(buf_done) struct buf argv = {0};
    char line[4 * PATH_MAX], *rest = line;
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    while (rest)
        BUF_PUSH(&argv, (char *){strsep(&rest, "\n")});
    BUF_PUSH(&argv, rest);
    if (argv.failed)
        return error_errno(trial->error, ENOMEM, "arguments");
    return child_run(BUF_ITEMS(&argv, const char *), TRIAL_TIMEOUT, NULL, trial->error);
}

void trial_add_mounts(struct buf *words, const char *before, const char *between, const char *after)
{
    static const char *const folders[] = {"/usr", "/bin", "/lib", "/lib64"};
    for (size_t i = 0; i < COUNT(folders); i++)
        if (access(folders[i], F_OK) == 0)
            buf_printf(words, "%s%s%s%s%s\n", before, folders[i], between, folders[i], after);
}
