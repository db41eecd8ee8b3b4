#include "cli/toml.h"

#include "base/json.h"

struct place {
    const char *after_header; /* NULL if there is no such table */
    struct str line, value;   /* of the key, if it is there */
};

static struct str skip_quoting(struct str name)
{
    while (name.len && strchr("\"' \t", name.ptr[0]))
        name = str_skip(name, 1);
    return name;
}

/* A name may be quoted in two ways, or not at all, and be spaced out. */
static bool same_name(struct str first, struct str second)
{
    for (;; first = str_skip(first, 1), second = str_skip(second, 1)) {
        first = skip_quoting(first);
        second = skip_quoting(second);
        if (!first.len || !second.len || first.ptr[0] != second.ptr[0])
            return !first.len && !second.len;
    }
}

static struct place find(struct str text, const char *table, const char *key)
{
    struct place place = {.after_header = *table ? NULL : text.ptr};
    bool is_inside = !*table;
    for (struct str line, name; str_split(&text, '\n', &line);) {
        struct str rest = str_trim(line);
        if (str_starts(rest, STR("[")) && !str_contains(rest, STR(","))) {
            rest = str_skip(rest, 1);
            is_inside = *table && str_split(&rest, ']', &name) && same_name(name, str_of(table));
            place.after_header = is_inside ? line.ptr + line.len : place.after_header;
        } else if (is_inside && str_split(&rest, '=', &name) && same_name(name, str_of(key))) {
            place.line = str_trim(line);
            place.value = str_trim(rest);
        }
    }
    return place;
}

struct str toml_get(struct str text, const char *table, const char *key)
{
    return find(text, table, key).value;
}

void toml_set(struct buf *text, const char *table, const char *key, const char *value)
{
    JSON_AUTO json_t *string = json_text(str_of(value)); /* JSON's quoting serves for TOML too */
    struct buf out = {0};
    struct str all = buf_str(text);
    struct place place = find(all, table, key);
    const char *at = place.line.ptr ? place.line.ptr : place.after_header;
    size_t kept = at ? (size_t)(at - all.ptr) : all.len;
    buf_add(&out, str_head(all, kept));
    if (!at)
        buf_printf(&out, "%s[%s]", all.len ? "\n" : "", table);
    buf_printf(&out, "%s%s = ", *table && !place.line.ptr ? "\n  " : "", key);
    json_add(&out, string);
    buf_puts(&out, !at || (!*table && !place.line.ptr) ? "\n" : "");
    buf_add(&out, str_skip(all, kept + place.line.len));
    out.failed |= text->failed;
    buf_done(text);
    *text = out;
}
