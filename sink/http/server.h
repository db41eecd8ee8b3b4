/* An HTTP listener with a token, on threads of its own. */
#pragma once

#include <microhttpd.h>

#include "base/json.h"
#include "base/tcp.h"
#include "config/files.h"
#include "link/counters.h"

#define TOKEN_LIMIT 256

struct http_server;

struct response {
    unsigned status;
    const char *type;
    struct buf body;
    struct buf headers;          /* names and values by turns, each ending in a NUL */
    struct MHD_Response *stream; /* in place of the body */
};

/* One request, being served. */
struct request {
    struct http_server *server;
    const struct http_options *options;
    struct MHD_Connection *connection;
    const char *path;
    json_t *parameters;
    int body; /* a file in memory, for a POST; or -1 */
    size_t body_size;
    struct response response;
};

/* The first whose pattern fits the path is taken. A table ends with "*". */
struct http_route {
    const char *pattern;
    bool needs_token;
    size_t body_limit; /* if it has one, it is for POST and not for GET */
    void (*serve)(struct request *request);
};

struct http_options {
    int fd;
    const struct http_route *routes;
    const char *db, *token;
    bool uses_tls; /* see http/tls.h */
    /* These are NULL for a console with no daemon. `ask` is as questions_ask. */
    struct counters *counters;
    int (*ask)(void *context, const json_t *question, int body, json_t **ret);
    void *context;
};

int token_read(struct files *files, const char *path, const char **ret, struct error *error);

/* Takes the socket. */
int http_start(const struct http_options *options, struct http_server **ret, struct error *error);
void http_set_token(struct http_server *server, const char *token);
void http_stop(struct http_server *server);

/* For the routes. */
bool request_offers_token(const struct request *request, const char *offered);
/* By its header, or the console's cookie. */
bool request_is_authorised(const struct request *request);
/* A browser shares cookies between the ports of a host, so each console has a name of its own. */
struct formatted request_cookie_name(const struct request *request);
void respond_with_body(struct request *request, unsigned status, const char *type);
void respond_with_json(struct request *request, unsigned status, const json_t *body);
void respond_with_error(struct request *request, unsigned status, const char *message);
void respond_with_header(struct request *request, const char *name, const char *format, ...) PRINTF(3);
