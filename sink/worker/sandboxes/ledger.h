/* What a worker has done that the store may not know yet, in memory that outlasts it. Set against the store,
 * it tells the next worker exactly how many packets went with this one, and why actions were asked for. */
#pragma once

#include "base/json.h"
#include "ingest/batch.h"

struct ledger_entry {
    int64_t token;              /* 0 if it is free */
    int64_t key, taken, judged; /* the last two count packets */
    int64_t
        closing_sequence; /* once the sandbox has ended: it is free when the store has committed this far */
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
void ledger_free_committed(struct ledger *ledger, int64_t committed_sequence);

/* Keeps a record, which it takes, until the store has committed the commit sequence that ledger_hold_records
 * gives next. With no room left, it is not kept. */
void ledger_keep_record(struct ledger *ledger, json_t *record);
void ledger_hold_records(struct ledger *ledger, int64_t sequence);
/* An array of the last worker's records, which the ledger forgets. */
json_t *ledger_take_records(struct ledger *ledger);

/* As batch_receive, counting the packets on `entry`, which may be NULL. */
bool ledger_receive(struct ledger *ledger, struct ledger_entry *entry, struct batch *batch, int fd);
