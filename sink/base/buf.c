#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

void *buf_extend(struct buf *buf, size_t len)
{
    size_t limit = buf->limit ? buf->limit : BUF_DEFAULT_LIMIT;
    if (buf->failed || len > limit - buf->len) {
        buf->failed = true;
        return NULL;
    }
    if (buf->len + len >= buf->capacity) {
        size_t capacity = MAX(buf->len + len + 1, MAX(buf->capacity * 2, 64));
        char *data = realloc(buf->data, capacity);
        if (!data) {
            buf->failed = true;
            return NULL;
        }
        buf->data = data;
        buf->capacity = capacity;
    }
    buf->len += len;
    buf->data[buf->len] = '\0';
    return buf->data + buf->len - len;
}

void buf_add_bytes(struct buf *buf, const void *bytes, size_t len)
{
    void *room = buf_extend(buf, len);
    if (room && len)
        memcpy(room, bytes, len);
}

void buf_add(struct buf *buf, struct str text)
{
    buf_add_bytes(buf, text.ptr, text.len);
}

void buf_add_char(struct buf *buf, char c)
{
    buf_add_bytes(buf, &c, 1);
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, str_of(text));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *room = buf_extend(buf, (size_t)len);
    if (!room)
        return;
    va_start(args, format);
    vsnprintf(room, (size_t)len + 1, format, args);
    va_end(args);
}

void buf_separate(struct buf *buf, const char *separator)
{
    if (buf->len)
        buf_puts(buf, separator);
}

void buf_truncate(struct buf *buf, size_t len)
{
    if (len < buf->len)
        buf->data[buf->len = len] = '\0';
}

void buf_clear(struct buf *buf)
{
    buf_truncate(buf, 0);
    buf->failed = false;
}

void buf_done(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){.limit = buf->limit};
}
