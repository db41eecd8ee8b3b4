/* Running the daemon, and talking to it. */

#include "base/io.h"
#include "cli/table.h"
#include "link/control.h"

#define REPLY_TIMEOUT (30 * SECOND)

/* The supervisor is a program of its own, so that root runs as little as it can. It takes over this process.
 */
int become_supervisor(const struct arguments *arguments, struct error *error)
{
    struct path supervisor = beside_own_program(SUPERVISOR_PROGRAM);
    execv(supervisor.text, arguments->raw);
    return error_errno(error, errno, "cannot run %s, which must be beside " MAIN_PROGRAM, supervisor.text);
}

int command_session_config(struct invocation *invocation)
{
    CLEANUP(buf_done) struct buf out = {0};
    rulebook_add_session(invocation->rulebook, &out);
    return print(&out, invocation->error);
}

int ask_daemon(const struct config *config, const char *command, const char *target, json_t **ret,
               struct error *error)
{
    JSON_AUTO json_t *header = json_pack("{ss,so}", "command", command, "target", json_text(str_of(target)));
    return control_ask(config, &(struct control_request){.header = header, .timeout = REPLY_TIMEOUT}, ret,
                       error);
}

#define NUMBER(path) json_int_at(status, (path))

static const char *store_state(const json_t *status)
{
    if (json_is_true(json_at(status, "store.failing")))
        return "FAILING";
    return json_is_true(json_at(status, "store.shedding")) ? "SHEDDING" : "ok";
}

static void add_line(struct buf *out, const char *label, struct str text)
{
    buf_printf(out, "%-11s", label);
    text_add_printable(out, text);
    buf_add_char(out, '\n');
}

static void add_running(struct buf *line, const json_t *group)
{
    const json_t *id;
    size_t i;
    buf_printf(line, ": %" PRId64 " running", json_int_at(group, "sandboxes"));
    json_array_foreach (json_at(group, "ids"), i, id)
        buf_printf(line, "%s%.*s", i ? ", " : ", such as ", STR_ARG(json_str(id)));
}

static void add_policy(struct buf *out, const json_t *policy)
{
    CLEANUP(buf_done) struct buf line = {0};
    buf_printf(&line, "%.*s%s, for %.*s", STR_ARG(json_str_at(policy, "name")),
               json_is_true(json_at(policy, "audit")) ? " (audit)" : "",
               STR_ARG(json_str_at(policy, "match")));
    add_running(&line, policy);
    add_line(out, "policy", buf_str(&line));
}

static void add_judge(struct buf *out, const json_t *judge)
{
    CLEANUP(buf_done) struct buf line = {0};
    struct str profile = json_str_at(judge, "profile");
    buf_printf(&line, profile.ptr ? "judged by %.*s, %.*s" : "not judged, since %.*s%.*s",
               STR_ARG(json_str_at(judge, "note")), STR_ARG(profile));
    add_running(&line, judge);
    add_line(out, "anomalies", buf_str(&line));
}

static void add_status(struct buf *out, const json_t *status)
{
    const json_t *item;
    size_t i;
    buf_printf(out, "sandwatch %s, up %s%s%s%s\n", json_str_at(status, "version").ptr,
               duration_format(clock_wall() - NUMBER("started_ns")).text,
               json_is_true(json_at(status, "audit")) ? ", in audit mode" : "",
               json_at(status, "audit_screens_output") ? " for actions" : "",
               json_is_true(json_at(status, "listening")) ? "" : ", NOT LISTENING");
    buf_printf(out, "processes  supervisor %" PRId64 ", worker %" PRId64 " (%" PRId64 " restarts)\n",
               NUMBER("pid"), NUMBER("worker_pid"), NUMBER("worker_restarts"));
    buf_printf(out, "rules      %" PRId64 " (%" PRId64 " reloads, %" PRId64 " refused)\n", NUMBER("rules"),
               NUMBER("reloads"), NUMBER("reload_failures"));
    buf_printf(out,
               "sandboxes  %" PRId64 " watched (%" PRId64 " unverified), %" PRId64 " not started, %" PRId64
               " unwatched, %" PRId64 " refused, %" PRId64 " paused\n",
               NUMBER("sandboxes.watched"), NUMBER("sandboxes.unverified"), NUMBER("sandboxes.silent"),
               NUMBER("sandboxes.unwatched"), NUMBER("sandboxes.refused"), NUMBER("sandboxes.paused"));
    buf_printf(out,
               "networks   %" PRId64 " witnessed, %" PRId64 " shared, %" PRId64 " the host's, %" PRId64
               " with no witness; %" PRId64 " isolated\n",
               NUMBER("networks.witnessed"), NUMBER("networks.shared"), NUMBER("networks.host"),
               NUMBER("networks.off") + NUMBER("networks.failed"), NUMBER("sandboxes.isolated"));
    buf_printf(out, "points     %" PRId64 " received, %" PRId64 " dropped, %" PRId64 " rejected\n",
               NUMBER("packets"), NUMBER("dropped"), NUMBER("rejected"));
    buf_printf(out, "calls      %" PRId64 ", and %" PRId64 " execs that bypassed " WRAPPER_PROGRAM "\n",
               NUMBER("calls"), NUMBER("unannounced_execs"));
    buf_printf(out, "findings   %" PRId64 " alerts, %" PRId64 " gaps\n", NUMBER("alerts"), NUMBER("gaps"));
    buf_printf(out, "baselines  %" PRId64 " judging, %" PRId64 " learning\n", NUMBER("baselines.judging"),
               NUMBER("baselines.learning"));
    json_array_foreach (json_at(status, "judges"), i, item)
        add_judge(out, item);
    buf_printf(out, "store      %s, %s, %" PRId64 " events shed\n", store_state(status),
               size_format(NUMBER("store.bytes")).text, NUMBER("store.shed"));
    json_array_foreach (json_at(status, "outputs"), i, item) {
        buf_puts(out, "output     ");
        text_add_printable(out, json_str_at(item, "name"));
        buf_printf(out, ": %s, %" PRId64 " delivered, %" PRId64 " waiting, %" PRId64 " rejected%s",
                   json_str_at(item, "state").ptr, json_int_at(item, "delivered"),
                   json_int_at(item, "waiting"), json_int_at(item, "set_aside"),
                   json_str_at(item, "error").len ? ": " : "");
        text_add_printable(out, json_str_at(item, "error"));
        buf_add_char(out, '\n');
    }
    json_array_foreach (json_at(status, "policies"), i, item)
        add_policy(out, item);
    json_array_foreach (json_at(status, "unwatched"), i, item) {
        buf_puts(out, "unwatched  ");
        text_add_printable(out, json_str_at(item, "id"));
        buf_printf(out, " (%s)\n", json_str_at(item, "cause").ptr);
    }
    json_array_foreach (json_at(status, "paused"), i, item)
        add_line(out, "paused", json_str_at(item, "id"));
    json_array_foreach (json_at(status, "isolated"), i, item)
        add_line(out, "isolated", json_str_at(item, "id"));
    json_array_foreach (json_at(status, "problems"), i, item)
        add_line(out, "PROBLEM", json_str(item));
    if (json_str_at(status, "worker_error").len)
        add_line(out, "PROBLEM", json_str_at(status, "worker_error"));
}

int command_status(struct invocation *invocation)
{
    CLEANUP(buf_done) struct buf out = {0};
    JSON_AUTO json_t *status = NULL, *reply = NULL;
    enum format format;
    TRY(read_format(invocation, FORMAT_JSON, &format));
    TRY(ask_daemon(invocation->config, "status", NULL, &status, invocation->error));
    /* Only the worker knows, and a status is most wanted when there is none. */
    JSON_AUTO json_t *header = json_pack("{ss}", "command", "policies");
    struct control_request request = {.header = header,
                                      .timeout = NUMBER("policy_count") ? REPLY_TIMEOUT : 250 * MILLISECOND};
    if ((NUMBER("policy_count") || NUMBER("sandboxes.watched")) &&
        !json_array_size(json_at(status, "problems")) &&
        control_ask(invocation->config, &request, &reply, &(struct error){""}) == 0)
        json_object_update(status, reply);
    if (format == FORMAT_JSON)
        return print_json(status, invocation->error);
    add_status(&out, status);
    return print(&out, invocation->error);
}

int command_reload(struct invocation *invocation)
{
    CLEANUP(buf_done) struct buf out = {0};
    JSON_AUTO json_t *reply = NULL, *status = NULL;
    TRY(ask_daemon(invocation->config, "reload", NULL, &reply, invocation->error));
    TRY(ask_daemon(invocation->config, "status", NULL, &status, invocation->error));
    buf_printf(&out, "reloaded: %" PRId64 " rules\n", json_int_at(status, "rules"));
    return print(&out, invocation->error);
}

int command_control(struct invocation *invocation)
{
    CLEANUP(buf_done) struct buf out = {0};
    JSON_AUTO json_t *reply = NULL;
    const char *action = invocation->arguments->words.items[0];
    TRY(ask_daemon(invocation->config, action, invocation->operands.items[0], &reply, invocation->error));
    struct str status = json_str_at(reply, "status"), detail = json_str_at(reply, "detail");
    if (!str_is(status, "done"))
        return error_set(invocation->error, "%s: %.*s%s%.*s", action, STR_ARG(status), detail.len ? ": " : "",
                         STR_ARG(detail));
    buf_printf(&out, "%s ", action);
    text_add_printable(&out, json_str_at(reply, "sandbox"));
    buf_puts(&out, ": done\n");
    return print(&out, invocation->error);
}
