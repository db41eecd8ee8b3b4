#include "http/server.h"

#include <microhttpd.h>
#include <pthread.h>

#include <sodium.h>
#include <stdio.h>

#include "base/assets.h"
#include "base/glob.h"
#include "http/download.h"
#include "http/metrics.h"
#include "http/queries.h"
#include "http/slots.h"
#define IDLE_SECONDS 15
#define SHORTEST_TOKEN 8
#define COOKIE "sandwatch_token"
#define CONSOLE "dashboards/console"

struct http_server {
    struct MHD_Daemon *daemon;
    char *db;
    struct http_daemon source;
    struct slots slots;
    pthread_mutex_t lock;
    unsigned char token_hash[crypto_generichash_BYTES];
};

struct response {
    unsigned status;
    const char *type;
    struct buf body, cookie, disposition;
    struct MHD_Response *stream; /* in place of the body */
};

int token_read(struct files *files, const char *path, const char **ret, struct error *error)
{
    struct str token;
    TRY(files_read(files, path, &token, error));
    token = arena_copy(&files->arena, str_trim(token));
    if (token.len < SHORTEST_TOKEN || token.len > TOKEN_LIMIT ||
        strcspn(token.ptr, " \t\r\n;,\"\\") != token.len)
        return error_set(error, "%s: a token is one word of %d to %d characters", path, SHORTEST_TOKEN,
                         TOKEN_LIMIT);
    *ret = token.ptr;
    return 0;
}

static void hash_token(const char *token, unsigned char hash[static crypto_generichash_BYTES])
{
    crypto_generichash(hash, crypto_generichash_BYTES, (const unsigned char *)token, strlen(token), NULL, 0);
}

void http_set_token(struct http_server *server, const char *token)
{
    pthread_mutex_lock(&server->lock);
    hash_token(token, server->token_hash);
    pthread_mutex_unlock(&server->lock);
}

static bool is_token(struct http_server *server, const char *offered)
{
    unsigned char hash[crypto_generichash_BYTES];
    hash_token(offered ? offered : "", hash);
    pthread_mutex_lock(&server->lock);
    bool same = sodium_memcmp(hash, server->token_hash, sizeof hash) == 0;
    pthread_mutex_unlock(&server->lock);
    return same;
}

static const char *parameter_of(void *connection, const char *name)
{
    const char *value = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
    return value && *value ? value : NULL;
}

/* A browser shares cookies between the ports of a host, so each console has a name of its own. */
static struct formatted cookie_name(struct MHD_Connection *connection)
{
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    struct formatted name;
    int64_t port = 0;
    (void)str_to_int(str_skip(str_of(host ? strrchr(host, ':') : NULL), 1), &port);
    snprintf(name.text, sizeof name.text, COOKIE "_%" PRId64, port);
    return name;
}

static bool is_authorised(struct http_server *server, struct MHD_Connection *connection)
{
    struct str header =
        str_of(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION));
    return (str_starts(header, STR("Bearer ")) && is_token(server, header.ptr + strlen("Bearer "))) ||
           is_token(server,
                    MHD_lookup_connection_value(connection, MHD_COOKIE_KIND, cookie_name(connection).text));
}

static void serve_error(struct response *response, unsigned status, const char *message)
{
    JSON_AUTO json_t *body = json_pack("{so}", "error", json_text(str_of(message)));
    *response = (struct response){.status = status, .type = "application/json"};
    json_add(&response->body, body);
}

static void serve_asset(struct response *response, const char *path)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    char name[128];
    snprintf(name, sizeof name, CONSOLE "%s", path);
    for (size_t i = 0; i < COUNT(types) && asset_find(name).ptr; i++)
        if (str_ends(str_of(name), str_of(types[i][0]))) {
            *response = (struct response){.status = MHD_HTTP_OK, .type = types[i][1]};
            buf_add(&response->body, asset_find(name));
            return;
        }
    serve_error(response, MHD_HTTP_NOT_FOUND, "there is no such page");
}

/* Only a query's own parameter may be repeated, and is then numbered. */
static enum MHD_Result add_parameter(void *parameters, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    char numbered[32];
    bool may_repeat = strcmp(name, "parameter") == 0;
    for (int number = 2; may_repeat && json_object_get(parameters, name); number++) {
        snprintf(numbered, sizeof numbered, "parameter%d", number);
        name = numbered;
    }
    if (value && *value && !json_object_get(parameters, name))
        json_object_set_new_nocheck(parameters, name, json_string_nocheck(value));
    return MHD_YES;
}

static unsigned status_of(int failure)
{
    switch (failure) {
    case -ENOENT:
        return MHD_HTTP_NOT_FOUND;
    case -EINVAL:
    case -EINTR:
        return MHD_HTTP_BAD_REQUEST;
    case -EBUSY:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

/* One request, being served. */
struct request {
    struct http_server *server;
    struct MHD_Connection *connection;
    const char *path;
    json_t *parameters;
    struct response *response;
};

static void serve_json(struct response *response, const json_t *body)
{
    *response = (struct response){.status = MHD_HTTP_OK, .type = "application/json"};
    json_add(&response->body, body);
}

/* It takes no turn among the queries, since a tool call is waiting for it. */
static void serve_verdict(const struct request *request)
{
    const struct http_daemon *source = &request->server->source;
    const json_t *parameters = request->parameters;
    const char *name = json_at(parameters, "call") ? "call" : "sandbox";
    JSON_AUTO json_t *question = json_pack("{so}", name, json_text(json_str_at(parameters, name))),
                     *verdict = NULL;
    if (!json_at(parameters, "call") == !json_at(parameters, "sandbox"))
        serve_error(request->response, MHD_HTTP_BAD_REQUEST, "give either call or sandbox");
    else if (!source->ask_verdict)
        serve_error(request->response, MHD_HTTP_BAD_REQUEST,
                    "only a running daemon gives verdicts; /api/calls has the stored ones");
    else if (source->ask_verdict(source->context, question, &verdict) < 0)
        serve_error(request->response, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "the worker did not answer in time; try again");
    else
        serve_json(request->response, verdict);
}

static void serve_query(const struct request *request)
{
    CLEANUP(api_reply_done) struct api_reply reply = {0};
    struct response *response = request->response;
    struct error error;
    struct api_request query = {.db = request->server->db,
                                .route = request->path + strlen("/api/"),
                                .parameters = request->parameters,
                                .counters = request->server->source.counters};
    int r = json_at(query.parameters, "format") ? download_start(&query, &reply, &response->stream, &error)
                                                : queries_answer(&query, &reply, &error);
    if (r < 0) {
        serve_error(response, status_of(r), error.text);
        return;
    }
    if (!reply.type) {
        serve_json(response, reply.json);
        return;
    }
    response->status = MHD_HTTP_OK;
    response->type = reply.type;
    response->body = reply.file;
    reply.file = (struct buf){0};
    /* The route is one of ours by now. */
    buf_printf(&response->disposition, "attachment; filename=\"sandwatch-%s-%s.%s\"", query.route,
               time_local(clock_wall(), "%Y%m%dT%H%M%S", 0).text, reply.extension);
}

static void serve_metrics(const struct request *request)
{
    *request->response =
        (struct response){.status = MHD_HTTP_OK, .type = "text/plain; version=0.0.4; charset=utf-8"};
    metrics_add(&request->response->body, request->server->source.counters);
}

static void serve_health(const struct request *request)
{
    struct response *response = request->response;
    *response = (struct response){.type = "text/plain; charset=utf-8"};
    if (request->server->source.counters)
        counters_add_problems(request->server->source.counters, &response->body);
    response->status = response->body.len ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
    buf_puts(&response->body, response->body.len ? "" : "ok\n");
}

static void serve_front_page(const struct request *request)
{
    struct response *response = request->response;
    const char *token = parameter_of(request->connection, "token");
    if (is_token(request->server, token)) { /* the redirect takes it out of the address bar */
        *response = (struct response){.status = MHD_HTTP_SEE_OTHER, .type = "text/plain"};
        buf_printf(&response->cookie, "%s=%s; Path=/; HttpOnly; SameSite=Lax",
                   cookie_name(request->connection).text, token);
    } else if (is_authorised(request->server, request->connection)) {
        serve_asset(response, "/index.html");
    } else {
        serve_asset(response, "/sign-in.html");
        if (token)
            buf_puts(&response->body,
                     "<p role=alert>That token is wrong. It may be another console's, or an old one.</p>\n");
        response->status = MHD_HTTP_UNAUTHORIZED;
    }
}

static void serve_file(const struct request *request)
{
    serve_asset(request->response, request->path);
}

/* The first whose pattern fits the path is taken. */
static const struct route {
    const char *pattern;
    bool needs_token;
    void (*serve)(const struct request *request);
} routes[] = {
    {.pattern = "/metrics", .serve = serve_metrics},
    {.pattern = "/healthz", .serve = serve_health},
    {.pattern = "/", .serve = serve_front_page},
    {.pattern = "/api/verdict", .needs_token = true, .serve = serve_verdict},
    {.pattern = "/api/*", .needs_token = true, .serve = serve_query},
    {.pattern = "*", .needs_token = true, .serve = serve_file},
};

static void route(struct http_server *server, struct MHD_Connection *connection, const char *method,
                  const char *path, struct response *response)
{
    JSON_AUTO json_t *parameters = json_object();
    const struct route *found = routes;
    while (!glob_match(str_of(found->pattern), str_of(path), false))
        found++;
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, parameters);
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        serve_error(response, MHD_HTTP_METHOD_NOT_ALLOWED, "the console is read-only");
    else if (found->needs_token && !is_authorised(server, connection))
        serve_error(response, MHD_HTTP_UNAUTHORIZED, "a token is needed");
    else
        found->serve(&(struct request){.server = server,
                                       .connection = connection,
                                       .path = path,
                                       .parameters = parameters,
                                       .response = response});
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state)
{
    static const char *const headers[][2] = {
        {"Content-Security-Policy", "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' "
                                    "data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cache-Control", "no-store"},
    };
    struct response response = {0};
    struct http_server *server = context;
    struct slot *slot =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    slots_set_serving(&server->slots, slot, true);
    route(server, connection, method, url, &response);
    slots_set_serving(&server->slots, slot, false);
    struct MHD_Response *reply = response.stream;
    if (!reply && !response.body.failed)
        reply = MHD_create_response_from_buffer(response.body.len, response.body.data, MHD_RESPMEM_MUST_COPY);
    enum MHD_Result result = MHD_NO;
    if (reply) {
        for (size_t i = 0; i < COUNT(headers); i++)
            MHD_add_response_header(reply, headers[i][0], headers[i][1]);
        MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, response.type);
        if (response.status == MHD_HTTP_UNAUTHORIZED)
            MHD_add_response_header(reply, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
        if (response.disposition.len)
            MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_DISPOSITION,
                                    buf_text(&response.disposition));
        if (response.cookie.len) {
            MHD_add_response_header(reply, MHD_HTTP_HEADER_SET_COOKIE, buf_text(&response.cookie));
            MHD_add_response_header(reply, MHD_HTTP_HEADER_LOCATION, "./");
        }
        result = MHD_queue_response(connection, response.status, reply);
        MHD_destroy_response(reply);
    }
    buf_done(&response.body);
    buf_done(&response.cookie);
    buf_done(&response.disposition);
    return result;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode what)
{
    struct http_server *server = context;
    if (what == MHD_CONNECTION_NOTIFY_STARTED)
        *slot =
            slots_take(&server->slots,
                       MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        slots_release(&server->slots, *slot);
}

int http_start(int fd, const char *db, const char *token, const struct http_daemon *source,
               struct http_server **ret, struct error *error)
{
    struct http_server *server = malloc(sizeof *server);
    if (!server)
        return error_errno(error, ENOMEM, "cannot start the HTTP server");
    *server = (struct http_server){.db = strdup(db),
                                   .source = *source,
                                   .slots.lock = PTHREAD_MUTEX_INITIALIZER,
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    http_set_token(server, token);
    /* A thread for each connection, so that a slow query never holds up /healthz. */
    if (server->db)
        server->daemon = MHD_start_daemon(
            MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
            on_request, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, SLOT_COUNT,
            MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
            MHD_OPTION_END);
    if (!server->daemon) {
        http_stop(server);
        return error_set(error, "cannot start the HTTP server");
    }
    *ret = server;
    return 0;
}

void http_stop(struct http_server *server)
{
    if (!server)
        return;
    queries_cancel();
    if (server->daemon) {
        /* The socket outlives us, and stopping outright would shut it down for our successor too. */
        int fd = MHD_quiesce_daemon(server->daemon);
        MHD_stop_daemon(server->daemon);
        closep(&fd);
    }
    free(server->db);
    free(server);
}
