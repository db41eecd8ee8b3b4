/* The vault's file: see worker/secrets/vault.h. */
#pragma once

#include "secrets/holdings.h"

struct vault {
    int fd;
    off_t start, end;     /* the end is 0 while it is not whole */
    struct map inherited; /* by token, a struct buf of lines */
    bool is_synced, has_garbage;
    int64_t next_rewrite;
};

/* Writes the lines that the holdings have gathered. */
void vault_flush(struct vault *vault, int64_t token, struct holdings *holdings);
/* What is before `start` is given up. */
void vault_set_start(struct vault *vault, off_t start);
void vault_read(struct vault *vault, struct buf *out);
