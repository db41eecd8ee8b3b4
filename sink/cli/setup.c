/* `sandwatch setup`: says what an engine needs, or gives it that. */
#include "cli/child.h"
#include "cli/engines.h"
#include "cli/table.h"

#define RELOAD_TIMEOUT (5 * MINUTE)

static int reload(const struct engine *engine, const struct plan *plan, struct buf *out)
{
    if (*plan->sysroot || access("/run/systemd/system", F_OK) < 0) {
        buf_printf(out, "Have %s take it up: systemctl %s %s\n", engine->name, plan->reload, engine->name);
        return 0;
    }
    int r = child_run((const char *[]){"systemctl", plan->reload, engine->name, NULL}, RELOAD_TIMEOUT, NULL,
                      plan->error);
    if (r < 0)
        error_prefix(plan->error, "the files are changed, but `systemctl %s %s` failed", plan->reload,
                     engine->name);
    else
        buf_printf(out, "Ran systemctl %s %s\n", plan->reload, engine->name);
    return r;
}

static int apply(const struct engine *engine, struct plan *plan, struct buf *out)
{
    int r = engine_make_plan(engine, plan);
    if (r < 0) {
        error_prefix(plan->error, "nothing was changed");
        return r;
    }
    TRY(r = plan_carry_out(plan, out));
    if (r == 0)
        buf_printf(out, "%s is set up already\n", engine->name);
    else if (plan->reload)
        TRY(reload(engine, plan, out));
    buf_printf(out, "%sProve it with `sandwatch doctor --live`.\n", buf_text(&plan->notes));
    return 0;
}

static void instruct(const struct engine *engine, const struct plan *plan, struct buf *out)
{
    engine->add_instructions(out, plan);
    buf_puts(out, "\nWith --apply, this command does that for you.\n"
                  "Start sandwatch first: it writes the trace configuration and keeps it up to date, so name "
                  "the file and not a copy.\n"
                  "Then check it all with `sandwatch doctor --live`.\n");
    if (plan->has_wrapper)
        buf_puts(out, WRAPPER_PROGRAM
                 " is runsc, but has each exec judged as a tool call; --no-wrapper leaves it out.\n");
}

int command_setup(struct invocation *invocation)
{
    CLEANUP(buf_done) struct buf out = {0};
    const struct config *config = invocation->config;
    const struct engine *engine = engine_find(invocation->operands.items[0], invocation->error);
    char runsc[PATH_MAX];
    if (!engine)
        return -EUSERS;
    if (config->sysroot && !config->apply)
        return usage_error(invocation, "--sysroot needs --apply");
    if (!config->sysroot && !find_program(config->runsc, runsc))
        log_warning("%s is not installed here; name it with `runsc` in sandwatch.yaml", config->runsc);
    CLEANUP(plan_done) struct plan plan;
    plan_init(&plan, config, invocation->error);
    if (config->apply)
        TRY(apply(engine, &plan, &out));
    else
        instruct(engine, &plan, &out);
    return print(&out, invocation->error);
}
