/* A growing buffer with a ceiling. A failed append sets `failed` and later ones do nothing, so callers
 * check once, at the end. The contents always end in a NUL. A zeroed buffer is ready to use. */
#pragma once

#include "base/str.h"

#define BUF_DEFAULT_LIMIT (64 * MIB)

struct buf {
    char *data;
    size_t len, capacity;
    size_t limit; /* 0 means BUF_DEFAULT_LIMIT */
    bool failed;
};

/* Room for `len` more bytes, which count as appended. */
void *buf_extend(struct buf *buf, size_t len);
void buf_add(struct buf *buf, struct str text);
void buf_add_bytes(struct buf *buf, const void *bytes, size_t len);
void buf_add_char(struct buf *buf, char c);
void buf_puts(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2);
/* Appends `separator` unless the buffer is empty. */
void buf_separate(struct buf *buf, const char *separator);
void buf_truncate(struct buf *buf, size_t len);
void buf_clear(struct buf *buf);
void buf_done(struct buf *buf);

static inline const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

static inline struct str buf_str(const struct buf *buf)
{
    return (struct str){buf_text(buf), buf->len};
}

/* A buffer also serves as an array of one type. */
#define BUF_ITEMS(buf, type) ((type *)(void *)(buf)->data)
#define BUF_COUNT(buf, type) ((buf)->len / sizeof(type))
#define BUF_PUSH(buf, item) buf_add_bytes((buf), &(item), sizeof(__typeof__(item)))
