#include "detect/alert.h"

#define ANCESTRY_SHOWN 16
#define ANCESTOR_CMDLINE_LIMIT 512
#define OUTPUT_LIMIT (32 * KIB)

/* Takes `fields`. */
static json_t *make_alert(const struct rule *rule, int64_t time, struct str message, json_t *fields,
                          const char *hostname, const char *uuid)
{
    CLEANUP(buf_done) struct buf output = {0};
    json_t *tags = json_array();
    for (size_t i = 0; i < rule->tags.count; i++)
        json_array_append_new(tags, json_text(str_of(rule->tags.items[i])));
    buf_printf(&output, "%s: %s ", time_local(time, "%T", 9).text, priority_names[rule->priority]);
    buf_add(&output, str_head(message, OUTPUT_LIMIT));
    json_object_set_new(fields, "evt.time", json_integer(time));
    json_object_set_new(fields, "sandwatch.uuid",
                        json_string(uuid)); /* falcosidekick replaces the other one */
    return json_pack("{ss,ss,so,ss,so,so,so,ss,so,si,s{ss,ss}}", "uuid", uuid, "time",
                     time_rfc3339(time).text, "rule", json_text(str_of(rule->name)), "priority",
                     priority_names[rule->priority], "output", json_text(buf_str(&output)), "output_fields",
                     fields, "tags", tags, "source", "syscall", "hostname", json_text(str_of(hostname)),
                     "count", 1, "action", "type", action_names[rule->action], "status",
                     status_names[STATUS_NONE]);
}

static void add_container_fields(const struct evaluation *evaluation, struct buf *message, json_t *fields)
{
    static const char *const names[][2] = {
        {"container.id", "container_id"},
        {"container.name", "container_name"},
        {"container.image.repository", "container_image_repository"},
        {"container.image.tag", "container_image_tag"},
        {"k8s.pod.name", "k8s_pod_name"},
        {"k8s.ns.name", "k8s_ns_name"},
    };
    for (size_t i = 0; i < COUNT(names); i++) {
        json_t *value = operand_json(&(struct operand){.field = field_find(str_of(names[i][0]))}, evaluation);
        if (json_string_length(value))
            buf_printf(message, " %s=%s", names[i][1], json_string_value(value));
        json_object_set_new(fields, names[i][0], value);
    }
}

static json_t *ancestry_of(const struct process *process, const struct privacy *privacy)
{
    CLEANUP(buf_done) struct buf cmdline = {0};
    json_t *ancestry = json_array();
    for (size_t shown = 0; process && shown < ANCESTRY_SHOWN; process = process->parent, shown++) {
        const struct program *program = process->program;
        buf_clear(&cmdline);
        privacy_mask_part(privacy, program, program->cmdline, &cmdline);
        if (!shown && program->args.len == ARGS_LIMIT) {
            buf_truncate(&cmdline, MIN(cmdline.len, ARGS_LIMIT - strlen(CUT_MARK)));
            buf_puts(&cmdline, CUT_MARK);
        }
        json_array_append_new(
            ancestry,
            json_pack("{si,so,so,so}", "pid", process->pid, "name", json_text(program->name), "exe",
                      json_text(program->path), "cmdline",
                      json_text(program->cmdline.ptr
                                    ? str_head(buf_str(&cmdline), shown ? ANCESTOR_CMDLINE_LIMIT : ARGS_LIMIT)
                                    : STR_NONE)));
    }
    return ancestry;
}

void alert_set_sandbox(json_t *alert, const struct sandbox *sandbox, const struct container *container)
{

    json_t *about = json_pack("{so,sb}", "id", json_text(str_of(sandbox->id)), "verified", sandbox->verified);
    container = container ? container : sandbox->last_container;
    const struct workload *workload = sandbox_workload(sandbox, container);
    json_put(about, "pod", json_text(SANDBOX_FACT(sandbox, container, pod)));
    json_put(about, "namespace", json_text(SANDBOX_FACT(sandbox, container, namespace)));
    json_put(about, "image", json_text(SANDBOX_FACT(sandbox, container, image)));
    json_put(about, "container", json_text(workload->name));
    json_put(about, "pod_uid", json_text(SANDBOX_FACT(sandbox, container, pod_uid)));
    json_put(about, "owner", json_text(SANDBOX_FACT(sandbox, container, owner)));
    json_put(about, "digest", json_text(workload->digest));
    json_put(about, "policy", json_copy(json_at(sandbox->policy, "name")));
    json_put(
        about, "labels",
        json_deep_copy(json_at(
            workload->labels.count ? workload->facts : sandbox_root_workload(sandbox)->facts, "labels")));
    json_object_set_new(alert, "sandbox", about);
    json_object_set_new(alert, "container_id", json_text(container_true_id(sandbox, container)));
}

void alert_set_call(json_t *alert, const struct call *call)
{
    if (!call)
        return;
    json_put(alert, "call", json_text(str_of(call->id)));
    json_put(alert, "call_labels", json_object_size(call->labels) ? json_deep_copy(call->labels) : NULL);
    json_object_set_new(json_at(alert, "output_fields"), "call.id", json_copy(json_at(alert, "call")));
}

json_t *alert_new(const struct rule *rule, const struct evaluation *evaluation, const struct privacy *privacy,
                  const char *hostname, const char *uuid)
{
    CLEANUP(buf_done) struct buf message = {.limit = MIB};
    const struct event *event = evaluation->event;
    struct evaluation shown = *evaluation;
    json_t *fields = json_object();
    shown.privacy = privacy;
    template_render(&rule->output, &shown, &message, fields);
    add_container_fields(&shown, &message, fields);
    if (event_peer_names(event).ptr)
        json_object_set_new(fields, "fd.sip.name", json_text(event_host(event)));
    json_t *alert = make_alert(rule, event->time, buf_str(&message), fields, hostname, uuid);
    alert_set_sandbox(alert, event->sandbox, event->process ? event->process->container : NULL);
    json_object_set_new(alert, "ancestry", ancestry_of(event->process, privacy));
    json_put(alert, "baseline", json_incref(event->behaviour));
    alert_set_call(alert, event_call(event));
    return alert;
}

json_t *alert_of_our_own(const char *name, enum priority priority, enum action action, const char *message,
                         const char *hostname)
{
    char uuid[UUID_SIZE];
    struct rule rule = {
        .name = name, .tags = {(const char *[]){"sandwatch"}, 1}, .priority = priority, .action = action};
    uuid_generate(uuid);
    json_t *alert = make_alert(&rule, clock_wall(), str_of(message), json_object(), hostname, uuid);
    json_object_set_new(alert, "source", json_string("sandwatch"));
    json_object_set_new(alert, "ancestry", json_array());
    return alert;
}

static json_t *milliseconds(int64_t duration)
{
    int64_t microseconds = MAX(duration, 0) / MICROSECOND;
    return json_real((double)microseconds / 1000);
}

void alert_set_outcome(json_t *alert, const struct outcome *outcome, int64_t seen)
{
    json_put(alert, "action.status", json_string(status_names[outcome->status]));
    if (outcome->started) {
        json_put(alert, "action.start_delay_ms", milliseconds(outcome->started - seen));
        json_put(alert, "action.delay_ms", milliseconds(outcome->finished - seen));
    }
    if (outcome->method[0])
        json_put(alert, "action.method", json_text(str_of(outcome->method)));
    if (outcome->detail[0])
        json_put(alert, "action.detail", json_text(str_of(outcome->detail)));
}

int64_t alert_time(const json_t *alert)
{
    return json_integer_value(json_object_get(json_at(alert, "output_fields"), "evt.time"));
}

enum priority alert_priority(const json_t *alert)
{
    int priority = str_index(json_str_at(alert, "priority"), priority_names, PRIORITY_COUNT);
    return priority < 0 ? PRIORITY_DEBUG : (enum priority)priority;
}
