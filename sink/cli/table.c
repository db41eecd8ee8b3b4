#include "cli/table.h"

#include "base/io.h"

#define SAMPLE_ROWS 200
#define WRITE_SIZE (32 * KIB)
#define WIDTH_LIMIT 48

int print(const struct buf *text, struct error *error)
{
    int r = text->failed ? -ENOMEM : write_all(STDOUT_FILENO, buf_str(text));
    return r < 0 ? error_errno(error, r, "cannot write the output") : 0;
}

int print_json(const json_t *value, struct error *error)
{
    CLEANUP(buf_done) struct buf line = {.limit = 1024 * MIB};
    json_add(&line, value);
    buf_add_char(&line, '\n');
    return print(&line, error);
}

int read_format(struct invocation *invocation, enum format last, enum format *ret)
{
    static const char *const names[] = {"table", "json", "csv", "html"};
    static const char *const choices[] = {[FORMAT_JSON] = "text or json",
                                          [FORMAT_CSV] = "table, json or csv",
                                          [FORMAT_HTML] = "text, json or html"};
    const char *name = invocation->config->format;
    int format = !name || strcmp(name, "text") == 0 ? FORMAT_TABLE : str_index(str_of(name), names, last + 1);
    bool unsuitable = format < 0 || (format == FORMAT_CSV && last == FORMAT_HTML);
    /* The config file's choice is meant for the commands that can honour it. */
    if (unsuitable && !arguments_have(invocation->arguments, "format") &&
        str_index(str_of(name), names, COUNT(names)) >= 0)
        format = FORMAT_TABLE;
    else if (unsuitable)
        return usage_error(invocation, "the format must be %s, not '%s'", choices[last], name);
    *ret = (enum format)format;
    return 0;
}

int table_init(struct table *table, struct invocation *invocation, const char *for_people,
               const char *for_programs)
{
    *table = (struct table){.columns = json_array(),
                            .waiting = json_array(),
                            .out.limit = 1024 * MIB,
                            .error = invocation->error};
    TRY(read_format(invocation, FORMAT_CSV, &table->format));
    for (struct str rest = str_of(table->format == FORMAT_CSV && for_programs ? for_programs : for_people),
                    name;
         str_split(&rest, ' ', &name);)
        json_array_append_new(table->columns, json_text(name));
    return 0;
}

static void add_cell(const struct table *table, const json_t *row, size_t column, struct buf *out)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct str name = json_str(json_array_get(table->columns, column)), heading = name;
    if (!table->plain_names && str_contains(name, STR("=")))
        str_split(&name, '=', &heading);
    const json_t *value = json_object_getn(row, name.ptr, name.len);
    bool for_people = table->format == FORMAT_TABLE;
    if (row && !for_people) {
        json_add_csv(out, value);
        return;
    }
    if (!row)
        buf_add(&text, heading);
    else if (!value || json_is_null(value))
        buf_puts(&text, "-");
    else if (json_is_string(value))
        buf_add(&text, json_str(value));
    else if (json_is_integer(value) && str_ends(name, STR("_ns")) &&
             json_integer_value(value) > 20 * (365 * DAY))
        buf_puts(&text, time_local(json_integer_value(value), "%F %T", 3).text);
    else
        json_add(&text, value);
    for (size_t i = 0; !row && for_people && i < text.len; i++)
        text.data[i] =
            (char)(text.data[i] >= 'a' && text.data[i] <= 'z' ? text.data[i] - 'a' + 'A' : text.data[i]);
    (for_people ? text_add_printable : text_add_csv)(out, buf_str(&text));
}

/* NULL is the row of headings. */
static void add_row(struct table *table, const json_t *row)
{
    size_t count = json_array_size(table->columns);
    for (size_t column = 0; column < count; column++) {
        size_t start = table->out.len, wanted = column < TABLE_COLUMN_LIMIT ? table->widths[column] : 0;
        add_cell(table, row, column, &table->out);
        size_t width = text_width(str_skip(buf_str(&table->out), start));
        if (column + 1 == count)
            buf_add_char(&table->out, '\n');
        else if (table->format == FORMAT_CSV)
            buf_add_char(&table->out, ',');
        else
            buf_printf(&table->out, "%*s", (int)(wanted - MIN(wanted, width)) + 2, "");
    }
}

static void start(struct table *table)
{
    CLEANUP(buf_done) struct buf cell = {0};
    table->started = true;
    for (size_t i = 0; i <= json_array_size(table->waiting); i++) /* one past the end gives the headings */
        for (size_t column = 0; column < MIN(json_array_size(table->columns), TABLE_COLUMN_LIMIT); column++) {
            buf_clear(&cell);
            add_cell(table, json_array_get(table->waiting, i), column, &cell);
            table->widths[column] = MAX(table->widths[column], MIN(text_width(buf_str(&cell)), WIDTH_LIMIT));
        }
    add_row(table, NULL);
    for (size_t i = 0; i < json_array_size(table->waiting); i++)
        add_row(table, json_array_get(table->waiting, i));
    json_array_clear(table->waiting);
}

int table_add(void *context, json_t *row)
{
    struct table *table = context;
    table->rows++;
    if (table->format == FORMAT_JSON) {
        json_add(&table->out, table->json_part ? json_at(row, table->json_part) : row);
        buf_add_char(&table->out, '\n');
    } else if (table->started) {
        add_row(table, row);
    } else if (json_array_append(table->waiting, row) < 0) {
        return error_errno(table->error, ENOMEM, "cannot write the output");
    } else if (json_array_size(table->waiting) >= SAMPLE_ROWS) {
        start(table);
    }
    return 0;
}

int table_add_new(struct table *table, json_t *row)
{
    JSON_AUTO json_t *owned = row;
    return table_add(table, owned);
}

int table_flush(struct table *table)
{
    if (!table->started && table->format != FORMAT_JSON)
        start(table);
    TRY(print(&table->out, table->error));
    buf_clear(&table->out);
    return 0;
}

int table_pause(void *context)
{
    struct table *table = context;
    return table->out.len >= WRITE_SIZE ? table_flush(table) : 0;
}

void table_done(struct table *table)
{
    json_decref(table->columns);
    json_decref(table->waiting);
    buf_done(&table->out);
}
