#include "cli/engines.h"

#define SCRIPT_FILE "/usr/local/bin/runsc-sandwatch"
#define CONFIG_FILE "/etc/containers/containers.conf.d/sandwatch.conf"
#define CONFIG_LINES(indent)                                                                                 \
    indent "[engine]\n" indent "runtime = \"runsc-sandwatch\"\n" indent "[engine.runtimes]\n" indent         \
           "runsc-sandwatch = [\"" SCRIPT_FILE "\"]\n"

static void add_shell_word(struct buf *out, const char *prefix, const char *text)
{
    bool plain = !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-")];
    buf_printf(out, " %s%s", prefix, plain ? "" : "'");
    for (; *text; text++)
        buf_printf(out, *text == '\'' ? "'\\''" : "%c", *text);
    buf_puts(out, plain ? "" : "'");
}

static void add_script(struct buf *out, const struct plan *plan, const char *indent)
{
    buf_printf(out, "%s#!/bin/sh\n%sexec", indent, indent);
    add_shell_word(out, "", plan->runsc.text);
    add_shell_word(out, "--pod-init-config=", plan->session.text);
    add_shell_word(out, "--root=", plan->root);
    buf_puts(out, " \"$@\"\n");
}

static void instruct(struct buf *out, const struct plan *plan)
{
    buf_puts(out, "Start containers with these options before podman's command:\n\n    podman --runtime");
    add_shell_word(out, "", plan->runsc.text);
    buf_puts(out, " --runtime-flag");
    add_shell_word(out, "pod-init-config=", plan->session.text);
    buf_puts(out, " --runtime-flag");
    add_shell_word(out, "root=", plan->root);
    buf_puts(out, " run IMAGE\n\nTo make that the default, save this as " SCRIPT_FILE
                  ", and make it executable:\n\n");
    add_script(out, plan, "    ");
    buf_puts(out, "\nand this as " CONFIG_FILE ":\n\n" CONFIG_LINES("    "));
}

/* The operator may have added flags to a script that is there. */
static int make_plan(struct plan *plan)
{
    struct buf *text;
    TRY(plan_edit(plan, SCRIPT_FILE, 0755, &text));
    if (!str_contains(buf_str(text), str_of(plan->runsc.text)) ||
        !str_contains(buf_str(text), str_of(plan->session.text))) {
        buf_clear(text);
        add_script(text, plan, "");
    }
    TRY(plan_edit(plan, CONFIG_FILE, 0644, &text));
    if (str_contains(buf_str(text), STR(SCRIPT_FILE)))
        return 0;
    buf_clear(text);
    buf_puts(text, CONFIG_LINES(""));
    buf_puts(&plan->notes, "gVisor is now podman's default runtime. Rootless containers cannot be watched, "
                           "and need --runtime=crun.\n");
    return 0;
}

const struct engine podman_engine = {
    .name = "podman",
    .make_plan = make_plan,
    .add_instructions = instruct,
    .start_trial = docker_start_trial,
    .end_trial = docker_end_trial,
};
