/* Removes one sandbox's processes that no remaining event can be about, unless they are near ancestors of
 * others, and then what only they used.
 *
 * An object refers only to those with lower numbers, so one pass from the highest down settles each in turn.
 * The pass is made a slice at a time, and the store may be written between slices. */
#pragma once

#include "base/map.h"
#include "store/database.h"

struct collector {
    int64_t sandbox; /* 0 while there is no pass */
    int64_t ended_before;
    struct buf spans; /* of the events that remain from before then */
    int64_t cursor;
    struct map
        needed; /* numbers below the cursor; for a process, how far it is from one that is needed itself */
    int64_t containers_kept;
};

/* Only a process that ended before that time can go. */
int collector_begin(struct collector *collector, sqlite3 *db, int64_t sandbox, int64_t ended_before,
                    struct error *error);
/* Within a transaction. If that is rolled back, the pass must be given up. */
int collector_step(struct collector *collector, sqlite3 *db, struct error *error);
void collector_done(struct collector *collector);
