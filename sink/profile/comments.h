/* The comments of a profile file, so that they can be written again above what they were about. */
#pragma once

#include "base/buf.h"
#include "base/map.h"

struct comments {
    struct buf all;     /* in order */
    struct map by_line; /* the first that is about each line */
};

/* The source must outlast them. */
void comments_read(struct comments *comments, struct str source);
/* Appends, each after a line break and `indent`, those about this line that have not been written. */
void comments_write(struct comments *comments, uint32_t line, const char *indent, struct buf *out);
/* The same for all up to this line. */
void comments_write_through(struct comments *comments, uint32_t line, const char *indent, struct buf *out);
void comments_done(struct comments *comments);
