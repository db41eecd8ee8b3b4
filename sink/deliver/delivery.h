/* A batch of records on its way to one output. */
#pragma once

#include "deliver/client.h"

#define DELIVERY_SIZE_LIMIT (2 * MIB)

/* After this many failures that a request's content may have caused, its alerts make way for others. */
#define DELIVERY_DOUBT_LIMIT 3

enum record_state { RECORD_PENDING, RECORD_DELIVERED, RECORD_REJECTED, RECORD_DEFERRED };

struct record {
    enum record_state state;
    int64_t place; /* an alert's in the queue, or 0 */
    struct str id, text;
    const char *reason; /* why it was rejected */
};

struct delivery {
    struct arena arena;
    struct buf records;
    size_t size;
    unsigned doubts;
    bool one_at_a_time; /* the receiver refused the whole, and we must find which part it meant */
};

enum attempt_result {
    ATTEMPT_PROGRESS,
    ATTEMPT_RETRY,
    ATTEMPT_PAUSE, /* nothing will be taken until the operator mends something */
};

struct attempt {
    enum attempt_result result;
    int64_t retry_after;
    struct error problem;
};

static inline struct record *delivery_record(const struct delivery *delivery, size_t i)
{
    return i < BUF_COUNT(&delivery->records, struct record) ? &BUF_ITEMS(&delivery->records, struct record)[i]
                                                            : NULL;
}

int delivery_add(struct delivery *delivery, const struct output *output, const struct document *document,
                 int64_t place);
int delivery_add_alert(struct delivery *delivery, const struct output *output, json_t *alert, int64_t place);
bool delivery_is_full(const struct delivery *delivery, const struct output *output);
bool delivery_is_settled(const struct delivery *delivery);
void delivery_done(struct delivery *delivery);

/* Makes one request, and marks the records that it settles. */
void delivery_send(struct delivery *delivery, struct client *client, struct attempt *ret);
/* What must be done once before the first delivery. */
void receiver_prepare(struct client *client, struct attempt *ret);

/* What follows is for the output types. */

#define JSON_HEADER "Content-Type: application/json"

/* The pending records that one request carries. Its result is ATTEMPT_PROGRESS until it is set otherwise, and
 * the reply's summary is the problem that is shown. */
struct request {
    struct delivery *delivery;
    struct client *client;
    const struct output *output;
    struct buf records, body; /* the body is their texts, joined */
    struct reply reply;
    enum attempt_result result;
};

/* NULL past the last. */
struct record *request_record(const struct request *request, size_t i);
void request_reject(struct request *request, struct record *record, struct error *reason);
void request_accept_all(struct request *request);
/* For a failure that may be the receiver's fault, or that of something in the request. */
void request_doubt(struct request *request);
/* POSTs the body to the output's URL. */
void request_post(struct request *request, const char *path, const char *const *headers);
/* For an HTTP reply that speaks of the request as a whole. `blames_content` if the fault is in what was sent.
 */
void request_settle_by_status(struct request *request, bool blames_content);
/* Whether the same request may well succeed later. */
bool http_status_is_passing(int64_t status);
