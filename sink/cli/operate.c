/* Running the daemon, and talking to it. */
#include <poll.h>

#include "cli/engines.h"
#include "cli/table.h"
#include "daemon/confine.h"
#include "daemon/daemon.h"
#include "http/server.h"
#include "ingest/socket.h"

#define REPLY_LIMIT (128 * KIB)
#define REPLY_PATIENCE_MS 30000

static int check_host_settings(const struct config *config, struct error *error)
{
    const struct passwd *user;
    struct endpoint address;
    TRY(user_find(config->user, &user, error));
    if (config->listen)
        TRY(http_parse_address(config->listen, &address, error));
    if (config->max_size && config->max_size < (int64_t)MIB)
        return error_set(error, "max_size: give at least 1MiB, or 0 for no limit");
    return 0;
}

int command_run(struct invocation *invocation)
{
    CLEANUP(setup_done) struct setup setup = {0};
    char runsc[PATH_MAX];
    TRY(check_host_settings(invocation->config, invocation->error));
    if (!find_program(invocation->config->runsc, runsc))
        log_warning("cannot find %s, so sandboxes can be killed but not paused, attached or listed",
                    invocation->config->runsc);
    if (!invocation->config->check)
        return supervisor_run(invocation->arguments, invocation->error);
    TRY(setup_load(invocation->arguments, -1, false, &setup, invocation->error));
    log_info("ok: %zu rules, %zu profiles, %zu outputs", setup.policy->rules->count,
             setup.policy->profiles.count, setup.outputs.count);
    return 0;
}

int command_session_config(struct invocation *invocation)
{
    CLEANUP(buf_done) struct buf out = {0};
    policy_add_session(invocation->policy, &out);
    return print(&out, invocation->error);
}

int ask_daemon(const struct config *config, const char *command, const char *target, json_t **ret,
               struct error *error)
{
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *request = json_pack("{ss,so}", "command", command, "target", json_text(str_of(target))),
                     *reply = NULL;
    struct path path = beside_socket(config, CONTROL_SUFFIX);
    CLEANUP(closep) int fd = socket_connect(path.text);
    if (fd == -ENOENT || fd == -ECONNREFUSED)
        return error_set(error, "the daemon is not running: nothing answers at %s", path.text);
    if (fd < 0)
        return error_errno(error, fd, "%s", path.text);
    json_add(&text, request);
    if (send(fd, buf_text(&text), text.len, MSG_NOSIGNAL) >= 0 &&
        poll(&(struct pollfd){fd, POLLIN, 0}, 1, REPLY_PATIENCE_MS) > 0) {
        buf_clear(&text);
        char *room = buf_extend(&text, REPLY_LIMIT);
        ssize_t len = room ? recv(fd, room, REPLY_LIMIT, 0) : 0;
        reply = json_parse((struct str){room, (size_t)MAX(len, 0)});
    }
    if (!reply)
        return error_set(error, "the daemon did not answer at %s", path.text);
    if (json_at(reply, "error"))
        return error_set(error, "%s", json_str_at(reply, "error").ptr);
    *ret = STEAL(reply);
    return 0;
}

#define NUMBER(path) json_int_at(status, (path))

static void add_status(struct buf *out, const json_t *status)
{
    const json_t *item;
    size_t i;
    buf_printf(out, "sandwatch %s, up %s%s%s\n", json_str_at(status, "version").ptr,
               duration_format(clock_wall() - NUMBER("started_ns")).text,
               json_is_true(json_at(status, "audit")) ? ", in audit mode" : "",
               json_is_true(json_at(status, "listening")) ? "" : ", NOT LISTENING");
    buf_printf(out, "processes  supervisor %" PRId64 ", worker %" PRId64 " (%" PRId64 " restarts)\n",
               NUMBER("pid"), NUMBER("worker_pid"), NUMBER("worker_restarts"));
    buf_printf(out, "rules      %" PRId64 " (%" PRId64 " reloads, %" PRId64 " refused)\n", NUMBER("rules"),
               NUMBER("reloads"), NUMBER("reload_failures"));
    buf_printf(out,
               "sandboxes  %" PRId64 " watched (%" PRId64 " unverified), %" PRId64 " not started, %" PRId64
               " unwatched, %" PRId64 " refused\n",
               NUMBER("sandboxes.watched"), NUMBER("sandboxes.unverified"), NUMBER("sandboxes.silent"),
               NUMBER("sandboxes.unwatched"), NUMBER("sandboxes.refused"));
    buf_printf(out, "points     %" PRId64 " received, %" PRId64 " dropped, %" PRId64 " rejected\n",
               NUMBER("packets"), NUMBER("dropped"), NUMBER("rejected"));
    buf_printf(out, "findings   %" PRId64 " alerts, %" PRId64 " gaps\n", NUMBER("alerts"), NUMBER("gaps"));
    buf_printf(out, "store      %s, %s, %" PRId64 " events shed\n",
               json_is_true(json_at(status, "store.failing")) ? "FAILING" : "ok",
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
    json_array_foreach (json_at(status, "unwatched"), i, item) {
        buf_puts(out, "unwatched  ");
        text_add_printable(out, json_str_at(item, "id"));
        buf_printf(out, " (%s)\n", json_str_at(item, "cause").ptr);
    }
}

int command_status(struct invocation *invocation)
{
    CLEANUP(buf_done) struct buf out = {0};
    JSON_AUTO json_t *status = NULL;
    enum format format;
    TRY(read_format(invocation, FORMAT_JSON, &format));
    TRY(ask_daemon(invocation->config, "status", NULL, &status, invocation->error));
    if (format == FORMAT_JSON)
        return print_json(status, invocation->error);
    add_status(&out, status);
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
