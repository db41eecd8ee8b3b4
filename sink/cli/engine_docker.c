#include <stdio.h>

#include "base/io.h"
#include "cli/engines.h"

#define DOCKER_FILE "/etc/docker/daemon.json"
#define FLAG "--pod-init-config"

static void instruct(struct buf *out, const struct engine_setup *setup)
{
    buf_puts(out, "1. Add this to " DOCKER_FILE ", keeping any other runtimes and runtimeArgs:\n\n"
                  "    {\n"
                  "      \"runtimes\": {\n"
                  "        \"runsc\": {\n"
                  "          \"path\": ");
    add_quoted(out, "", setup->runsc);
    buf_puts(out, ",\n          \"runtimeArgs\": [");
    add_quoted(out, FLAG "=", setup->session);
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

static json_t *with_our_flag(const json_t *old, const char *session)
{
    json_t *args = json_array();
    for (size_t i = 0; i < json_array_size(old); i++) {
        struct str arg = json_str(json_array_get(old, i));
        if (str_is(arg, FLAG))
            i++; /* and its value */
        else if (!str_starts(arg, STR(FLAG "=")))
            json_array_append(args, json_array_get(old, i));
    }
    json_array_append_new(args, json_sprintf(FLAG "=%s", session));
    return args;
}

static int edit(const struct engine_setup *setup, struct buf *text, struct error *error)
{
    json_error_t fault = {0};
    struct str old = str_skip(buf_str(text), str_starts(buf_str(text), STR("\xef\xbb\xbf")) ? 3 : 0);
    JSON_AUTO json_t *config =
        str_trim(old).len ? json_loadb(old.ptr, old.len, JSON_REJECT_DUPLICATES, &fault) : json_object();
    if (!config)
        return error_set(error, "line %d: %s", fault.line, fault.text);
    JSON_AUTO json_t *before = json_deep_copy(config);
    const char *own_runsc = json_str_at(config, "runtimes.runsc.path").ptr;
    if (json_at(config, "runtimes.runsc.runtimeType"))
        return error_set(error, "its runtime runsc is a containerd shim; name the wrapper in that shim's own "
                                "file, as `sandwatch setup containerd` shows");
    if (own_runsc && !strstr(own_runsc, WRAPPER_PROGRAM) && strcmp(own_runsc, setup->runsc) != 0)
        buf_printf(
            setup->notes,
            "Docker ran %s. If that is not the runsc on PATH, name it with `runsc` in sandwatch.yaml.\n",
            own_runsc);
    json_put(config, "runtimes.runsc.path", json_string(setup->runsc));
    json_put(config, "runtimes.runsc.runtimeArgs",
             with_our_flag(json_at(config, "runtimes.runsc.runtimeArgs"), setup->session));
    if (!json_at(config, "runtimes.runsc.path"))
        return error_set(error, "it is not an object whose 'runtimes' is one too");
    CLEANUP(freep) char *dump = json_dumps(config, JSON_INDENT(2));
    if (!dump)
        return error_errno(error, ENOMEM, "JSON");
    if (!json_equal(before, config)) {
        buf_clear(text);
        buf_printf(text, "%s\n", dump);
    }
    return 0;
}

int docker_start_trial(const struct trial *trial)
{
    static const char empty_archive[1024];
    CLEANUP(buf_done) struct buf mounts = {0};
    const char *client = trial->engine->name;
    char archive[PATH_MAX];
    snprintf(archive, sizeof archive, "%s/empty.tar", trial->folder);
    int r = replace_file(archive, (struct str){empty_archive, sizeof empty_archive}, 0600);
    if (r < 0)
        return error_errno(trial->error, r, "%s", archive);
    TRY(trial_run(trial, "%s\nimport\n%s\nlocalhost/%s", client, archive, trial->name));
    trial_add_mounts(&mounts, "--volume=", ":", ":ro");
    return trial_run(trial,
                     "%s\nrun\n%s--detach\n--network=none\n--user=65534\n--name=%s\n--label=" TRIAL_LABEL
                     "=true\n%slocalhost/%s\n%s\n" TRIAL_SECONDS,
                     client, trial->engine == &docker_engine ? "--runtime=runsc\n" : "", trial->name,
                     buf_text(&mounts), trial->name, trial->program);
}

void docker_end_trial(const struct trial *trial)
{
    (void)trial_run(trial, "%s\nrm\n--force\n%s", trial->engine->name, trial->name);
    (void)trial_run(trial, "%s\nrmi\nlocalhost/%s", trial->engine->name, trial->name);
}

const struct engine docker_engine = {
    .name = "docker",
    .files = {{.path = DOCKER_FILE, .mode = 0644, .edit = edit}},
    .reload = "try-reload-or-restart",
    .add_instructions = instruct,
    .start_trial = docker_start_trial,
    .end_trial = docker_end_trial,
};
