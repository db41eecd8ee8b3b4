#include "ingest/trace_file.h"

#include <endian.h>
#include <zlib.h>

#define SIGNATURE "tracereplay file"
#define RECORD_SIZE_LIMIT (64 * MIB)

static int cut_short(struct trace_file *trace, struct error *error)
{
    int code;
    gzerror(trace->file, &code);
    if (code == Z_ERRNO)
        return error_errno(error, errno, "%s", trace->path);
    return error_set(error, "%s: record %" PRIu64 ": %s", trace->path, trace->records + 1,
                     code == Z_DATA_ERROR ? "the compressed data is damaged" : "the file ends inside it");
}

int trace_file_next(struct trace_file *trace, struct str *ret, struct error *error)
{
    uint64_t size;
    int code, len = gzread(trace->file, &size, sizeof size);
    gzerror(trace->file, &code);
    if (len == 0 && code == Z_OK)
        return 0;
    if (len != sizeof size)
        return cut_short(trace, error);
    size = le64toh(size);
    if (size > RECORD_SIZE_LIMIT)
        return error_set(error, "%s: record %" PRIu64 ": its length, %" PRIu64 ", is impossible", trace->path,
                         trace->records + 1, size);
    trace->oversized = size > PACKET_SIZE_LIMIT;
    do {
        size_t piece = MIN(size, PACKET_SIZE_LIMIT);
        buf_clear(&trace->record);
        void *room = buf_extend(&trace->record, piece);
        if (!room)
            return error_errno(error, ENOMEM, "%s", trace->path);
        if (gzread(trace->file, room, (unsigned)piece) != (int)piece)
            return cut_short(trace, error);
        size -= piece;
    } while (size);
    trace->records++;
    *ret = buf_str(&trace->record);
    return 1;
}

int trace_file_open(struct trace_file *trace, const char *path, struct error *error)
{
    *trace = (struct trace_file){
        .path = path, .file = strcmp(path, "-") ? gzopen(path, "rbe") : gzdopen(dup(STDIN_FILENO), "rb")};
    if (!trace->file)
        return error_errno(error, errno, "%s", path);
    char signature[sizeof SIGNATURE] = "";
    if (gzread(trace->file, signature, sizeof signature - 1) < 0)
        return cut_short(trace, error);
    if (strcmp(signature, SIGNATURE) != 0)
        return error_set(error, "%s: not a trace file: it does not start with \"" SIGNATURE "\"", path);
    struct str settings;
    int r = trace_file_next(trace, &settings, error);
    return r == 0 ? cut_short(trace, error) : MIN(r, 0);
}

void trace_file_done(struct trace_file *trace)
{
    if (trace->file)
        gzclose(trace->file);
    buf_done(&trace->record);
}

void trace_add_header(struct buf *out)
{
    buf_puts(out, SIGNATURE);
    trace_add_record(out, STR("{\"version\":1}"));
}

void trace_add_record(struct buf *out, struct str record)
{
    uint64_t size = htole64(record.len);
    BUF_PUSH(out, size);
    buf_add(out, record);
}
