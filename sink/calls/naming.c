#include "calls/naming.h"

#include "base/map.h"
#include "base/text.h"
#include "link/call.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define ID_PUNCTUATION "._:@+=/|-"
#define LABEL_COUNT_LIMIT 16
#define LABEL_KEY_LIMIT 63
#define LABEL_VALUE_LIMIT 256

static bool is_made_of(struct str text, const char *characters)
{
    for (size_t i = 0; i < text.len; i++)
        if (!text.ptr[i] || !strchr(characters, text.ptr[i]))
            return false;
    return text.len > 0;
}

int call_check_id(struct str id, const char *source, struct error *error)
{
    if (id.len <= CALL_ID_LIMIT && is_made_of(id, LETTERS_AND_DIGITS ID_PUNCTUATION))
        return 0;
    return error_set(
        error, "%s: '%.*s' is not a call's id, which is 1 to %d letters, digits or any of " ID_PUNCTUATION,
        source, STR_ARG(str_head(id, CALL_ID_LIMIT + 1)), CALL_ID_LIMIT);
}

struct str call_id_of_traceparent(struct str header)
{
    struct str version = STR_NONE, id = STR_NONE;
    str_split(&header, '-', &version);
    str_split(&header, '-', &id);
    bool is_valid = version.len == 2 && id.len == 32 && is_made_of(id, "0123456789abcdef") &&
                    !is_made_of(id, "0") && header.len;
    return is_valid ? id : STR_NONE;
}

int call_add_label(json_t *labels, struct str label, const char *source, struct error *error)
{
    struct str value = label, key = STR_NONE;
    str_split(&value, '=', &key);
    key = str_trim(key);
    value = str_or(str_trim(value), STR(""));
    if (!str_contains(label, STR("=")) || key.len > LABEL_KEY_LIMIT ||
        !is_made_of(key, LETTERS_AND_DIGITS "._/-"))
        return error_set(error,
                         "%s: '%.*s' is not KEY=VALUE, with a key of 1 to %d letters, digits or any of ._/-",
                         source, STR_ARG(str_head(label, 80)), LABEL_KEY_LIMIT);
    if (value.len > LABEL_VALUE_LIMIT || !text_is_clean(value))
        return error_set(error, "%s: the value of '%.*s' must be UTF-8, and at most %d bytes", source,
                         STR_ARG(key), LABEL_VALUE_LIMIT);
    json_object_setn_new(labels, key.ptr, key.len, json_text(value));
    if (json_object_size(labels) > LABEL_COUNT_LIMIT)
        return error_set(error, "%s: a call may have at most %d labels", source, LABEL_COUNT_LIMIT);
    return 0;
}

int64_t call_command_hash(struct str container, const json_t *args)
{
    CLEANUP(buf_done) struct buf text = {0};
    buf_add(&text, container);
    json_add(&text, args);
    return (int64_t)(lasting_hash(buf_str(&text)) >> 1);
}
