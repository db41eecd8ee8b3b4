#include <stdio.h>

#include "base/io.h"
#include "cli/engines.h"
#include "runsc/command_line.h"

#define DOCKER_FILE "/etc/docker/daemon.json"
#define FLAG "--" SESSION_FLAG

static void instruct(struct buf *out, const struct plan *plan)
{
    buf_puts(out, "1. Add this to " DOCKER_FILE ", keeping any other runtimes and runtimeArgs:\n\n"
                  "    {\n"
                  "      \"runtimes\": {\n"
                  "        \"runsc\": {\n"
                  "          \"path\": ");
    add_quoted(out, "", plan->runsc.text);
    buf_puts(out, ",\n          \"runtimeArgs\": [");
    add_quoted(out, FLAG "=", plan->session.text);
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

/* Removes the flag, and returns its value. */
static json_t *take_flag(json_t *args, const char *flag)
{
    json_t *value = NULL;
    for (size_t i = 0; i < json_array_size(args);) {
        struct str rest = json_str(json_array_get(args, i)), name = STR_NONE;
        bool has_value = str_contains(rest, STR("="));
        if (!str_split(&rest, '=', &name) || !str_is(name, flag)) {
            i++;
            continue;
        }
        json_decref(value);
        value = json_text(has_value ? rest : json_str(json_array_get(args, i + 1)));
        json_array_remove(args, i);
        if (!has_value)
            json_array_remove(args, i);
    }
    return value;
}

static void edit_runtime(struct plan *plan, json_t *runtime)
{
    if (!json_is_array(json_at(runtime, "runtimeArgs")))
        json_put(runtime, "runtimeArgs", json_array());
    json_t *args = json_at(runtime, "runtimeArgs");
    JSON_AUTO json_t *session = take_flag(args, FLAG), *next = take_flag(args, "--" NEXT_FLAG);
    struct chain chain =
        plan_chain(plan, (struct chain){.program = json_str_at(runtime, "path"), .next = json_str(next)});
    plan_note_session(plan, json_str(session));
    if (chain.next.ptr)
        json_array_append_new(args, json_sprintf("--" NEXT_FLAG "=%.*s", STR_ARG(chain.next)));
    json_array_append_new(args, json_sprintf(FLAG "=%s", plan->session.text));
    json_put(runtime, "path", json_text(chain.program));
}

static int make_plan(struct plan *plan)
{
    struct error *error = plan->error;
    struct buf *text;
    TRY(plan_edit(plan, DOCKER_FILE, 0644, &text));
    json_error_t fault = {0};
    struct str old = str_skip_byte_order_mark(buf_str(text));
    JSON_AUTO json_t *config =
        str_trim(old).len ? json_loadb(old.ptr, old.len, JSON_REJECT_DUPLICATES, &fault) : json_object();
    if (!config)
        return error_set(error, "line %d: %s", fault.line, fault.text);
    JSON_AUTO json_t *before = json_deep_copy(config);

    if (json_at(config, "runtimes.runsc.runtimeType"))
        return error_set(error, "its runtime runsc is a containerd shim; name the wrapper in that shim's own "
                                "file, as `sandwatch setup containerd` shows");
    if (!json_at(config, "runtimes.runsc"))
        json_put(config, "runtimes.runsc", json_object());
    edit_runtime(plan, json_at(config, "runtimes.runsc"));
    plan->reload = "try-reload-or-restart";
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
    .make_plan = make_plan,
    .add_instructions = instruct,
    .start_trial = docker_start_trial,
    .end_trial = docker_end_trial,
};
