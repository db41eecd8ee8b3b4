/* Operators who are connected to the control socket. Each is given one JSON reply. */
#pragma once

#include "supervisor/sandboxes/sandbox.h"

struct control_client {
    LIST_ENTRY(control_client) link;
    struct supervisor *supervisor;
    uv_poll_t poll;
    int fd, attachment; /* the last is for the worker, or -1 */
    uid_t uid;
    enum {
        CLIENT_ASKING,
        CLIENT_AWAITS_SWEEP,
        CLIENT_AWAITS_OUTCOME,
        CLIENT_AWAITS_WORKER,
        CLIENT_AWAITS_RELOAD
    } state;
    int32_t number;
    struct buf request; /* while it waits for a sweep */
    int64_t deadline;   /* for its request */
    enum action action;
    uint64_t awaited_sweep;
    int64_t token;
};

/* Takes the reply, and ends the client. */
void client_answer(struct control_client *client, json_t *reply);
void client_refuse(struct control_client *client, const char *why);
/* The same, for a state that will pass. */
void client_put_off(struct control_client *client);
/* Passes on the worker's answer. */
void clients_relay(struct supervisor *supervisor, int32_t number, struct str answer);
/* Answers those whose reload began after they asked. `failure` is NULL if it worked. */
void clients_report_reload(struct supervisor *supervisor, const char *failure);
void clients_worker_gone(struct supervisor *supervisor);
/* Answers those who asked for this action. Returns one's uid, or -1. */
int64_t clients_report(const struct supervised *sandbox, enum action action, const struct outcome *outcome);

/* The body may end the client. */
#define FOR_EACH_CLIENT(client, supervisor)                                                                  \
    for (struct control_client * (client) = LIST_FIRST(&(supervisor)->clients), *next_;                      \
         (client) && (next_ = LIST_NEXT((client), link), true); (client) = next_)
