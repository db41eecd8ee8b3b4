/* Keeps the store within its age and size, a little at a time. */
#pragma once

#include "store/store.h"

struct retention {
    struct connection *connection;
    struct store_limits limits;
    int64_t now;
    struct vitals *vitals;
    bool check_age;

    bool removed;   /* something went, so there may be more to do */
    bool over_size; /* it still was, at the last look */
};

/* A transaction of a few milliseconds. On failure the caller rolls back. */
int retention_step(struct retention *retention, struct error *error);
