/* Puts questions to the daemon: by its control socket or, with --server, by its API. Each thread needs its
 * own. */
#pragma once

#include <curl/curl.h>

#include "cli/commands.h"
#include "link/question.h"

struct asker {
    const struct config *config;
    CURL *http; /* NULL for the control socket */
    struct curl_slist *headers;
};

int asker_init(struct asker *asker, const struct invocation *invocation);
/* A "failure" is an error here, and the answer is kept. */
int asker_ask(struct asker *asker, struct question *question, struct error *error);
/* The request that begins a call, with the labels and timeout of the options. */
int asker_make_begin(const struct config *config, const char *sandbox, json_t **ret, struct error *error);
void asker_done(struct asker *asker);
