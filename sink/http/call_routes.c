/* docs/servers.md describes these. Each becomes a question for the worker: see link/question.h. */
#include "base/io.h"
#include "calls/naming.h"
#include "http/routes.h"
#include "link/question.h"
#include "secrets/values.h"
#include "track/declared.h"

#define SCREEN_BODY_LIMIT (16 * MIB)

static bool is_set(const struct request *request, const char *name)
{
    return boolean_parse(json_str_at(request->parameters, name)) > 0 ||
           str_is(json_str_at(request->parameters, name), "1");
}

/* Takes the question. NULL if there is no answer but the one that has been given. */
static json_t *ask(struct request *request, json_t *question)
{
    static const unsigned statuses[FAILURE_CAUSE_COUNT] = {[FAILURE_INVALID] = MHD_HTTP_BAD_REQUEST,
                                                           [FAILURE_NO_SANDBOX] = MHD_HTTP_NOT_FOUND,
                                                           [FAILURE_CONFLICT] = MHD_HTTP_CONFLICT,
                                                           [FAILURE_TOO_LARGE] = MHD_HTTP_CONTENT_TOO_LARGE,
                                                           [FAILURE_BUSY] = MHD_HTTP_TOO_MANY_REQUESTS};
    JSON_AUTO json_t *answer = NULL;
    int r = request->options->ask(request->options->context, question, request->body, &answer);
    json_decref(question);
    if (r < 0) {
        respond_with_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the worker did not answer; try again");
        return NULL;
    }
    int cause = str_index(json_str_at(answer, "cause"), failure_cause_names, FAILURE_CAUSE_COUNT);
    if (cause < 0)
        return STEAL(answer);
    json_object_set(answer, "error", json_at(answer, "failure"));
    json_object_del(answer, "failure");
    respond_with_json(request, statuses[cause], answer);
    return NULL;
}

static void relay(struct request *request, json_t *question)
{
    JSON_AUTO json_t *answer = ask(request, question);
    if (answer)
        respond_with_json(request, json_at(answer, "refusal") ? MHD_HTTP_FORBIDDEN : MHD_HTTP_OK, answer);
}

/* With those parameters, of which the first must be there. NULL if it is not, and that has been said. */
static json_t *question_of(struct request *request, const char *kind, const char *needed,
                           const char *optional)
{
    struct error missing;
    json_t *question = json_at(request->parameters, needed) ? json_pack("{ss}", "ask", kind) : NULL;
    json_put(question, needed, json_text(json_str_at(request->parameters, needed)));
    if (optional)
        json_put(question, optional, json_text(json_str_at(request->parameters, optional)));
    error_format(&missing, "the parameter '%s' is needed", needed);
    if (!question)
        respond_with_error(request, MHD_HTTP_BAD_REQUEST, missing.text);
    return question;
}

/* It takes no turn among the queries, since a tool call is waiting for it. */
void serve_verdict(struct request *request)
{
    const json_t *parameters = request->parameters;
    if (!json_at(parameters, "call") == !json_at(parameters, "sandbox"))
        respond_with_error(request, MHD_HTTP_BAD_REQUEST, "give either call or sandbox");
    else if (!request->options->ask)
        respond_with_error(request, MHD_HTTP_BAD_REQUEST,
                           "only a running daemon gives verdicts; /api/calls has the stored ones");
    else
        relay(request,
              question_of(request, "verdict", json_at(parameters, "call") ? "call" : "sandbox", NULL));
}

struct labelling {
    json_t *labels;
    struct error error;
    int status;
};

static enum MHD_Result add_label(void *context, enum MHD_ValueKind kind, const char *name, const char *value)
{
    struct labelling *labelling = context;
    if (strcmp(name, "label") == 0)
        labelling->status = call_add_label(labelling->labels, str_of(value), "label", &labelling->error);
    return labelling->status < 0 ? MHD_NO : MHD_YES;
}

static void serve_begin(struct request *request)
{
    JSON_AUTO json_t *question = question_of(request, "begin", "sandbox", "call");
    struct str timeout = json_str_at(request->parameters, "timeout"),
               key = json_str_at(request->parameters, "key");
    int64_t duration = 0, number = 0;
    if (!question)
        return;
    struct labelling labelling = {.labels = json_object()};
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_label, &labelling);
    json_put(question, "labels", labelling.labels);
    if (labelling.status < 0) {
        respond_with_error(request, MHD_HTTP_BAD_REQUEST, labelling.error.text);
    } else if (timeout.ptr && duration_parse(timeout, &duration) < 0) {
        respond_with_error(request, MHD_HTTP_BAD_REQUEST,
                           "timeout must be a duration with a unit, such as 30s");
    } else if (key.ptr && (str_to_int(key, &number) < 0 || number <= 0)) {
        respond_with_error(request, MHD_HTTP_BAD_REQUEST, "key must be a positive whole number");
    } else {
        json_put(question, "timeout", json_integer(duration));
        json_put(question, "key", json_integer(number));
        relay(request, STEAL(question));
    }
}

static void serve_end(struct request *request)
{
    json_t *question = question_of(request, "verdict", "call", NULL);
    json_put(question, "end", json_true());
    if (question)
        relay(request, question);
}

static void serve_screen(struct request *request)
{
    json_t *question = question_of(request, "screen", "call", NULL);
    json_put(question, "end", json_boolean(is_set(request, "end")));
    json_put(question, "json", json_boolean(is_set(request, "json")));
    json_put(question, "parts", json_pack("[I]", (json_int_t)request->body_size));
    JSON_AUTO json_t *answer = question ? ask(request, question) : NULL;
    if (!answer)
        return;
    if (!json_is_true(json_at(answer, "release_if_screened"))) {
        respond_with_json(request, MHD_HTTP_FORBIDDEN, answer);
        return;
    }
    const json_t *screened = json_array_get(json_at(answer, "parts"), 0);
    respond_with_body(request, MHD_HTTP_OK, "application/octet-stream");
    respond_with_header(request, "Sandwatch-Output-Status", "%.*s",
                        STR_ARG(json_str_at(answer, "output_status")));
    if (json_is_true(json_at(answer, "audit")))
        respond_with_header(request, "Sandwatch-Audit", "true");
    JSON_AUTO json_t *whole = json_pack("{s[I]}", "parts", (json_int_t)request->body_size);
    if (question_read_reply(screened ? answer : whole, request->body, screened ? request->body_size : 0,
                            &request->response.body) < 0)
        respond_with_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory; try again");
}

static void serve_add_secret(struct request *request)
{
    json_t *question = question_of(request, "add", "sandbox", "name");
    if (question)
        relay(request, question);
}

static void serve_secrets(struct request *request)
{
    json_t *question = question_of(request, "list", "sandbox", NULL);
    request->body = growing_memory_file("secrets");
    JSON_AUTO json_t *answer = question ? ask(request, question) : NULL;
    if (!answer)
        return;
    respond_with_body(request, MHD_HTTP_OK, "application/json");
    if (question_read_reply(answer, request->body, 0, &request->response.body) < 0)
        respond_with_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory; try again");
}

static void serve_nothing(struct request *request)
{
    respond_with_error(request, MHD_HTTP_NOT_FOUND, "there is no such route");
}

const struct http_route call_routes[] = {
    {.pattern = "/api/call/begin",
     .needs_token = true,
     .body_limit = DECLARED_INPUT_LIMIT,
     .serve = serve_begin},
    {.pattern = "/api/call/end", .needs_token = true, .body_limit = KIB, .serve = serve_end},
    {.pattern = "/api/screen", .needs_token = true, .body_limit = SCREEN_BODY_LIMIT, .serve = serve_screen},
    {.pattern = "/api/secrets",
     .needs_token = true,
     .body_limit = 2 * VALUE_SIZE_LIMIT,
     .serve = serve_add_secret},
    {.pattern = "/api/secrets", .needs_token = true, .serve = serve_secrets},
    {.pattern = "/api/verdict", .needs_token = true, .serve = serve_verdict},
    {.pattern = "/healthz", .serve = serve_health},
    {.pattern = "*", .needs_token = true, .serve = serve_nothing},
};
