/* Undoes, all at once, what text goes through on its way to a reader: the escapes of JSON, shells, Python,
 * URLs and HTML, colour codes, and wrapping into lines. It need not be right, only the same for a value as
 * for the output that holds it. */
#pragma once

#include "base/buf.h"

struct decoded {
    size_t consumed; /* at least 1 */
    size_t len;
    char bytes[4];
};

/* How many bytes at the start stand for themselves for certain. */
size_t escapes_plain_length(struct str text);
/* Decodes what follows such a run. */
struct decoded escapes_decode_one(struct str text);
size_t escapes_skip_indent(struct str text, size_t at);
void escapes_decode(struct str text, struct buf *out);
