/* The two processes of `sandwatch run`, and what they agree on. */
#pragma once

#include "deliver/output.h"

/* Beside the socket. */
#define CONTROL_SUFFIX ".control"
#define SESSION_SUFFIX ".pod-init.json"
#define TOKEN_SUFFIX ".token"
#define WATCHED_SUFFIX ".watched"

/* The descriptors that a worker starts with. */
enum {
    WORKER_FD_CHANNEL = 3,
    WORKER_FD_VITALS,
    WORKER_FD_POLICY,
    WORKER_FD_STORE_LOCK,
    WORKER_FD_HTTP,
    WORKER_FD_END
};

/* Everything that the daemon takes from the operator's files. */
struct setup {
    struct policy *policy;
    struct outputs outputs;
    const char *token; /* the console's, if it is served */
};

/* As policy_new. A token is made up, beside the socket, if one is needed and `may_create`. */
int setup_load(const struct arguments *arguments, int exported, bool may_create, struct setup *ret,
               struct error *error);
void setup_done(struct setup *setup);

struct path {
    char text[PATH_MAX];
};

struct path beside_socket(const struct config *config, const char *suffix);
int vitals_map(int fd, struct vitals **ret);

int supervisor_run(const struct arguments *arguments, struct error *error);
int worker_run(const struct arguments *arguments, struct error *error);
