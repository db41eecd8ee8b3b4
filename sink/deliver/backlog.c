#include "deliver/backlog.h"

struct subqueue {
    TAILQ_ENTRY(subqueue) link;
    struct queue_entry next;
    int64_t count;
};

static uint64_t key_of(struct queue_entry entry)
{
    return (uint64_t)entry.sandbox * PRIORITY_COUNT + entry.priority;
}

void backlog_start(struct backlog *backlog, int64_t position)
{
    backlog_done(backlog);
    backlog->scanned = position;
    for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++)
        TAILQ_INIT(&backlog->turns[priority]);
}

static int add_entry(void *context, struct queue_entry entry)
{
    struct backlog *backlog = context;
    struct subqueue *subqueue =
        map_get_or_add(&backlog->subqueues, key_of(entry), sizeof *subqueue, SIZE_MAX);
    if (!subqueue)
        return -ENOMEM;
    if (!subqueue->next.place) {
        subqueue->next = entry;
        TAILQ_INSERT_TAIL(&backlog->turns[entry.priority], subqueue, link);
    }
    subqueue->count++;
    backlog->count++;
    return 0;
}

int backlog_refresh(struct backlog *backlog, sqlite3 *db, const char *output, struct error *error)
{
    return queue_scan(db, output, &backlog->scanned, add_entry, backlog, error);
}

/* Retention may have removed some that were counted. */
static void end_turn(struct backlog *backlog, struct subqueue *subqueue, int64_t next)
{
    struct turns *turns = &backlog->turns[subqueue->next.priority];
    int64_t gone = next ? 1 : subqueue->count;
    TAILQ_REMOVE(turns, subqueue, link);
    backlog->count -= gone;
    subqueue->count -= gone;
    subqueue->next.place = next;
    if (next)
        TAILQ_INSERT_TAIL(turns, subqueue, link);
    else
        free(map_remove(&backlog->subqueues, key_of(subqueue->next)));
}

int backlog_take(struct backlog *backlog, sqlite3 *db, struct queued_alert *ret, struct error *error)
{
    for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++)
        for (struct subqueue *subqueue; (subqueue = TAILQ_FIRST(&backlog->turns[priority]));) {
            struct queue_entry entry = subqueue->next;
            int found = queue_read(db, &backlog->read, entry, backlog->scanned, ret, error);
            TRY(found);
            end_turn(backlog, subqueue, found ? ret->next : 0);
            if (!found)
                continue;
            entry.place = ret->place;
            BUF_PUSH(&backlog->taken, entry); /* without it, the alert may be sent twice */
            return 1;
        }
    return 0;
}

int64_t backlog_position(const struct backlog *backlog)
{
    const struct subqueue *subqueue;
    int64_t position = backlog->scanned;
    MAP_FOREACH (subqueue, &backlog->subqueues)
        position = MIN(position, subqueue->next.place - 1);
    return position;
}

void backlog_save(struct backlog *backlog, const char *output, struct job *job)
{
    const struct queue_entry *taken = BUF_ITEMS(&backlog->taken, const struct queue_entry);
    int64_t position = backlog_position(backlog);
    for (size_t i = 0; i < BUF_COUNT(&backlog->taken, struct queue_entry); i++)
        if (taken[i].place > position)
            job_add(job, PUT_SUBQUEUE,
                    CELLS(cell_text(str_of(output)), cell_int(taken[i].sandbox),
                          cell_text(str_of(priority_names[taken[i].priority])), cell_int(taken[i].place)));
    job_add(job, CLEAR_SUBQUEUES, CELLS(cell_text(str_of(output)), cell_int(position)));
    buf_done(&backlog->taken);
}

void backlog_done(struct backlog *backlog)
{
    map_free_values(&backlog->subqueues);
    buf_done(&backlog->taken);
    sqlite3_finalize(backlog->read);
    *backlog = (struct backlog){0};
}
