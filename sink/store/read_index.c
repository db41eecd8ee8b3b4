#include "store/read_index.h"

#include <endian.h>

#define BLOCK_ROWS 64
#define PAST_ANY_CHUNK INT32_MAX

enum { PATH_MASK = 1023, FIRST_SHIFT = 10, LAST_SHIFT = 13, LAST_BLOCK = 7 };

void read_index_add(struct buf *index, const struct row *rows, size_t count)
{
    uint8_t blocks_by_path[PATH_MASK + 1] = {0};
    for (size_t i = 0; i < count; i++)
        if (rows[i].traits >> ROW_EVENT_SHIFT & EVENT_READS_FILE)
            blocks_by_path[rows[i].path & PATH_MASK] |= 1 << MIN(i / BLOCK_ROWS, LAST_BLOCK);
    for (int path = 0; path <= PATH_MASK; path++) {
        unsigned blocks = blocks_by_path[path];
        if (!blocks)
            continue;
        int first = __builtin_ctz(blocks), last = 31 - __builtin_clz(blocks);
        uint16_t entry = htole16(path | first << FIRST_SHIFT | last << LAST_SHIFT);
        BUF_PUSH(index, entry);
    }
}

struct row_span read_index_search(struct str index, uint32_t lowest, uint32_t highest)
{
    if (!index.ptr)
        return (struct row_span){.first = 0, .last = PAST_ANY_CHUNK};
    struct row_span span = {.first = PAST_ANY_CHUNK, .last = -1};
    uint16_t entry;
    for (size_t at = 0; at + sizeof entry <= index.len; at += sizeof entry) {
        memcpy(&entry, index.ptr + at, sizeof entry);
        entry = le16toh(entry);
        if (((entry - lowest) & PATH_MASK) > highest - lowest)
            continue;
        int64_t first = entry >> FIRST_SHIFT & LAST_BLOCK, last = entry >> LAST_SHIFT;
        int64_t last_row = last == LAST_BLOCK ? PAST_ANY_CHUNK : (last + 1) * BLOCK_ROWS - 1;
        span =
            (struct row_span){.first = MIN(span.first, first * BLOCK_ROWS), .last = MAX(span.last, last_row)};
    }
    return span;
}
