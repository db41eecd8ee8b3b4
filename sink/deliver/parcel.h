/* A batch of records on its way to one output, and the protocols that carry it. */
#pragma once

#include "deliver/client.h"

#define PARCEL_SIZE_LIMIT (2 * MIB)

enum record_state { RECORD_PENDING, RECORD_DELIVERED, RECORD_REJECTED };

struct record {
    enum record_state state;
    int64_t place; /* an alert's in the queue, or 0 */
    struct str id, text;
    const char *reason; /* why it was rejected */
};

struct parcel {
    struct arena arena;
    struct buf records;
    size_t size;
    bool one_at_a_time; /* the receiver refused the whole, and we must find which part it meant */
};

enum verdict {
    VERDICT_PROGRESS,
    VERDICT_RETRY,
    VERDICT_PAUSE, /* nothing will be taken until the operator mends something */
};

struct attempt {
    enum verdict verdict;
    int64_t retry_after;
    struct error problem;
};

static inline struct record *parcel_record(const struct parcel *parcel, size_t i)
{
    return i < BUF_COUNT(&parcel->records, struct record) ? &BUF_ITEMS(&parcel->records, struct record)[i]
                                                          : NULL;
}

/* Takes the document. `dataset` and `time` choose its index, so that a resent copy meets the first. */
int parcel_add(struct parcel *parcel, const struct output *output, json_t *document, struct str id,
               const char *dataset, int64_t time, int64_t place);
int parcel_add_alert(struct parcel *parcel, const struct output *output, json_t *alert, int64_t place);
bool parcel_is_full(const struct parcel *parcel, const struct output *output);
bool parcel_is_settled(const struct parcel *parcel);
void parcel_done(struct parcel *parcel);

/* Makes one request, and marks the records that it settles. */
void parcel_send(struct parcel *parcel, struct client *client, struct attempt *ret);
/* What must be done once before the first parcel. */
void receiver_prepare(struct client *client, struct attempt *ret);
