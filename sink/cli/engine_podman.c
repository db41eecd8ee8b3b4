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

static void add_script(struct buf *out, const struct engine_setup *setup, const char *indent)
{
    buf_printf(out, "%s#!/bin/sh\n%sexec", indent, indent);
    add_shell_word(out, "", setup->runsc);
    add_shell_word(out, "--pod-init-config=", setup->session);
    add_shell_word(out, "--root=", setup->root);
    buf_puts(out, " \"$@\"\n");
}

static void instruct(struct buf *out, const struct engine_setup *setup)
{
    buf_puts(out, "Start containers with these options before podman's command:\n\n    podman --runtime");
    add_shell_word(out, "", setup->runsc);
    buf_puts(out, " --runtime-flag");
    add_shell_word(out, "pod-init-config=", setup->session);
    buf_puts(out, " --runtime-flag");
    add_shell_word(out, "root=", setup->root);
    buf_puts(out, " run IMAGE\n\nTo make that the default, save this as " SCRIPT_FILE
                  ", and make it executable:\n\n");
    add_script(out, setup, "    ");
    buf_puts(out, "\nand this as " CONFIG_FILE ":\n\n" CONFIG_LINES("    "));
}

/* The operator may have added flags to one that is there. */
static int edit_script(const struct engine_setup *setup, struct buf *text, struct error *error)
{
    if (str_contains(buf_str(text), str_of(setup->runsc)) &&
        str_contains(buf_str(text), str_of(setup->session)))
        return 0;
    buf_clear(text);
    add_script(text, setup, "");
    return 0;
}

static int edit_config(const struct engine_setup *setup, struct buf *text, struct error *error)
{
    if (str_contains(buf_str(text), STR(SCRIPT_FILE)))
        return 0;
    buf_clear(text);
    buf_puts(text, CONFIG_LINES(""));
    buf_puts(setup->notes, "gVisor is now podman's default runtime. Rootless containers cannot be watched, "
                           "and need --runtime=crun.\n");
    return 0;
}

const struct engine podman_engine = {
    .name = "podman",
    .files = {{.path = SCRIPT_FILE, .mode = 0755, .edit = edit_script},
              {.path = CONFIG_FILE, .mode = 0644, .edit = edit_config}},
    .add_instructions = instruct,
    .start_trial = docker_start_trial,
    .end_trial = docker_end_trial,
};
