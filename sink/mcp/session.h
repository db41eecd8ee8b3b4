/* What becomes of each line between an MCP client and its server. Each direction has a thread, and an asker.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "link/question.h"

#define MCP_LINE_LIMIT (16 * MIB)
#define MCP_EARLY_LOG_LIMIT MIB

/* One thread's way to the daemon. `ask` and `make_begin` are as in cli/asker.h. */
struct mcp_link {
    struct mcp_session *session;
    int (*ask)(void *context, struct question *question, struct error *error);
    int (*make_begin)(void *context, json_t **ret, struct error *error);
    void *context;
};

struct mcp_session {
    int64_t timeout;
    _Atomic int64_t patient_until; /* for the sandbox, which the server's command may be starting */
    atomic_bool has_found_sandbox, server_has_ended;
    /* Until then the server is starting. What it loads then, such as its own keys, is no call's doing. */
    atomic_bool server_has_answered;

    pthread_mutex_t lock; /* for `requests` and `early_log` */
    struct buf early_log; /* to screen it would begin a call */
    json_t *requests;     /* those that await an answer, by key: "call", "deadline" and "failure" */

    struct mcp_pipe {
        pthread_mutex_t lock;
        int fd;
    } to_client, to_server;
};

/* A line is missing if it was over the limit. */
void mcp_from_client(const struct mcp_link *link, struct str line);
void mcp_from_server(const struct mcp_link *link, struct str line);
void mcp_from_server_log(const struct mcp_link *link, struct str lines);
/* Answers the requests that have run out of time, or all of them once the server has ended. */
void mcp_tick(const struct mcp_link *link);
