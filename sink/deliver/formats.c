#include "deliver/formats.h"

#define ECS_VERSION "8.11.0"
#define OCSF_VERSION "1.8.0"

enum { OCSF_FINDINGS = 2, OCSF_DETECTION_FINDING = 2004, OCSF_CREATE = 1, OCSF_NEW = 1, OCSF_RULE = 1 };

/* Each pair is where a member goes, and where it comes from. */
static void copy_members(json_t *to, const json_t *from, const char *const (*pairs)[2], size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_put(to, pairs[i][0], json_incref(json_at(from, pairs[i][1])));
}

static json_t *ocsf_process(const json_t *ancestry, size_t generation)
{
    static const char *const members[][2] = {
        {"pid", "pid"}, {"name", "name"}, {"cmd_line", "cmdline"}, {"path", "exe"}};
    if (generation >= json_array_size(ancestry))
        return NULL;
    json_t *process = json_object();
    copy_members(process, json_array_get(ancestry, generation), members, COUNT(members));
    json_put(process, "parent_process", ocsf_process(ancestry, generation + 1));
    return process;
}

/* The field's name has dots in it, so it is no path. */
static json_t *output_field(const json_t *alert, const char *name)
{
    return json_incref(json_object_get(json_at(alert, "output_fields"), name));
}

static json_t *as_ocsf(const json_t *alert)
{
    static const int severities[PRIORITY_COUNT] = {5, 5, 5, 4, 3, 2, 1, 1};
    static const char *const members[][2] = {
        {"message", "output"},
        {"metadata.uid", "uuid"},
        {"metadata.labels", "tags"},
        {"count", "count"},
        {"finding_info.uid", "uuid"},
        {"finding_info.title", "rule"},
        {"finding_info.analytic.name", "rule"},
        {"unmapped.hostname", "hostname"},
        {"unmapped.sandbox", "sandbox"},
        {"unmapped.container_id", "container_id"},
        {"unmapped.action", "action"},
        {"unmapped.output_fields", "output_fields"},
        {"unmapped.priority", "priority"},
        {"metadata.correlation_uid", "call"},
        {"unmapped.call", "call"},
        {"unmapped.call_labels", "call_labels"},
    };
    json_t *finding = json_pack(
        "{si,si,si,si,si,si,sI,sb,s{ss,s{ss,ss,ss}},s{s{si}}}", "category_uid", OCSF_FINDINGS, "class_uid",
        OCSF_DETECTION_FINDING, "activity_id", OCSF_CREATE, "type_uid",
        OCSF_DETECTION_FINDING * 100 + OCSF_CREATE, "status_id", OCSF_NEW, "severity_id",
        severities[alert_priority(alert)], "time", (json_int_t)(alert_time(alert) / MILLISECOND), "is_alert",
        true, "metadata", "version", OCSF_VERSION, "product", "name", "sandwatch", "vendor_name", "sandwatch",
        "version", SANDWATCH_VERSION, "finding_info", "analytic", "type_id", OCSF_RULE);
    copy_members(finding, alert, members, COUNT(members));
    json_t *evidence = json_object();
    json_put(evidence, "process", ocsf_process(json_at(alert, "ancestry"), 0));
    json_put(evidence, "dst_endpoint.hostname", output_field(alert, "fd.sip.name"));
    json_put(evidence, "query.hostname", output_field(alert, "dns.name"));
    if (json_object_size(evidence))
        json_put(finding, "evidences", json_pack("[O]", evidence));
    json_decref(evidence);
    json_put(finding, "resources",
             json_pack("[{ss,sO}]", "type", "gVisor sandbox", "uid", json_at(alert, "sandbox.id")));
    return finding;
}

static json_t *ecs_document(int64_t time, const char *kind, const char *dataset)
{
    return json_pack("{ss,s{ss},s{ss,ss},s{ss,ss,so}}", "@timestamp", time_rfc3339(time).text, "ecs",
                     "version", ECS_VERSION, "agent", "type", "sandwatch", "version", SANDWATCH_VERSION,
                     "event", "kind", kind, "module", "sandwatch", "dataset",
                     json_sprintf("sandwatch.%s", dataset));
}

static json_t *as_ecs(const json_t *alert)
{
    static const char *const members[][2] = {
        {"message", "output"},
        {"tags", "tags"},
        {"event.id", "uuid"},
        {"rule.name", "rule"},
        {"log.level", "priority"},
        {"host.name", "hostname"},
        {"container.id", "container_id"},
        {"container.name", "sandbox.container"},
        {"container.image.name", "sandbox.image"},
        {"orchestrator.namespace", "sandbox.namespace"},
        {"orchestrator.resource.name", "sandbox.pod"},
        {"sandwatch.sandbox.id", "sandbox.id"},
        {"sandwatch.sandbox.verified", "sandbox.verified"},
        {"sandwatch.action", "action"},
        {"sandwatch.count", "count"},
        {"sandwatch.call.id", "call"},
        {"sandwatch.call.labels", "call_labels"},
        {"sandwatch.ancestry", "ancestry"},
        {"sandwatch.output_fields", "output_fields"},
    };
    static const char *const process_members[][2] = {
        {"pid", "pid"}, {"name", "name"}, {"executable", "exe"}, {"command_line", "cmdline"}};
    json_t *document = ecs_document(alert_time(alert), "alert", "alerts");
    copy_members(document, alert, members, COUNT(members));
    json_put(document, "destination.domain", output_field(alert, "fd.sip.name"));
    json_put(document, "dns.question.name", output_field(alert, "dns.name"));
    json_put(document, "event.severity", json_integer(PRIORITY_COUNT - alert_priority(alert)));
    json_put(document, "event.category", json_pack("[s]", "intrusion_detection"));
    for (size_t generation = 0; generation < MIN(json_array_size(json_at(alert, "ancestry")), 2);
         generation++) {
        json_t *process = json_object();
        copy_members(process, json_array_get(json_at(alert, "ancestry"), generation), process_members,
                     COUNT(process_members));
        json_put(document, generation ? "process.parent" : "process", process);
    }
    return document;
}

json_t *format_alert(json_t *alert, enum alert_format format)
{
    if (format == FORMAT_OCSF)
        return as_ocsf(alert);
    return format == FORMAT_ECS ? as_ecs(alert) : json_incref(alert);
}

static json_t *ecs_process(const struct process *process, const char *sandbox_uid)
{
    if (!process)
        return NULL;
    json_t *object = json_pack("{si,so,ss}", "pid", process->pid, "entity_id",
                               json_sprintf("%s-%d-%" PRId64, sandbox_uid, process->pid, process->started),
                               "start", time_rfc3339(process->started).text);
    json_put(object, "name", json_text(process->program->name));
    json_put(object, "executable", json_text(process->program->path));
    json_put(object, "command_line", json_text(process->program->cmdline));
    json_put(object, "working_directory", json_text(process->cwd));
    return object;
}

static void classify(json_t *document, const struct event *event)
{
    const char *category = "process", *type = "info";
    if (event_is_on_network(event)) {
        category = "network";
        type = "connection";
    } else if (event->file) {
        category = "file";
        type = event_opens_for_writing(event) || event_type_is_write(event->type) ? "change" : "access";
    } else if (event_type_is_exec(event->type) || event->type == EVT_CLONE ||
               event->type == EVT_SANDBOX_START) {
        type = "start";
    } else if (event->type == EVT_PROCEXIT || event->type == EVT_SANDBOX_END) {
        type = "end";
    }
    json_put(document, "event.category",
             json_pack("[s]", event_type_is_ours(event->type) && !event->file ? "host" : category));
    json_put(document, "event.type", json_pack("[s]", type));
    json_put(document, "event.action", json_string(event_type_name(event->type)));
    const char *outcome = event->result < 0 ? "failure" : "success";
    json_put(document, "event.outcome", json_string(event->traits & EVENT_NO_RESULT ? "unknown" : outcome));
    json_put(document, "error.code", event->result < 0 ? json_string(result_name(event->result)) : NULL);
}

static void add_subject(json_t *document, const struct event *event)
{
    const struct endpoint *end = file_is_ip(event->file) ? file_main_end(event->file) : NULL;
    if (end && end->ip.version) {
        const char *side = event->file->server && event->file->connected ? "source" : "destination";
        json_put(document, side, json_pack("{ss,si}", "ip", ip_format(&end->ip).text, "port", end->port));
        json_put(document, event->type == EVT_DNS ? "dns.question.name" : "destination.domain",
                 json_text(event_host(event)));
        json_put(document, "network.transport",
                 event->file->transport ? json_string(transport_names[event->file->transport]) : NULL);
    } else if (event->file) {
        json_put(document, "file.path", json_text(event_path(event)));
        json_put(document, "sandwatch.is_read", json_boolean(event->traits & EVENT_READS_FILE));
    } else if (event->type == EVT_PROCEXIT) {
        json_put(document, "process.exit_code", json_integer(exit_status_of(event->args[0])));
    } else if (event->type == EVT_GAP && event->args[0] >= 0 && event->args[0] < GAP_CAUSE_COUNT) {
        json_put(document, "sandwatch.gap",
                 json_pack("{ss,sI}", "cause", gap_cause_names[event->args[0]], "lost",
                           (json_int_t)event->args[1]));
    }
}

json_t *format_event_ecs(const struct event *event, const char *dataset, const char *hostname, const char *id,
                         const char *sandbox_uid)
{

    const struct sandbox *sandbox = event->sandbox;
    const struct process *process = event->process;
    json_t *document = ecs_document(event->time, "event", dataset);
    json_put(document, "event.id", json_string(id));
    json_put(document, "event.sequence", json_integer((json_int_t)event->number));
    json_put(document, "host.name", json_text(str_of(hostname)));
    json_put(document, "sandwatch.sandbox",
             json_pack("{so,ss,sb}", "id", json_text(str_of(sandbox->id)), "uid", sandbox_uid, "verified",
                       sandbox->verified));
    json_put(document, "container.id", json_text(process ? process->container->id : str_of(sandbox->id)));
    const struct container *container = process ? process->container : NULL;
    json_put(document, "container.name", json_text(SANDBOX_FACT(sandbox, container, name)));
    json_put(document, "container.image.name", json_text(SANDBOX_FACT(sandbox, container, image)));
    json_put(document, "orchestrator.namespace", json_text(SANDBOX_FACT(sandbox, container, namespace)));
    json_put(document, "orchestrator.resource.name", json_text(SANDBOX_FACT(sandbox, container, pod)));
    if (process) {
        json_put(document, "process", ecs_process(process, sandbox_uid));
        json_put(document, "process.parent", ecs_process(process->parent, sandbox_uid));
        json_put(document, "user.id", json_sprintf("%u", process->uid));
    }
    if (event_call(event))
        json_put(document, "sandwatch.call.id", json_text(str_of(event_call(event)->id)));
    classify(document, event);
    add_subject(document, event);
    return document;
}

static json_t *with_texts_cut(json_t *value, size_t longest)
{
    CLEANUP(buf_done) struct buf text = {0};
    const char *name;
    json_t *member;
    size_t i;
    if (json_string_length(value) > longest) {
        buf_printf(&text, "%.*s" CUT_MARK, STR_ARG(str_head(json_str(value), longest)));
        return json_text(buf_str(&text));
    }
    json_t *copy = json_copy(value);
    json_object_foreach (value, name, member)
        json_object_set_new(copy, name, with_texts_cut(member, longest));
    json_array_foreach (value, i, member)
        json_array_set_new(copy, i, with_texts_cut(member, longest));
    return copy;
}

void format_add_within(struct buf *out, const json_t *body, size_t limit)
{
    const size_t shortest = 64, start = out->len; /* ids and times stay whole */
    json_add(out, body);
    for (size_t longest = limit / 2; out->len - start > limit && longest >= shortest; longest /= 2) {
        JSON_AUTO json_t *shorter = with_texts_cut((json_t *)body, longest);
        json_put(shorter, json_at(body, "class_uid") ? "metadata.is_truncated" : "truncated", json_true());
        buf_truncate(out, start);
        json_add(out, shorter);
    }
}
