/* How many packets have been taken from each sandbox, in memory that outlasts the worker. Set against what
 * the store has, it tells the next worker exactly how many went with this one. */
#pragma once

#include "ingest/batch.h"

struct ledger_entry {
    int64_t token; /* 0 if it is free */
    int64_t key, taken;
    int64_t closing_ticket; /* once the sandbox has ended: it is free when the store has committed this far */
};

struct ledger;

/* Also counts the packets that the last worker was in the middle of receiving. */
int ledger_map(int fd, struct ledger **ret);
/* For batch_init. */
struct mmsghdr *ledger_messages(struct ledger *ledger);

/* NULL if the ledger is full. */
struct ledger_entry *ledger_add(struct ledger *ledger, int64_t token, int64_t key, int64_t taken);
/* The first entry in use at or after `*cursor`, which is moved past it. */
struct ledger_entry *ledger_next(struct ledger *ledger, size_t *cursor);
void ledger_free_committed(struct ledger *ledger, int64_t committed_ticket);

/* As batch_receive, counting the packets on `entry`, which may be NULL. */
bool ledger_receive(struct ledger *ledger, struct ledger_entry *entry, struct batch *batch, int fd);
