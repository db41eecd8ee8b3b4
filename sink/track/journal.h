/* What the tracker must not lose with its process, as lines of text. Each part of the tracker adds a line
 * when its state changes, and can say all of that state again. pipeline/journal_file.h keeps the lines. */
#pragma once

#include "base/buf.h"

struct journal {
    bool is_kept; /* else nothing is added */
    struct buf lines;
};

#define JOURNAL_ADD(journal, format, ...)                                                                    \
    do {                                                                                                     \
        if ((journal)->is_kept)                                                                              \
            buf_printf(&(journal)->lines, format "\n", __VA_ARGS__);                                         \
    } while (0)

/* Appends a space, and then the text as one word. */
void journal_add_word(struct buf *out, struct str text);
/* Takes the next word off the line, and appends its text. */
void journal_take_word(struct str *line, struct buf *out);
/* False unless the line begins with so many numbers, which it takes off. */
bool journal_take_numbers(struct str *line, int64_t *numbers, size_t count);
