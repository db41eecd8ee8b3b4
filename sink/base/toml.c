#include "base/toml.h"

#include "base/json.h"

/* A name may be quoted in two ways, or not at all, and be spaced out. */
static void join_names(char out[static TOML_NAME_LIMIT], struct str table, struct str key)
{
    const struct str parts[] = {table, table.len && key.len ? STR(".") : STR(""), key};
    size_t len = 0;
    for (size_t part = 0; part < COUNT(parts); part++)
        for (size_t i = 0; i < parts[part].len && len + 1 < TOML_NAME_LIMIT; i++)
            if (!strchr("\"' \t", parts[part].ptr[i]))
                out[len++] = parts[part].ptr[i];
    out[len] = '\0';
}

bool toml_take_string(struct str *value, struct str *ret)
{
    for (struct str comment; value->len;) {
        char first = value->ptr[0];
        *value = str_skip(*value, 1);
        if (first == '"' || first == '\'')
            return str_split(value, first, ret);
        if (first == '#')
            str_split(value, '\n', &comment);
    }
    return false;
}

/* An array may go on over several lines. */
static size_t value_length(struct str text)
{
    size_t len = 0, kept = 0;
    int depth = 0;
    for (char quote = 0; len < text.len && (text.ptr[len] != '\n' || depth > 0); len++) {
        char c = text.ptr[len];
        if (quote)
            quote = c == quote || (c == '\n' && quote == '#') ? 0 : quote;
        else if (c == '"' || c == '\'' || c == '#')
            quote = c;
        else
            depth += (c == '[') - (c == ']');
        kept = quote == '#' ? kept : len + 1;
    }
    return kept;
}

bool toml_next(struct toml_reader *reader)
{
    for (struct str line, key; str_split(&reader->rest, '\n', &line);) {
        line = str_trim(str_skip_byte_order_mark(line));
        struct str rest = line;
        if (str_starts(line, STR("["))) {
            rest = str_skip(line, 1);
            str_split(&rest, ']', &reader->table);
        } else if (!str_starts(line, STR("#")) && memchr(line.ptr, '=', line.len)) {
            str_split(&rest, '=', &key);
            rest.len = (size_t)(reader->rest.ptr + reader->rest.len - rest.ptr);
            reader->value = str_trim(str_head(rest, value_length(rest)));
            reader->line = (struct str){line.ptr, (size_t)(reader->value.ptr + reader->value.len - line.ptr)};
            join_names(reader->name, reader->table, key);
            reader->rest = str_skip(rest, value_length(rest));
            return true;
        }
    }
    return false;
}

static struct toml_reader find_key(struct str text, const char *table, const char *key)
{
    struct toml_reader reader = {.rest = text};
    char wanted[TOML_NAME_LIMIT];
    join_names(wanted, str_of(table), str_of(key));
    while (toml_next(&reader))
        if (strcmp(reader.name, wanted) == 0)
            return reader;
    return (struct toml_reader){0};
}

struct str toml_get(struct str text, const char *table, const char *key)
{
    return find_key(text, table, key).value;
}

struct str toml_get_string(struct str text, const char *table, const char *key)
{
    struct str value = toml_get(text, table, key), string;
    return toml_take_string(&value, &string) ? string : STR_NONE;
}

/* The end of its header's line; NULL if it has none. */
static const char *find_header(struct str text, const char *table)
{
    char wanted[TOML_NAME_LIMIT], found[TOML_NAME_LIMIT];
    join_names(wanted, str_of(table), STR(""));
    for (struct str line, name; str_split(&text, '\n', &line);) {
        struct str rest = str_skip(str_trim(line), 1);
        if (!str_starts(str_trim(line), STR("[")) || !str_split(&rest, ']', &name))
            continue;
        join_names(found, name, STR(""));
        if (strcmp(found, wanted) == 0)
            return line.ptr + line.len - str_ends(line, STR("\r"));
    }
    return NULL;
}

static bool is_within(const char *name, const char *table)
{
    return str_starts(str_of(name), str_of(table)) && strchr(".", name[strlen(table)]);
}

static bool is_defined_by_keys(struct str text, const char *table)
{
    char wanted[TOML_NAME_LIMIT], header[TOML_NAME_LIMIT];
    join_names(wanted, str_of(table), STR(""));
    for (struct toml_reader reader = {.rest = text}; toml_next(&reader);) {
        join_names(header, reader.table, STR(""));
        if (!is_within(header, wanted) && (is_within(reader.name, wanted) || is_within(wanted, reader.name)))
            return true;
    }
    return false;
}

int toml_set(struct buf *text, const char *table, const char *key, const char *value)
{
    JSON_AUTO json_t *string = json_text(str_of(value)); /* JSON's quoting serves for TOML too */
    struct buf out = {0};
    struct str all = buf_str(text);
    struct toml_reader found = find_key(all, table, key);
    struct str old = value ? found.value : found.line;
    const char *header = *table ? find_header(all, table) : all.ptr, *at = old.ptr ? old.ptr : header;
    if ((!value && !old.ptr) || (value && str_is(toml_get_string(all, table, key), value)))
        return 0;
    if (!at && is_defined_by_keys(all, table))
        return -EINVAL;
    size_t kept = at ? (size_t)(at - all.ptr) : all.len;
    buf_add(&out, str_head(all, kept));
    if (!at)
        buf_printf(&out, "%s[%s]", all.len ? "\n" : "", table);
    if (!old.ptr)
        buf_printf(&out, "%s%s = ", *table ? "\n  " : "", key);
    if (value)
        json_add(&out, string);
    buf_puts(&out, !at || (!*table && !old.ptr) ? "\n" : "");
    buf_add(&out, str_skip(all, kept + old.len));
    out.failed |= text->failed;
    buf_done(text);
    *text = out;
    return 0;
}
