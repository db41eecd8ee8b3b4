/* Chooses which alert an output gets next: the gravest priority first, and within that the sandboxes in turn.
 * It holds a few numbers for each subqueue (see store/queue.h), and no alerts. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "store/queue.h"

struct backlog {
    TAILQ_HEAD(turns, subqueue) turns[PRIORITY_COUNT];
    struct map subqueues;
    int64_t scanned, count;
    struct buf taken; /* the entries since the last backlog_save */
    sqlite3_stmt *read;
};

/* Forgets all that it knew. It must not move afterwards. */
void backlog_start(struct backlog *backlog, int64_t position);
/* Takes in the alerts that have been stored since the last time. */
int backlog_refresh(struct backlog *backlog, sqlite3 *db, const char *output, struct error *error);
/* Returns 0 if there is none. The alert is the caller's. */
int backlog_take(struct backlog *backlog, sqlite3 *db, struct queued_alert *ret, struct error *error);
/* All up to this place have been taken. */
int64_t backlog_position(const struct backlog *backlog);
/* Records that what was taken has been dealt with. */
void backlog_save(struct backlog *backlog, const char *output, struct job *job);
void backlog_done(struct backlog *backlog);
