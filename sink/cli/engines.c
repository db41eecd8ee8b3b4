#include "cli/engines.h"

#include <stdio.h>

#include "cli/table.h"

#define DOCKER_FILE "/etc/docker/daemon.json"
#define CONTAINERD_FILE "/etc/containerd/runsc.toml"
#define PODMAN_FILE "/usr/local/bin/runsc-sandwatch"

/* JSON's quoting serves for TOML too. */
static void add_quoted(struct buf *out, const char *prefix, const char *text)
{
    JSON_AUTO json_t *string = json_sprintf("%s%s", prefix, text);
    json_add(out, string);
}

static void add_shell_word(struct buf *out, const char *prefix, const char *text)
{
    bool plain = !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-")];
    buf_printf(out, " %s%s", prefix, plain ? "" : "'");
    for (; *text; text++)
        buf_printf(out, *text == '\'' ? "'\\''" : "%c", *text);
    buf_puts(out, plain ? "" : "'");
}

static void instruct_docker(struct buf *out, const char *runsc, const char *session, const char *root)
{
    buf_puts(out, "1. Add this to " DOCKER_FILE ", keeping any other runtimes and runtimeArgs:\n\n"
                  "    {\n"
                  "      \"runtimes\": {\n"
                  "        \"runsc\": {\n"
                  "          \"path\": ");
    add_quoted(out, "", runsc);
    buf_puts(out, ",\n          \"runtimeArgs\": [");
    add_quoted(out, "--pod-init-config=", session);
    buf_puts(
        out,
        "]\n"
        "        }\n"
        "      }\n"
        "    }\n\n"
        "2. Apply it:\n\n"
        "    systemctl reload docker\n\n"
        "3. Start containers under gVisor:\n\n"
        "    docker run --runtime=runsc IMAGE\n\n"
        "Docker keeps runsc's state in /var/run/docker/runtime-runc/moby, one of the usual runsc roots.\n");
}

static void instruct_containerd(struct buf *out, const char *runsc, const char *session, const char *root)
{
    buf_puts(out, "1. Put this in " CONTAINERD_FILE ":\n\n    binary_name = ");
    add_quoted(out, "", runsc);
    buf_puts(out, "\n    [runsc_config]\n      pod-init-config = ");
    add_quoted(out, "", session);
    buf_puts(
        out,
        "\n\n"
        "2. Add this to /etc/containerd/config.toml (with version = 3, the plugin is "
        "\"io.containerd.cri.v1.runtime\"):\n\n"
        "    [plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.runsc]\n"
        "      runtime_type = \"io.containerd.runsc.v1\"\n"
        "    [plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.runsc.options]\n"
        "      TypeUrl = \"io.containerd.runsc.v1.options\"\n"
        "      ConfigPath = \"" CONTAINERD_FILE "\"\n\n"
        "3. Apply it:\n\n"
        "    systemctl restart containerd\n\n"
        "4. Give pods a RuntimeClass whose handler is runsc.\n\n"
        "containerd keeps runsc's state in /run/containerd/runsc/NAMESPACE, one of the usual runsc roots.\n");
}

static void instruct_podman(struct buf *out, const char *runsc, const char *session, const char *root)
{
    buf_puts(out, "Start containers with these options before podman's command:\n\n    podman --runtime");
    add_shell_word(out, "", runsc);
    buf_puts(out, " --runtime-flag");
    add_shell_word(out, "pod-init-config=", session);
    buf_puts(out, " --runtime-flag");
    add_shell_word(out, "root=", root);
    buf_puts(out, " run IMAGE\n\nTo make that the default, save this as " PODMAN_FILE
                  ", and make it executable:\n\n    #!/bin/sh\n    exec");
    add_shell_word(out, "", runsc);
    add_shell_word(out, "--pod-init-config=", session);
    add_shell_word(out, "--root=", root);
    buf_puts(out, " \"$@\"\n\n"
                  "and add this to /etc/containers/containers.conf:\n\n"
                  "    [engine]\n"
                  "    runtime = \"runsc-sandwatch\"\n"
                  "    [engine.runtimes]\n"
                  "    runsc-sandwatch = [\"" PODMAN_FILE "\"]\n");
}

const struct engine engines[] = {
    {.name = "docker", .file = DOCKER_FILE, .add_instructions = instruct_docker},
    {.name = "containerd", .file = CONTAINERD_FILE, .add_instructions = instruct_containerd},
    {.name = "podman", .file = PODMAN_FILE, .add_instructions = instruct_podman},
};

int command_setup(struct invocation *invocation)
{
    CLEANUP(buf_done) struct buf out = {0};
    const struct config *config = invocation->config;
    const struct engine *engine = engines;
    char runsc[PATH_MAX];
    while (engine < engines + COUNT(engines) && strcmp(engine->name, invocation->operands.items[0]) != 0)
        engine++;
    if (engine == engines + COUNT(engines))
        return usage_error(invocation, "the engine must be docker, containerd or podman, not '%s'",
                           invocation->operands.items[0]);
    if (!find_program(config->runsc, runsc)) {
        log_warning("%s is not installed here; correct its path below", config->runsc);
        str_copy(runsc, sizeof runsc, STR("/usr/bin/runsc"));
    }
    if (!config->no_wrapper)
        str_copy(runsc, sizeof runsc, str_of(beside_own_program(WRAPPER_PROGRAM).text));
    const char *root = config->runsc_roots.items[0];
    for (size_t i = 0; i < config->runsc_roots.count; i++) /* runsc's own default, if that is among them */
        if (str_ends(str_of(config->runsc_roots.items[i]), STR("/runsc")) &&
            !str_is(str_of(root), "/var/run/runsc"))
            root = config->runsc_roots.items[i];
    engine->add_instructions(&out, runsc, beside_socket(config, SESSION_SUFFIX).text, root);
    buf_puts(&out, "\n"
                   "Start sandwatch first: it writes that file and keeps it up to date, so name the file and "
                   "not a copy.\n"
                   "Then check it all with `sandwatch doctor`.\n");
    if (!config->no_wrapper)
        buf_puts(&out, WRAPPER_PROGRAM
                 " is runsc, but has each exec judged as a tool call; --no-wrapper leaves it out.\n");
    return print(&out, invocation->error);
}
