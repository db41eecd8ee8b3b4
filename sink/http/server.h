/* Serves the console, its API, /metrics and /healthz, on threads of its own. */
#pragma once

#include "base/json.h"
#include "base/tcp.h"
#include "config/files.h"
#include "link/counters.h"

#define TOKEN_LIMIT 256

struct http_server;

int token_read(struct files *files, const char *path, const char **ret, struct error *error);

/* All NULL for a console with no daemon. */
struct http_daemon {
    struct counters *counters;
    int (*ask_verdict)(void *context, const json_t *request, json_t **ret);
    void *context;
};

/* Takes the socket. */
int http_start(int fd, const char *db, const char *token, const struct http_daemon *source,
               struct http_server **ret, struct error *error);
void http_set_token(struct http_server *server, const char *token);
void http_stop(struct http_server *server);
