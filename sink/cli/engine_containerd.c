#include <stdio.h>

#include "base/io.h"
#include "base/path.h"
#include "cli/containerd_node.h"
#include "cli/engines.h"
#include "runsc/command_line.h"

#define MAIN_FILE "/etc/containerd/config.toml"
#define SHIM_FILE "/etc/containerd/runsc.toml"
#define SHIM "containerd-shim-runsc-v1"
#define OWN_SHIM_TYPE "io.containerd.runc.v2"
#define RUNTIMES_2 "plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes"
#define FLAGS_TABLE "runsc_config"
#define APPLY "run `sandwatch setup containerd --apply`"

static void instruct(struct buf *out, const struct plan *plan)
{
    buf_puts(out, "1. Put this in " SHIM_FILE
                  ", or in the file that your gVisor runtime's ConfigPath names. If that has a\n"
                  "   binary_name already, keep it, as " NEXT_FLAG " under [" FLAGS_TABLE
                  "].\n\n    binary_name = ");
    add_quoted(out, "", plan->runsc.text);
    buf_puts(out, "\n    [runsc_config]\n      pod-init-config = ");
    add_quoted(out, "", plan->session.text);
    buf_puts(
        out,
        "\n\n"
        "2. Add this to " MAIN_FILE
        " (from version = 3 on, the plugin is \"io.containerd.cri.v1.runtime\"):\n\n"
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
    static const char *const folders[] = {"/usr/local/bin",
                                          "/usr/bin",
                                          "/usr/local/sbin",
                                          "/usr/sbin",
                                          "/opt/containerd/bin",
                                          "/home/containerd/usr/local/bin",
                                          "/home/containerd/usr/local/sbin"};
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT(folders); i++) {
        snprintf(path, sizeof path, "%s%s/" SHIM, sysroot, folders[i]);
        if (access(path, F_OK) == 0)
            return true;
    }
    return !*sysroot && find_program(SHIM, path);
}

static int set(struct plan *plan, struct buf *text, const char *table, const char *key, const char *value)
{
    return toml_set(text, table, key, value) < 0
               ? error_set(plan->error, "%s has no header of its own; give it one, or set its %s by hand",
                           table, key)
               : 0;
}

/* Whether a backup shows that the wrapper took the place of another runtime, which nothing runs now. */
static void look_for_lost_runtime(struct plan *plan, struct chain now)
{
    CLEANUP(buf_done) struct buf backup = {0};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" BACKUP_SUFFIX, plan->at_hand);
    (void)read_file(path, &backup);
    struct str earlier = toml_get_string(buf_str(&backup), "", "binary_name"), name = path_basename(earlier);
    if (name.len && !str_ends(name, STR("runsc")) && !str_equal(earlier, now.program) && !now.next.len)
        plan_add_fault(plan, false,
                       "if it is still needed, as on a GPU node, name it as " NEXT_FLAG " under [" FLAGS_TABLE
                       "]",
                       "%s no longer runs %.*s", plan->at_hand, STR_ARG(earlier));
}

static int plan_settings(struct plan *plan, const char *handler, const char *path)
{
    struct path program, next;
    struct buf *text;
    TRY(plan_edit(plan, path, 0644, &text));
    struct str session = toml_get_string(buf_str(text), FLAGS_TABLE, SESSION_FLAG);
    struct chain now = {.program = toml_get_string(buf_str(text), "", "binary_name"),
                        .next = toml_get_string(buf_str(text), FLAGS_TABLE, NEXT_FLAG)};
    struct chain chain = plan_chain(plan, now);
    if (handler && !session.len && !str_contains(now.program, STR(WRAPPER_PROGRAM)))
        plan_add_fault(plan, true, APPLY,
                       "the runtime %s takes its settings from %s, which does not name sandwatch", handler,
                       path);
    else if (!handler && session.len)
        plan_add_fault(plan, true, APPLY,
                       "%s names sandwatch, but this node's containerd has no runtime that reads it", path);
    if (str_starts(str_of(path), STR("/run/"))) {
        plan_add_fault(plan, false, APPLY " at each boot, as the chart's node.setUpContainerd does",
                       "%s is made anew at each boot", path);
        buf_printf(&plan->notes,
                   "%s is made anew at each boot, so this must be run after each. The chart does that.\n",
                   path);
    }
    look_for_lost_runtime(plan, now);
    plan_note_session(plan, session);
    str_copy(program.text, PATH_MAX, chain.program);
    str_copy(next.text, PATH_MAX, chain.next);
    TRY(set(plan, text, "", "binary_name", program.text));
    TRY(set(plan, text, FLAGS_TABLE, NEXT_FLAG, chain.next.ptr ? next.text : NULL));
    return set(plan, text, FLAGS_TABLE, SESSION_FLAG, plan->session.text);
}

/* Makes the runtime, if there is none, and has it read SHIM_FILE. */
static int plan_runtime(struct plan *plan, const struct containerd_node *node, const struct handler *handler)
{
    char table[2 * TOML_NAME_LIMIT], options[3 * TOML_NAME_LIMIT];
    struct buf *text;
    plan->at_hand = NULL;
    if (!handler->defined_in.text[0])
        return error_set(plan->error,
                         "containerd runs with %s, which another program makes; give that the runtime that "
                         "`sandwatch setup containerd` shows, and run this again",
                         node->config.text);
    TRY(plan_edit(plan, handler->defined_in.text, 0644, &text));
    bool is_template = str_ends(str_of(handler->defined_in.text), STR(".tmpl"));
    if (is_template && !text->len)
        buf_puts(text, "{{ template \"base\" . }}\n");
    else if (node->is_empty)
        buf_printf(text, "%sversion = 2\n", text->len ? "\n" : "");
    snprintf(table, sizeof table, "%s.runc", node->runtimes);
    if (!node->names_runtimes &&
        !is_template) /* containerd 1 forgets its built-in runtime once the file names any */
        TRY(set(plan, text, table, "runtime_type", OWN_SHIM_TYPE));
    snprintf(table, sizeof table, "%s.%s", node->runtimes, handler->name);
    snprintf(options, sizeof options, "%s.options", table);
    if (!node->handler_count)
        TRY(set(plan, text, table, "runtime_type", SHIM_TYPE));
    if (node->distribution)
        buf_printf(&plan->notes, "Restart %s, or %s-agent, to have it take that up.\n", node->distribution,
                   node->distribution);
    else
        plan->reload = "try-restart";
    TRY(set(plan, text, options, "TypeUrl", SHIM_TYPE ".options"));
    return set(plan, text, options, "ConfigPath", SHIM_FILE);
}

static int make_plan(struct plan *plan)
{
    struct containerd_node node;
    TRY(containerd_node_read(plan->sysroot, &node, plan->error));
    for (const struct handler *handler = node.handlers; handler < node.handlers + node.handler_count;
         handler++) {
        if (!handler->settings.text[0])
            plan_add_fault(plan, true, APPLY,
                           "the runtime %s has no ConfigPath, so its sandboxes are not watched",
                           handler->name);
        TRY(handler->settings.text[0] ? plan_settings(plan, handler->name, handler->settings.text)
                                      : plan_settings(plan, NULL, SHIM_FILE));
        if (!handler->settings.text[0])
            TRY(plan_runtime(plan, &node, handler));
    }
    if (!node.handler_count) {
        TRY(plan_settings(plan, NULL, SHIM_FILE));
        TRY(plan_runtime(plan, &node, &(struct handler){.name = "runsc", .defined_in = node.editable}));
    }
    if (!has_shim(plan->sysroot))
        buf_printf(&plan->notes,
                   SHIM " was not found, and no pod can start without it: install it from gVisor's release. "
                        "Until then, `ctr run --runc-binary=%s` works.\n",
                   plan->runsc.text);
    return 0;
}

/* Without a terminal, gVisor's shim hangs on any container that is not a pod's first. */
static int start_trial(const struct trial *trial)
{
    CLEANUP(buf_done) struct buf words = {0};
    struct containerd_node node;
    TRY(containerd_node_read("", &node, trial->error));
    if (has_shim("") && node.handler_count)
        buf_printf(&words,
                   "--runtime=" SHIM_TYPE
                   "\n--runtime-config-path=%s\n--annotation=io.kubernetes.cri.container-type=sandbox\n",
                   node.handlers[0].settings.text);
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
    .make_plan = make_plan,
    .add_instructions = instruct,
    .start_trial = start_trial,
    .end_trial = end_trial,
};
