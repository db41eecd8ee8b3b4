#include "mcp/session.h"

#include "base/io.h"
#include "mcp/message.h"

#define SANDBOX_LOOK_INTERVAL (20 * MILLISECOND)
/* For word of the sandbox of a server that has answered. */
#define ADMISSION_PATIENCE (5 * SECOND)
#define REQUEST_LIMIT 1024
#define NO_VERDICT "The output is withheld, because there is no verdict"

static void send_line(struct mcp_pipe *pipe, struct buf *line)
{
    buf_add_char(line, '\n');
    pthread_mutex_lock(&pipe->lock);
    if (!line->failed)
        (void)write_all(pipe->fd, buf_str(line)); /* whoever has gone is noticed by their output's end */
    pthread_mutex_unlock(&pipe->lock);
}

static void send_failure(struct mcp_pipe *pipe, const char *key, enum rpc_failure how, int code,
                         const char *reason)
{
    CLEANUP(buf_done) struct buf line = {0};
    rpc_add_failure(&line, key, how, code, str_of(reason));
    send_line(pipe, &line);
}

/* Returns the call's id; or NULL, with the reason as the error. */
static json_t *begin_call(const struct mcp_link *link, struct str input, struct error *error)
{
    struct mcp_session *session = link->session;
    for (;; clock_sleep(SANDBOX_LOOK_INTERVAL)) {
        CLEANUP(question_done) struct question question = {.body = {input}, .part_count = 1};
        int r = link->make_begin(link->context, &question.request, error);
        if (r == 0 && link->ask(link->context, &question, error) == 0) {
            session->has_found_sandbox = true;
            error_format(error, "%.*s", STR_ARG(json_str_at(question.answer, "reason")));
            return json_at(question.answer, "refusal") ? NULL : json_incref(json_at(question.answer, "call"));
        }
        if (!json_is_true(json_at(question.answer, "replace_sandbox")) || session->has_found_sandbox ||
            session->server_has_ended || clock_steady() > session->patient_until) {
            error_prefix(error, "The monitor cannot watch this call");
            return NULL;
        }
    }
}

static void end_call(const struct mcp_link *link, json_t *call)
{
    CLEANUP(question_done)
    struct question question = {.request =
                                    json_pack("{ss,sO,sb}", "ask", "verdict", "call", call, "end", true)};
    struct error unused; /* it then expires */
    if (call)
        (void)link->ask(link->context, &question, &unused);
}

static json_t *take_request(struct mcp_session *session, const char *key)
{
    pthread_mutex_lock(&session->lock);
    json_t *request = key ? json_incref(json_object_get(session->requests, key)) : NULL;
    if (request)
        json_object_del(session->requests, key);
    pthread_mutex_unlock(&session->lock);
    return request;
}

static json_t *any_open_call(struct mcp_session *session)
{
    json_t *request, *call = NULL;
    const char *key;
    pthread_mutex_lock(&session->lock);
    json_object_foreach (session->requests, key, request)
        if (!call)
            call = json_deep_copy(json_at(request, "call"));
    pthread_mutex_unlock(&session->lock);
    return call;
}

/* Appends what may go back, and ends the call. With no call, the text is part of an open one, or else of its
 * own. */
static int screen(const struct mcp_link *link, json_t *call, struct str text, bool is_json, struct buf *out,
                  struct error *error)
{
    JSON_AUTO json_t *open = call ? NULL : any_open_call(link->session);
    JSON_AUTO json_t *used =
        call || open ? json_incref(call ? call : open) : begin_call(link, STR(""), error);
    if (!used)
        return -EPERM;
    CLEANUP(question_done)
    struct question question = {
        .request = json_pack("{ss,sO,sb,sb}", "ask", "screen", "call", used, "end", !open, "json", is_json),
        .body = {text},
        .part_count = 1};
    if (link->ask(link->context, &question, error) < 0) {
        error_prefix(error, NO_VERDICT);
        return -EPERM;
    }
    if (!json_is_true(json_at(question.answer, "release_if_screened")))
        return error_set(error, "%.*s", STR_ARG(json_str_at(question.answer, "reason")));
    if (is_json && str_is(json_str_at(question.answer, "output_status"), "redacted"))
        rpc_add_redacted(out, question_screened_part(&question, 0));
    else
        buf_add(out, question_screened_part(&question, 0));
    return 0;
}

/* NULL if there is nothing against it. */
static const char *objection_to(struct mcp_session *session, const char *key)
{
    const char *objection = NULL;
    pthread_mutex_lock(&session->lock);
    if (!key)
        objection = "The id must be a string or a number, of at most 1 KiB.";
    else if (json_object_get(session->requests, key))
        objection = "A request with this id is under way.";
    else if (json_object_size(session->requests) >= REQUEST_LIMIT)
        objection = "Too many requests are under way.";
    pthread_mutex_unlock(&session->lock);
    return objection;
}

/* It only asks the server what it is. */
static bool is_greeting(const struct rpc_message *message)
{
    static const char *const methods[] = {"initialize", "server/discover", "ping",
                                          "tools/list", "prompts/list",    "resources/list"};
    for (size_t i = 0; i < COUNT(methods); i++)
        if (rpc_has_method(message, methods[i]))
            return true;
    return false;
}

static void admit_request(const struct mcp_link *link, const struct rpc_message *message, struct buf *out)
{
    struct mcp_session *session = link->session;
    CLEANUP(freep) char *key = rpc_key_of(message->id);
    const char *objection = objection_to(session, key);
    struct error reason;
    if (objection) {
        send_failure(&session->to_client, key, FAILS_WITH_ERROR, RPC_INVALID_REQUEST, objection);
        return;
    }
    bool needs_call = session->server_has_answered || !is_greeting(message);
    JSON_AUTO json_t *call = needs_call ? begin_call(link, message->text, &reason) : NULL;
    if (needs_call && !call) {
        send_failure(&session->to_client, key, rpc_failure_for(message), RPC_INTERNAL_ERROR, reason.text);
        return;
    }
    /* It lasts as long as the session, and would be charged with every other. */
    bool is_subscription = rpc_has_method(message, "subscriptions/listen");
    if (is_subscription)
        end_call(link, call);
    json_t *request = json_pack("{so*,sI,si}", "call", is_subscription ? NULL : STEAL(call), "deadline",
                                (json_int_t)(is_subscription ? INT64_MAX : clock_steady() + session->timeout),
                                "failure", rpc_failure_for(message));
    pthread_mutex_lock(&session->lock);
    json_object_set_new(session->requests, key, request);
    pthread_mutex_unlock(&session->lock);
    buf_add(out, message->text);
}

static void pass_to_server(const struct mcp_link *link, const struct rpc_message *message, struct buf *out)
{
    if (message->method.ptr && message->id.ptr) {
        admit_request(link, message, out);
        return;
    }
    if (rpc_has_method(message, "notifications/cancelled")) {
        CLEANUP(freep) char *key = rpc_key_of(rpc_member(message->params, "requestId"));
        JSON_AUTO json_t *request = take_request(link->session, key);
        end_call(link, json_at(request, "call"));
    }
    buf_add(out, message->text);
}

static void pass_log(const struct mcp_link *link, struct str lines)
{
    CLEANUP(buf_done) struct buf out = {0};
    struct error reason = {.text = "It is longer than the limit of 16 MiB."};
    if (lines.ptr && screen(link, NULL, lines, false, &out, &reason) == 0) {
        buf_add_char(&out, '\n');
        (void)write_all(STDERR_FILENO, buf_str(&out));
    } else {
        log_info("part of the server's log cannot be screened, and was dropped; to see it, run its command "
                 "alone. %s",
                 reason.text);
    }
}

static void end_start_up(const struct mcp_link *link)
{
    struct mcp_session *session = link->session;
    if (session->server_has_answered)
        return;
    pthread_mutex_lock(&session->lock);
    CLEANUP(buf_done) struct buf log = session->early_log;
    session->early_log = (struct buf){0};
    session->server_has_answered = true;
    session->patient_until = clock_steady() + ADMISSION_PATIENCE;
    pthread_mutex_unlock(&session->lock);
    if (log.len)
        pass_log(link, str_head(buf_str(&log), log.len - 1));
}

static void pass_to_client(const struct mcp_link *link, const struct rpc_message *message, struct buf *out)
{
    CLEANUP(freep) char *key = rpc_key_of(message->id);
    bool is_answer = message->id.ptr && !message->method.ptr;
    JSON_AUTO json_t *request = is_answer ? take_request(link->session, key) : NULL;
    struct error reason;
    if (is_answer && !request) /* it was cancelled, has timed out, or was never asked for */
        return;
    if (is_answer)
        end_start_up(link);
    if (screen(link, json_at(request, "call"), message->text, true, out, &reason) == 0)
        return;
    if (is_answer)
        rpc_add_failure(out, key, (enum rpc_failure)json_int_at(request, "failure"), RPC_INTERNAL_ERROR,
                        str_of(reason.text));
    else if (key)
        send_failure(&link->session->to_server, key, FAILS_WITH_ERROR, RPC_INTERNAL_ERROR, reason.text);
    else
        log_info("a notification from the server was dropped. %s", reason.text);
}

/* A batch stays one, of those messages that `pass` has appended. */
static int pass_line(const struct mcp_link *link, struct str line, struct mcp_pipe *to,
                     void (*pass)(const struct mcp_link *, const struct rpc_message *, struct buf *))
{
    CLEANUP(buf_done) struct buf messages = {0}, out = {0};
    bool is_batch;
    TRY(rpc_split(line, &messages, &is_batch));
    for (size_t i = 0; i < BUF_COUNT(&messages, struct rpc_message); i++) {
        size_t before = out.len;
        if (is_batch)
            buf_puts(&out, before ? "," : "[");
        pass(link, BUF_ITEMS(&messages, struct rpc_message) + i, &out);
        if (out.len == before + is_batch)
            buf_truncate(&out, before);
    }
    if (out.len && is_batch)
        buf_add_char(&out, ']');
    if (out.len)
        send_line(to, &out);
    return 0;
}

void mcp_from_client(const struct mcp_link *link, struct str line)
{
    struct mcp_session *session = link->session;
    if (!line.ptr)
        send_failure(&session->to_client, NULL, FAILS_WITH_ERROR, RPC_INVALID_REQUEST,
                     "The line is longer than the limit of 16 MiB.");
    else if (str_trim(line).len && pass_line(link, line, &session->to_server, pass_to_server) < 0)
        send_failure(&session->to_client, NULL, FAILS_WITH_ERROR, RPC_PARSE_ERROR,
                     "The line is not a JSON-RPC message.");
}

static void fail_requests(const struct mcp_link *link, int64_t due_by, const char *reason)
{
    struct mcp_session *session = link->session;
    JSON_AUTO json_t *due = json_object();
    const char *key;
    json_t *request;
    void *next;
    pthread_mutex_lock(&session->lock);
    json_object_foreach_safe(session->requests, next, key,
                             request) if (json_int_at(request, "deadline") <= due_by)
    {
        json_object_set(due, key, request);
        json_object_del(session->requests, key);
    }
    pthread_mutex_unlock(&session->lock);
    json_object_foreach (due, key, request) {
        send_failure(&session->to_client, key, (enum rpc_failure)json_int_at(request, "failure"),
                     RPC_INTERNAL_ERROR, reason);
        end_call(link, json_at(request, "call"));
    }
}

void mcp_from_server(const struct mcp_link *link, struct str line)
{
    if (!line.ptr) /* it may have been the answer to any of them */
        fail_requests(link, INT64_MAX - 1,
                      "The server sent a line longer than the limit of 16 MiB. Ask for less.");
    else if (str_trim(line).len && pass_line(link, line, &link->session->to_client, pass_to_client) < 0)
        mcp_from_server_log(link, line);
}

void mcp_from_server_log(const struct mcp_link *link, struct str lines)
{
    struct mcp_session *session = link->session;
    pthread_mutex_lock(&session->lock);
    bool is_early = !session->server_has_answered && lines.ptr &&
                    session->early_log.len + lines.len < MCP_EARLY_LOG_LIMIT;
    if (is_early) {
        buf_add(&session->early_log, lines);
        buf_add_char(&session->early_log, '\n');
    }
    pthread_mutex_unlock(&session->lock);
    if (!is_early)
        pass_log(link, lines);
}

void mcp_tick(const struct mcp_link *link)
{
    if (link->session->server_has_ended)
        end_start_up(link);
    if (link->session->server_has_ended)
        fail_requests(link, INT64_MAX, "The server has ended without an answer.");
    else
        fail_requests(link, clock_steady(), "The server did not answer within the time limit.");
}
