#include "http/server.h"

#include <pthread.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/glob.h"
#include "base/io.h"
#include "http/queries.h"
#include "http/slots.h"
#include "http/tls.h"

#define IDLE_SECONDS 15
#define UPLOAD_TIMEOUT (30 * SECOND)
/* Of all the bodies that a listener is taking or serving. */
#define BODIES_LIMIT (256 * MIB)
#define SHORTEST_TOKEN 8
#define COOKIE "sandwatch_token"

struct http_server {
    struct MHD_Daemon *daemon;
    struct http_options options;
    struct slots slots;
    atomic_size_t body_bytes;
    pthread_mutex_t lock;
    unsigned char token_hash[crypto_generichash_BYTES];
};

/* From a request's headers to its end. */
struct visit {
    struct request request;
    const struct http_route *route;
    int64_t began;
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

bool request_offers_token(const struct request *request, const char *offered)
{
    unsigned char hash[crypto_generichash_BYTES];
    hash_token(offered ? offered : "", hash);
    pthread_mutex_lock(&request->server->lock);
    bool same = sodium_memcmp(hash, request->server->token_hash, sizeof hash) == 0;
    pthread_mutex_unlock(&request->server->lock);
    return same;
}

static const char *header_of(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

struct formatted request_cookie_name(const struct request *request)
{
    const char *host = header_of(request, MHD_HTTP_HEADER_HOST);
    struct formatted name;
    int64_t port = 0;
    (void)str_to_int(str_skip(str_of(host ? strrchr(host, ':') : NULL), 1), &port);
    snprintf(name.text, sizeof name.text, COOKIE "_%" PRId64, port);
    return name;
}

bool request_is_authorised(const struct request *request)
{
    struct str header = str_of(header_of(request, MHD_HTTP_HEADER_AUTHORIZATION));
    return (str_starts(header, STR("Bearer ")) &&
            request_offers_token(request, header.ptr + strlen("Bearer "))) ||
           request_offers_token(request, MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND,
                                                                     request_cookie_name(request).text));
}

void respond_with_body(struct request *request, unsigned status, const char *type)
{
    buf_done(&request->response.body);
    buf_done(&request->response.headers);
    request->response = (struct response){.status = status, .type = type};
}

void respond_with_json(struct request *request, unsigned status, const json_t *body)
{
    respond_with_body(request, status, "application/json");
    json_add(&request->response.body, body);
}

void respond_with_error(struct request *request, unsigned status, const char *message)
{
    JSON_AUTO json_t *body = json_pack("{so}", "error", json_text(str_of(message)));
    respond_with_json(request, status, body);
}

void respond_with_header(struct request *request, const char *name, const char *format, ...)
{
    char value[2 * TOKEN_LIMIT];
    va_list args;
    va_start(args, format);
    vsnprintf(value, sizeof value, format, args);
    va_end(args);
    buf_printf(&request->response.headers, "%s%c%s%c", name, '\0', value, '\0');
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

/* NULL if the path is only for another method. */
static const struct http_route *find_route(const struct http_route *route, const char *method,
                                           const char *path)
{
    bool posts = strcmp(method, "POST") == 0,
         gets = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    for (bool is_known = false; !is_known || strcmp(route->pattern, "*") != 0; route++) {
        bool fits = glob_match(str_of(route->pattern), str_of(path), false);
        if (fits && (route->body_limit ? posts : gets))
            return route;
        if (strcmp(route->pattern, "*") == 0)
            break;
        is_known |= fits;
    }
    return NULL;
}

static void refuse_body(struct visit *visit)
{
    struct error message;
    error_format(&message, "the body is larger than the limit of %s",
                 size_format((int64_t)visit->route->body_limit).text);
    respond_with_error(&visit->request, MHD_HTTP_CONTENT_TOO_LARGE, message.text);
}

/* Leaves a response only if the request is refused. */
static void take_headers(struct visit *visit, const char *method)
{
    struct request *request = &visit->request;
    int64_t length = 0;
    visit->route = find_route(request->options->routes, method, request->path);
    (void)str_to_int(str_of(header_of(request, MHD_HTTP_HEADER_CONTENT_LENGTH)), &length);
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter, request->parameters);
    if (!visit->route)
        respond_with_error(request, MHD_HTTP_METHOD_NOT_ALLOWED,
                           "there is no such route for that method on this listener");
    else if (visit->route->needs_token && !request_is_authorised(request))
        respond_with_error(request, MHD_HTTP_UNAUTHORIZED, "a token is needed");
    else if ((size_t)length > visit->route->body_limit)
        refuse_body(visit);
    else if ((size_t)length + request->server->body_bytes > BODIES_LIMIT ||
             (visit->route->body_limit && (request->body = growing_memory_file("body")) < 0))
        respond_with_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "too many bodies are under way; try again");
}

/* It is too late for a status once a body has begun, so a client that passes a limit is hung up on. */
static bool take_body(struct visit *visit, struct str bytes)
{
    struct request *request = &visit->request;
    request->body_size += bytes.len;
    request->server->body_bytes += bytes.len;
    return request->server->body_bytes <= BODIES_LIMIT && request->body_size <= visit->route->body_limit &&
           clock_steady() - visit->began < UPLOAD_TIMEOUT && write_all(request->body, bytes) == 0;
}

static enum MHD_Result send_response(struct request *request)
{
    static const char *const headers[][2] = {
        {"Content-Security-Policy", "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' "
                                    "data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cache-Control", "no-store"},
    };
    const struct response *response = &request->response;
    struct MHD_Response *reply = response->stream;
    if (!reply && !response->body.failed)
        reply =
            MHD_create_response_from_buffer(response->body.len, response->body.data, MHD_RESPMEM_PERSISTENT);
    if (!reply)
        return MHD_NO;
    for (size_t i = 0; i < COUNT(headers); i++)
        MHD_add_response_header(reply, headers[i][0], headers[i][1]);
    MHD_add_response_header(reply, MHD_HTTP_HEADER_CONTENT_TYPE, response->type);
    if (response->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(reply, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    for (struct str rest = buf_str(&response->headers), name, value;
         str_split(&rest, '\0', &name) && str_split(&rest, '\0', &value);)
        MHD_add_response_header(reply, name.ptr, value.ptr);
    enum MHD_Result result = MHD_queue_response(request->connection, response->status, reply);
    MHD_destroy_response(reply);
    return result;
}

/* A connection that is being served is not shut down to make room for another. */
static void set_serving(const struct request *request, bool serving)
{
    slots_set_serving(
        &request->server->slots,
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        serving);
}

/* It is called with the headers, with each piece of the body, and then once more. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state)
{
    struct http_server *server = context;
    struct visit *visit = *state;
    struct str piece = {upload, *upload_size};
    *upload_size = 0;
    if (!visit) {
        if (!(visit = *state = malloc(sizeof *visit)))
            return MHD_NO;
        *visit = (struct visit){.request = {.server = server,
                                            .options = &server->options,
                                            .connection = connection,
                                            .path = url,
                                            .parameters = json_object(),
                                            .body = -1},
                                .began = clock_steady()};
        take_headers(visit, method);
        if (visit->request.response.status)
            return send_response(&visit->request);
        set_serving(&visit->request, visit->route->needs_token);
        return MHD_YES;
    }
    if (piece.len)
        return take_body(visit, piece) ? MHD_YES : MHD_NO;
    set_serving(&visit->request, true);
    visit->route->serve(&visit->request);
    set_serving(&visit->request, visit->route->needs_token);
    return send_response(&visit->request);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode how)
{
    struct visit *visit = STEAL(*state);
    if (!visit)
        return;
    set_serving(&visit->request, false);
    visit->request.server->body_bytes -= visit->request.body_size;
    respond_with_body(&visit->request, 0, NULL);
    json_decref(visit->request.parameters);
    closep(&visit->request.body);
    free(visit);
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

int http_start(const struct http_options *options, struct http_server **ret, struct error *error)
{
    struct http_server *server = malloc(sizeof *server);
    if (!server)
        return error_errno(error, ENOMEM, "cannot start the HTTP server");
    *server = (struct http_server){
        .options = *options, .slots.lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    server->options.db = strdup(options->db);
    http_set_token(server, STEAL(server->options.token));
    /* A thread for each connection, so that a slow query never holds up /healthz. */
    if (server->options.db)
        server->daemon = MHD_start_daemon(
            MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                (options->uses_tls ? MHD_USE_TLS : 0),
            0, NULL, NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, options->fd,
            MHD_OPTION_CONNECTION_LIMIT, SLOT_COUNT, MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
            MHD_OPTION_NOTIFY_COMPLETED, on_completed, server, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
            options->uses_tls ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, tls_retrieve,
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
    free((char *)server->options.db);
    free(server);
}
