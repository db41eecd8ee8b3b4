/* Rows of JSON as a file to download: CSV, or one JSON array. */
#pragma once

#include <jansson.h>

#include "base/buf.h"
#include "base/log.h"

struct rows_file {
    const char *type, *extension;
    bool is_csv, has_begun;
};

int rows_file_init(struct rows_file *file, const char *format, struct error *error);
/* `columns` is an array of the members' names. */
void rows_file_add(struct rows_file *file, const json_t *columns, const json_t *row, struct buf *out);
void rows_file_end(struct rows_file *file, const json_t *columns, struct buf *out);
