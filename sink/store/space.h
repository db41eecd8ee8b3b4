/* What keeps a full disk from costing an alert: two files beside the store, and room taken ahead of need. */
#pragma once

#include "base/common.h"

struct space {
    int file;    /* the store's own; closing it drops SQLite's locks, so it outlasts the connection */
    int reserve; /* holds blocks, to be given up when the disk has no others */
    int tally; /* its size is the number of alerts that could not be stored, which takes no block to write */
    int64_t reserved, tallied;
};

#define SPACE_NONE ((struct space){.file = -1, .reserve = -1, .tally = -1})

/* Opens whichever are not open. Without them the store still works, so nothing is reported. */
void space_open(struct space *space, const char *path);
void space_done(struct space *space);

/* Brings the reserve to this size. False if the disk is too full for that. */
bool space_fill_reserve(struct space *space, int64_t size);
/* Gives some of the reserve back. False if there is none left. */
bool space_release(struct space *space);
/* Takes the blocks for the store's file to grow to this size, so that copying the WAL into it cannot fail.
 * False if the disk is too full for that. */
bool space_allocate(const struct space *space, int64_t size);
void space_set_tally(struct space *space, int64_t count);
