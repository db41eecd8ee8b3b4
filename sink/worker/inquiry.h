/* A request that is answered only once all that some sandboxes have sent so far has been judged. */
#pragma once

#include "worker/context.h"

struct inquiry {
    TAILQ_ENTRY(inquiry) link;
    struct worker *worker;
    int64_t token; /* of the sandbox that it names, if any */
    json_t *request;
    int32_t client; /* the supervisor's number for whoever asked */
    int fd;         /* or else where the answer is to be written */
    int64_t began;
    struct buf marks;
    /* Called on a later turn of the loop. Returns false to be called again on the next. */
    bool (*conclude)(struct inquiry *inquiry);

    uv_work_t lookup;
    json_t *stored; /* records from the store */
};

/* NULL if memory runs out; whoever asked then gives up in time. */
struct inquiry *inquiry_new(struct worker *worker, const struct message *message, json_t *request);
void inquiry_await_sandbox(struct inquiry *inquiry, const struct worker_sandbox *sandbox);
/* The worker owns it from here on. Of those that are due, the oldest is concluded first. */
void inquiry_start(struct inquiry *inquiry, bool (*conclude)(struct inquiry *inquiry));
/* Takes the answer. */
void inquiry_answer(const struct inquiry *inquiry, json_t *answer);
void inquiry_free(struct inquiry *inquiry);

/* After each turn of the loop. */
void inquiries_advance(struct worker *worker);
void inquiries_done(struct worker *worker);
