/* A request that is answered only once all that some sandboxes have sent so far has been judged. */
#pragma once

#include "worker/context.h"

struct barrier {
    TAILQ_ENTRY(barrier) link;
    struct worker *worker;
    int64_t token; /* of the sandbox that it names, if any */
    json_t *request;
    int32_t client; /* the supervisor's number for whoever asked */
    int fd;         /* or else where the answer is to be written */
    int body;       /* a question's, or -1 */
    int64_t began;
    unsigned stage; /* for `conclude`, if it has several */
    struct buf marks;
    /* Called on a later turn of the loop. Returns false to be called again on the next. */
    bool (*conclude)(struct barrier *barrier);

    uv_work_t lookup;
    json_t *stored; /* records from the store */
};

/* Takes the message's descriptor. NULL if memory runs out; whoever asked then gives up in time. */
struct barrier *barrier_new(struct worker *worker, struct message *message, json_t *request);
/* A barrier that has not been started, which takes over its request and the duty to answer. */
struct barrier *barrier_hand_on(struct barrier *barrier);
/* Appends the body. -EFBIG past the buffer's limit. */
int barrier_read_body(const struct barrier *barrier, struct buf *out);
void barrier_await_sandbox(struct barrier *barrier, const struct worker_sandbox *sandbox);
/* The worker owns it from here on. Of those that are due, the oldest is concluded first. */
void barrier_start(struct barrier *barrier, bool (*conclude)(struct barrier *barrier));
/* NULL if it has ended. */
struct worker_sandbox *barrier_sandbox(const struct barrier *barrier);
/* Takes the answer. */
void barrier_answer(const struct barrier *barrier, json_t *answer);
void barrier_free(struct barrier *barrier);

/* After each turn of the loop. */
void barriers_advance(struct worker *worker);
void barriers_done(struct worker *worker);
