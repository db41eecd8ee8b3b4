/* Serves the console, its API, /metrics and /healthz, on threads of its own. */
#pragma once

#include "base/files.h"
#include "base/tcp.h"
#include "base/vitals.h"

#define TOKEN_LIMIT 256

struct http_server;

int token_read(struct files *files, const char *path, const char **ret, struct error *error);

/* Takes the socket. Without `vitals`, there is no daemon to report on. */
int http_start(int fd, const char *db, const char *token, struct vitals *vitals, struct http_server **ret,
               struct error *error);
void http_set_token(struct http_server *server, const char *token);
void http_stop(struct http_server *server);
