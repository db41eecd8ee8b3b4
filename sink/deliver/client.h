/* One output's HTTP connection. It follows no redirect, and says nothing that holds a secret. */
#pragma once

#include <curl/curl.h>

#include "deliver/output.h"

struct client {
    const struct output *output;
    CURLM *multi;
    CURL *easy;
    atomic_bool cancelled;
    char curl_error[CURL_ERROR_SIZE];
};

struct reply {
    long status; /* 0 if none came */
    int64_t retry_after;
    struct buf body;
    struct error summary;
};

int client_init(struct client *client, const struct output *output);
/* `path` is appended to the output's URL; `headers` ends with NULL. Free `reply->body` afterwards. */
void client_request(struct client *client, const char *method, const char *path, const char *const *headers,
                    struct str body, struct reply *reply);
/* From any thread: ends the request under way, and all later ones. */
void client_cancel(struct client *client);
/* Strikes the output's secrets from text that a receiver sent. */
void client_scrub(const struct client *client, char *text);
void client_done(struct client *client);
