/* Recordings in the format of gVisor's tracereplay: a signature, then records of a 64-bit length and that
 * many bytes. The first record is JSON; the rest are packets. */
#pragma once

#include "base/buf.h"
#include "base/log.h"

#define PACKET_SIZE_LIMIT MIB

struct trace_file {
    const char *path;
    struct gzFile_s *file;
    struct buf record;
    uint64_t records;
    bool oversized; /* the last packet was past PACKET_SIZE_LIMIT, and was skipped */
};

/* Takes plain and gzipped files, and "-" for standard input. */
int trace_file_open(struct trace_file *trace, const char *path, struct error *error);
/* 1 with a packet that lasts until the next call, or 0 at the end. */
int trace_file_next(struct trace_file *trace, struct str *ret, struct error *error);
void trace_file_done(struct trace_file *trace);

void trace_add_header(struct buf *out);
void trace_add_record(struct buf *out, struct str record);
