#include "worker/sandboxes/ledger.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "link/start.h"

#define RECORD_ROOM (2 * MIB)
/* The low half rises with each change of the layout. A ledger of another format is begun afresh. */
#define LEDGER_FORMAT UINT64_C(0x6c65646700000003)

struct ledger {
    uint64_t format;
    size_t used;
    size_t record_bytes;
    int64_t record_sequence;
    char records[RECORD_ROOM]; /* JSON Lines */
    /* A signal can come between the kernel's taking packets and our counting them, so it writes their lengths
     * here. */
    size_t receiving; /* an entry's index, from 1 */
    int64_t taken_before;
    struct mmsghdr messages[BATCH_PACKETS];
    struct ledger_entry entries[];
};

#define CAPACITY ((LEDGER_SIZE - sizeof(struct ledger)) / sizeof(struct ledger_entry))

int ledger_map(int fd, struct ledger **ret)
{
    struct ledger *ledger = mmap(NULL, LEDGER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ledger == MAP_FAILED)
        return -errno;
    if (ledger->format != LEDGER_FORMAT) {
        ledger->used = ledger->record_bytes = ledger->receiving = 0;
        ledger->record_sequence = 0;
        ledger->format = LEDGER_FORMAT;
    }
    ledger->used = MIN(ledger->used, CAPACITY);
    if (ledger->receiving && ledger->receiving <= ledger->used) {
        struct ledger_entry *entry = &ledger->entries[ledger->receiving - 1];
        entry->taken = ledger->taken_before;
        for (size_t i = 0; i < BATCH_PACKETS; i++)
            entry->taken += ledger->messages[i].msg_len > 0;
    }
    ledger->receiving = 0;
    *ret = ledger;
    return 0;
}

struct mmsghdr *ledger_messages(struct ledger *ledger)
{
    return ledger->messages;
}

struct ledger_entry *ledger_add(struct ledger *ledger, int64_t token, int64_t key, int64_t taken)
{
    size_t at = 0;
    while (at < ledger->used && ledger->entries[at].token)
        at++;
    if (at == CAPACITY)
        return NULL;
    ledger->entries[at] = (struct ledger_entry){.token = token, .key = key, .taken = taken, .judged = taken};
    ledger->used = MAX(ledger->used, at + 1);
    return &ledger->entries[at];
}

struct ledger_entry *ledger_next(struct ledger *ledger, size_t *cursor)
{
    while (*cursor < ledger->used)
        if (ledger->entries[(*cursor)++].token)
            return &ledger->entries[*cursor - 1];
    return NULL;
}

void ledger_free_committed(struct ledger *ledger, int64_t committed_sequence)
{
    struct ledger_entry *entry;
    for (size_t cursor = 0; (entry = ledger_next(ledger, &cursor));)
        if (entry->closing_sequence && entry->closing_sequence <= committed_sequence)
            entry->token = 0;
    while (ledger->used && !ledger->entries[ledger->used - 1].token)
        ledger->used--;
    if (ledger->record_sequence <= committed_sequence)
        ledger->record_bytes = 0;
}

void ledger_keep_record(struct ledger *ledger, json_t *record)
{
    JSON_AUTO json_t *owned = record;
    size_t room = RECORD_ROOM - ledger->record_bytes;
    char *end = ledger->records + ledger->record_bytes;
    size_t len = json_dumpb(owned, end, room, JSON_COMPACT);
    if (!len || len >= room)
        return;
    end[len] = '\n';
    atomic_signal_fence(memory_order_seq_cst);
    ledger->record_bytes += len + 1;
}

void ledger_hold_records(struct ledger *ledger, int64_t sequence)
{
    ledger->record_sequence = sequence;
}

json_t *ledger_take_records(struct ledger *ledger)
{
    json_t *records = json_array();
    struct str rest = {ledger->records, MIN(ledger->record_bytes, RECORD_ROOM)}, line;
    while (str_split(&rest, '\n', &line))
        json_array_append_new(records, json_parse(line));
    ledger->record_bytes = 0;
    return records;
}

bool ledger_receive(struct ledger *ledger, struct ledger_entry *entry, struct batch *batch, int fd)
{
    if (!entry)
        return batch_receive(batch, fd, BATCH_PACKETS);
    batch_clear(batch);
    ledger->taken_before = entry->taken;
    atomic_signal_fence(memory_order_seq_cst);
    ledger->receiving = (size_t)(entry - ledger->entries) + 1;
    bool at_end = batch_receive(batch, fd, BATCH_PACKETS);
    entry->taken += batch->count;
    atomic_signal_fence(memory_order_seq_cst);
    ledger->receiving = 0;
    return at_end;
}
