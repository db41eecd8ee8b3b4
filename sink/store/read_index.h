/* Where in a chunk each file was read, so that a search for a file's readers can pass over the other rows.
 *
 * An entry has 16 bits, little endian. The low ten are those of a path's number. The next three, and the last
 * three, are the first and last block of 64 rows in which a path with such a number was read. The eighth
 * block runs to the chunk's end. */
#pragma once

#include "base/buf.h"
#include "store/row.h"

/* Places in a chunk. It is empty if `last` is before `first`. */
struct row_span {
    int64_t first, last;
};

void read_index_add(struct buf *index, const struct row *rows, size_t count);
/* Covers each row that read a path numbered from `lowest` to `highest`. A missing index rules out no row. */
struct row_span read_index_search(struct str index, uint32_t lowest, uint32_t highest);
