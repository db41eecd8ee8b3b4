/* One output's connection, which is kept between requests. It follows no redirect, and says nothing that
 * holds a secret. */
#pragma once

#include <curl/curl.h>

#include "deliver/output.h"

struct client {
    const struct output *output;
    CURLM *multi;
    CURL *easy;
    void *stream_context; /* NULL while replies' bodies are collected */
    atomic_bool cancelled;
    char curl_error[CURL_ERROR_SIZE];
    char uuid[UUID_SIZE]; /* for a receiver that tells its clients apart */
};

struct reply {
    long status; /* 0 if none came */
    int64_t retry_after;
    struct buf body;
    struct error summary;
};

int client_init(struct client *client, const struct output *output);
/* From now on, replies' bodies go there as they come. */
void client_stream_to(struct client *client, curl_write_callback receive, void *context);

struct http_request {
    const char *method;
    struct str url;
    const char *path;           /* optional; it is appended to the URL's own */
    const char *const *headers; /* it ends with NULL; the user's own replace those of the same name */
    struct str body;
};

/* Free `reply->body` afterwards. */
void client_request(struct client *client, const struct http_request *request, struct reply *reply);
/* Runs the transfer that has been set up on the easy handle, which then stays in the multi handle. */
int client_perform(struct client *client, struct error *error);
/* Waits for the descriptor's events, or with -1 just waits. Fails at the deadline, or once cancelled. */
int client_wait(struct client *client, int fd, short events, int64_t deadline);
/* From any thread: ends the request under way, and all later ones. */
void client_cancel(struct client *client);
/* Strikes the output's secrets from text that a receiver sent. */
void client_scrub(const struct client *client, char *text);
void client_done(struct client *client);
