#include <stdio.h>

#include "base/assets.h"
#include "http/download.h"
#include "http/metrics.h"
#include "http/queries.h"
#include "http/routes.h"

#define CONSOLE "dashboards/console"

static void serve_asset(struct request *request, const char *path)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    char name[128];
    snprintf(name, sizeof name, CONSOLE "%s", path);
    for (size_t i = 0; i < COUNT(types) && asset_find(name).ptr; i++)
        if (str_ends(str_of(name), str_of(types[i][0]))) {
            respond_with_body(request, MHD_HTTP_OK, types[i][1]);
            buf_add(&request->response.body, asset_find(name));
            return;
        }
    respond_with_error(request, MHD_HTTP_NOT_FOUND, "there is no such page");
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

static void serve_query(struct request *request)
{
    CLEANUP(api_reply_done) struct api_reply reply = {0};
    struct MHD_Response *stream = NULL;
    struct error error;
    struct api_request query = {.db = request->options->db,
                                .route = request->path + strlen("/api/"),
                                .parameters = request->parameters,
                                .counters = request->options->counters};
    int r = json_at(query.parameters, "format") ? download_start(&query, &reply, &stream, &error)
                                                : queries_answer(&query, &reply, &error);
    if (r < 0) {
        respond_with_error(request, status_of(r), error.text);
        return;
    }
    if (!reply.type) {
        respond_with_json(request, MHD_HTTP_OK, reply.json);
        return;
    }
    respond_with_body(request, MHD_HTTP_OK, reply.type);
    request->response.stream = stream;
    request->response.body = reply.file;
    reply.file = (struct buf){0};
    /* The route is one of ours by now. */
    respond_with_header(request, MHD_HTTP_HEADER_CONTENT_DISPOSITION,
                        "attachment; filename=\"sandwatch-%s-%s.%s\"", query.route,
                        time_local(clock_wall(), "%Y%m%dT%H%M%S", 0).text, reply.extension);
}

static void serve_metrics(struct request *request)
{
    respond_with_body(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
    metrics_add(&request->response.body, request->options->counters);
}

void serve_health(struct request *request)
{
    struct response *response = &request->response;
    respond_with_body(request, MHD_HTTP_OK, "text/plain; charset=utf-8");
    if (request->options->counters)
        counters_add_problems(request->options->counters, &response->body);
    response->status = response->body.len ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
    buf_puts(&response->body, response->body.len ? "" : "ok\n");
}

static void serve_front_page(struct request *request)
{
    const char *token = json_str_at(request->parameters, "token").ptr;
    if (request_offers_token(request, token)) { /* the redirect takes it out of the address bar */
        respond_with_body(request, MHD_HTTP_SEE_OTHER, "text/plain");
        respond_with_header(request, MHD_HTTP_HEADER_SET_COOKIE, "%s=%s; Path=/; HttpOnly; SameSite=Lax%s",
                            request_cookie_name(request).text, token,
                            request->options->uses_tls ? "; Secure" : "");
        respond_with_header(request, MHD_HTTP_HEADER_LOCATION, "./");
    } else if (request_is_authorised(request)) {
        serve_asset(request, "/index.html");
    } else {
        serve_asset(request, "/sign-in.html");
        if (token)
            buf_puts(&request->response.body,
                     "<p role=alert>That token is wrong. It may be another console's, or an old one.</p>\n");
        request->response.status = MHD_HTTP_UNAUTHORIZED;
    }
}

static void serve_file(struct request *request)
{
    serve_asset(request, request->path);
}

const struct http_route console_routes[] = {
    {.pattern = "/metrics", .serve = serve_metrics},
    {.pattern = "/healthz", .serve = serve_health},
    {.pattern = "/", .serve = serve_front_page},
    {.pattern = "/api/verdict", .needs_token = true, .serve = serve_verdict},
    {.pattern = "/api/*", .needs_token = true, .serve = serve_query},
    {.pattern = "*", .needs_token = true, .serve = serve_file},
};
