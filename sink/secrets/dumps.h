/* Reads bytes that are spelled out one or two at a time, as xxd, hexdump and od do, or as the items of a
 * list. Offsets and whatever else is between them are passed over. */
#pragma once

#include "base/buf.h"

enum dump_kind {
    DUMP_OF_HEX,
    DUMP_OF_SWAPPED_HEX,
    DUMP_OF_DECIMALS,
    DUMP_OF_CHARACTERS,
    DUMP_OF_LISTED_CHARACTERS,
    DUMP_KIND_COUNT
};

struct dump {
    struct buf bytes;
    struct buf words; /* for each byte, a struct dump_word */
};

/* Where in the text a byte is spelled. */
struct dump_word {
    uint32_t start, end;
};

void dump_read(struct dump *dump, enum dump_kind kind, struct str text);
/* Where the column of text ends that follows the word which ends at `at`; or `at`, if there is none. */
size_t dump_skip_text_column(struct str text, size_t at);
void dump_done(struct dump *dump);
