#include "http/rows_file.h"

#include "base/json.h"

int rows_file_init(struct rows_file *file, const char *format, struct error *error)
{
    if (strcmp(format, "csv") == 0)
        *file = (struct rows_file){.type = "text/csv; charset=utf-8", .extension = "csv", .is_csv = true};
    else if (strcmp(format, "json") == 0)
        *file = (struct rows_file){.type = "application/json", .extension = "json"};
    else
        return error_set(error, "format must be csv or json");
    return 0;
}

/* With no row, the headings. */
static void add_line(const json_t *columns, const json_t *row, struct buf *out)
{
    const json_t *name;
    size_t i;
    json_array_foreach (columns, i, name) {
        buf_puts(out, i ? "," : "");
        json_add_csv(out, row ? json_object_get(row, json_string_value(name)) : name);
    }
    buf_add_char(out, '\n');
}

static void begin(struct rows_file *file, const json_t *columns, struct buf *out)
{
    if (file->is_csv)
        add_line(columns, NULL, out);
    else
        buf_puts(out, "[\n");
    file->has_begun = true;
}

void rows_file_add(struct rows_file *file, const json_t *columns, const json_t *row, struct buf *out)
{
    if (!file->has_begun)
        begin(file, columns, out);
    else if (!file->is_csv)
        buf_puts(out, ",\n");
    if (file->is_csv)
        add_line(columns, row, out);
    else
        json_add(out, row);
}

void rows_file_end(struct rows_file *file, const json_t *columns, struct buf *out)
{
    if (!file->has_begun)
        begin(file, columns, out);
    buf_puts(out, file->is_csv ? "" : "\n]\n");
}
