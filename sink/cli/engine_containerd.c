#include <stdio.h>

#include "cli/engines.h"
#include "cli/toml.h"

#define MAIN_FILE "/etc/containerd/config.toml"
#define SHIM_FILE "/etc/containerd/runsc.toml"
#define SHIM "containerd-shim-runsc-v1"
#define SHIM_TYPE "io.containerd.runsc.v1"
#define OWN_SHIM_TYPE "io.containerd.runc.v2"
#define RUNTIME_IN(plugin) "plugins.\"" plugin "\".containerd.runtimes"
#define RUNTIMES_2 RUNTIME_IN("io.containerd.grpc.v1.cri")
#define RUNTIMES_3 RUNTIME_IN("io.containerd.cri.v1.runtime")

static void instruct(struct buf *out, const struct engine_setup *setup)
{
    buf_puts(out, "1. Put this in " SHIM_FILE ":\n\n    binary_name = ");
    add_quoted(out, "", setup->runsc);
    buf_puts(out, "\n    [runsc_config]\n      pod-init-config = ");
    add_quoted(out, "", setup->session);
    buf_puts(
        out,
        "\n\n"
        "2. Add this to " MAIN_FILE " (with version = 3, the plugin is \"io.containerd.cri.v1.runtime\"):\n\n"
        "    [" RUNTIMES_2 ".runsc]\n"
        "      runtime_type = \"" SHIM_TYPE "\"\n"
        "    [" RUNTIMES_2 ".runsc.options]\n"
        "      TypeUrl = \"" SHIM_TYPE ".options\"\n"
        "      ConfigPath = \"" SHIM_FILE "\"\n\n"
        "3. Apply it:\n\n"
        "    systemctl restart containerd\n\n"
        "4. Give pods a RuntimeClass whose handler is runsc.\n\n"
        "containerd keeps runsc's state in /run/containerd/runsc/NAMESPACE, one of the usual runsc roots.\n");
}

static bool has_shim(const char *sysroot)
{
    static const char *const folders[] = {"/usr/local/bin", "/usr/bin", "/usr/local/sbin", "/usr/sbin",
                                          "/opt/containerd/bin"};
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT(folders); i++) {
        snprintf(path, sizeof path, "%s%s/" SHIM, sysroot, folders[i]);
        if (access(path, F_OK) == 0)
            return true;
    }
    return !*sysroot && find_program(SHIM, path);
}

static int edit_shim_file(const struct engine_setup *setup, struct buf *text, struct error *error)
{
    toml_set(text, "", "binary_name", setup->runsc);
    toml_set(text, "runsc_config", "pod-init-config", setup->session);
    return 0;
}

static int edit_main_file(const struct engine_setup *setup, struct buf *text, struct error *error)
{
    char runc[128], table[128], options[128];
    if (!str_trim(buf_str(text)).len)
        buf_puts(text, "version = 2\n");
    struct str version = str_head(toml_get(buf_str(text), "", "version"), 1);
    if (!str_is(version, "2") && !str_is(version, "3"))
        return error_set(error,
                         "its version is not 2 or 3; `containerd config migrate` brings it up to date");
    const char *runtimes = str_is(version, "2") ? RUNTIMES_2 : RUNTIMES_3;
    snprintf(runc, sizeof runc, "%s.runc", runtimes);
    snprintf(table, sizeof table, "%s.runsc", runtimes);
    snprintf(options, sizeof options, "%s.runsc.options", runtimes);
    struct str shim_file = toml_get(buf_str(text), options, "ConfigPath");
    if (shim_file.ptr && !str_contains(shim_file, STR(SHIM_FILE)))
        return error_set(error,
                         "its runtime runsc has its settings in %.*s; make the first change of `sandwatch "
                         "setup containerd` there",
                         STR_ARG(shim_file));
    /* containerd 1 forgets its built-in runtime once the file names any. */
    if (!str_contains(buf_str(text), STR("containerd.runtimes")))
        toml_set(text, runc, "runtime_type", OWN_SHIM_TYPE);
    toml_set(text, table, "runtime_type", SHIM_TYPE);
    toml_set(text, options, "TypeUrl", SHIM_TYPE ".options");
    toml_set(text, options, "ConfigPath", SHIM_FILE);
    if (!has_shim(setup->sysroot))
        buf_printf(
            setup->notes,
            SHIM
            " was not found, and no pod can start without it: install it from gVisor's release. Until then, "
            "`ctr run --runc-binary=%s` works.\n",
            setup->runsc);
    return 0;
}

static int start_trial(const struct trial *trial)
{
    CLEANUP(buf_done) struct buf words = {0};
    if (has_shim(""))
        buf_puts(&words, "--runtime=" SHIM_TYPE "\n--runtime-config-path=" SHIM_FILE "\n");
    else
        buf_printf(&words, "--runc-binary=%s\n", beside_own_program(WRAPPER_PROGRAM).text);
    trial_add_mounts(&words, "--mount=type=bind,src=", ",dst=", ",options=rbind:ro");
    return trial_run(trial,
                     "ctr\nrun\n--detach\n--null-io\n--label=" TRIAL_LABEL
                     "=true\n%s--rootfs\n%s\n%s\n%s\n" TRIAL_SECONDS,
                     buf_text(&words), trial->folder, trial->name, trial->program);
}

static void end_trial(const struct trial *trial)
{
    (void)trial_run(trial, "ctr\ntasks\ndelete\n--force\n%s", trial->name);
    (void)trial_run(trial, "ctr\ncontainers\ndelete\n%s", trial->name);
}

const struct engine containerd_engine = {
    .name = "containerd",
    .files = {{.path = SHIM_FILE, .mode = 0644, .edit = edit_shim_file},
              {.path = MAIN_FILE, .mode = 0644, .edit = edit_main_file}},
    .reload = "try-restart",
    .add_instructions = instruct,
    .start_trial = start_trial,
    .end_trial = end_trial,
};
