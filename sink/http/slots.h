/* Keeps some of the server's connections free, so that slow clients cannot keep out a health check. */
#pragma once

#include <pthread.h>

#include "base/ip.h"

#define SLOT_COUNT 256

struct slots {
    pthread_mutex_t lock;
    struct slot {
        enum { SLOT_FREE, SLOT_WAITING, SLOT_SERVING, SLOT_EVICTED } state;
        int fd; /* our own copy: the server may close its descriptor before it tells us */
        int64_t since;
        struct ip peer; /* zeroed on a unix socket */
    } items[SLOT_COUNT];
};

/* If few are left, shuts down the oldest waiting connection of the peer that has most of those. NULL if none
 * is left. */
struct slot *slots_take(struct slots *slots, int fd);
/* These accept NULL. */
void slots_set_serving(struct slots *slots, struct slot *slot, bool serving);

void slots_release(struct slots *slots, struct slot *slot);
