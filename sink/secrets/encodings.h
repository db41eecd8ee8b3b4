/* Hex and base64, read from any digit on, with no padding. Either letter case, and either alphabet. */
#pragma once

#include "base/str.h"

struct encoding {
    unsigned digit_bits;
    size_t alignments;        /* the digits in a group of whole bytes */
    int (*digit_value)(char); /* -1 if it is no digit */
};

enum { ENCODING_HEX, ENCODING_BASE64, ENCODING_COUNT };
extern const struct encoding encodings[ENCODING_COUNT];

/* How many bytes at the start are digits. */
size_t encoding_run_length(const struct encoding *encoding, struct str text);
/* `room` is as long as `digits`. Bits that make no whole byte are dropped. */
struct str encoding_decode(const struct encoding *encoding, struct str digits, char *room);
