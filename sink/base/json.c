#include "base/json.h"

#include "base/text.h"

json_t *json_text(struct str text)
{
    if (!text.ptr)
        return json_null();
    CLEANUP(buf_done) struct buf clean = {0};
    text_add_clean(&clean, text);
    return json_stringn_nocheck(buf_text(&clean), clean.len);
}

json_t *json_at(const json_t *object, const char *path)
{
    json_t *value = NULL;
    for (struct str rest = str_of(path), name; str_split(&rest, '.', &name); object = value)
        value = json_object_getn(object, name.ptr, name.len);
    return value;
}

struct str json_str(const json_t *value)
{
    return (struct str){json_string_value(value), json_string_length(value)};
}

struct str json_str_at(const json_t *object, const char *path)
{
    return json_str(json_at(object, path));
}

int64_t json_int_at(const json_t *object, const char *path)
{
    return json_integer_value(json_at(object, path));
}

void json_put(json_t *object, const char *path, json_t *value)
{
    if (!value || json_is_null(value))
        return;
    struct str rest = str_of(path), name = rest;
    while (str_split(&rest, '.', &name) && rest.len) {
        if (!json_object_getn(object, name.ptr, name.len))
            json_object_setn_new(object, name.ptr, name.len, json_object());
        object = json_object_getn(object, name.ptr, name.len);
    }
    json_object_setn_new(object, name.ptr, name.len, value);
}

json_t *json_parse(struct str text)
{
    return text.len ? json_loadb(text.ptr, text.len, JSON_ALLOW_NUL, NULL) : NULL;
}

/* jansson escapes C0 controls, but not C1 or direction overrides. A piece has whole characters. */
static int add_piece(const char *piece, size_t len, void *context)
{
    struct buf *out = context;
    text_add_json(out, (struct str){piece, len});
    return out->failed ? -1 : 0;
}

void json_add(struct buf *out, const json_t *value)
{
    if (json_dump_callback(value, add_piece, out, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) <
        0)
        out->failed = true;
}

void json_add_csv(struct buf *out, const json_t *value)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (!value || json_is_null(value))
        return;
    if (json_is_number(value)) {
        json_add(out, value);
        return;
    }
    if (!json_is_string(value))
        json_add(&text, value);
    text_add_csv(out, json_is_string(value) ? json_str(value) : buf_str(&text));
}
