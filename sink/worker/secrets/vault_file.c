#include "worker/secrets/vault_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define VAULT_FORMAT 1
#define HEADER_SIZE ((off_t)sizeof(struct header))

struct header {
    int64_t format, start;
};

void vault_flush(struct vault *vault, int64_t token, struct holdings *holdings)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct buf *lines = &holdings->memory.lines;
    if (!lines->len && !lines->failed)
        return;
    buf_printf(&text, "sandbox %" PRId64 "\n", token);
    buf_add(&text, buf_str(lines));
    if (vault->end && !lines->failed && !text.failed &&
        pwrite(vault->fd, text.data, text.len, vault->end) == (ssize_t)text.len) {
        vault->end += (off_t)text.len;
    } else { /* the next worker must not take part of it for the whole */
        (void)!ftruncate(vault->fd, 0);
        vault->start = vault->end = 0;
    }
    buf_done(lines);
    lines->failed = false;
}

void vault_set_start(struct vault *vault, off_t start)
{
    struct header header = {.format = VAULT_FORMAT, .start = MAX(start, HEADER_SIZE)};
    if (pwrite(vault->fd, &header, sizeof header, 0) != HEADER_SIZE)
        return;
    (void)!fallocate(vault->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, HEADER_SIZE,
                     header.start - HEADER_SIZE);
    vault->start = header.start;
    vault->end = MAX(vault->end, header.start);
}

void vault_read(struct vault *vault, struct buf *out)
{
    struct header header = {0};
    struct stat status = {0};
    bool is_ours = pread(vault->fd, &header, sizeof header, 0) == HEADER_SIZE &&
                   header.format == VAULT_FORMAT && fstat(vault->fd, &status) == 0 &&
                   header.start <= status.st_size;
    size_t size = is_ours ? (size_t)(status.st_size - header.start) : 0;
    out->limit = size + 1;
    void *room = buf_extend(out, size);
    /* A crash may have cut the last line short. */
    const char *last = room && pread(vault->fd, room, size, header.start) == (ssize_t)size
                           ? memrchr(room, '\n', size)
                           : NULL;
    buf_truncate(out, last ? (size_t)(last + 1 - out->data) : 0);
    vault->end = last ? header.start + (off_t)out->len : 0;
    (void)!ftruncate(vault->fd, vault->end);
    vault_set_start(vault, last ? header.start : 0);
}
