#include "mcp/message.h"

#include <sodium.h>

#define BATCH_LIMIT 256
#define ID_LIMIT KIB

/* Takes what comes before the next `separator` that is not within a string or brackets. */
static int take_until(struct str *rest, char separator, struct str *ret)
{
    size_t depth = 0, at = 0;
    bool in_string = false;
    for (; at < rest->len && (in_string || depth || rest->ptr[at] != separator); at++) {
        char c = rest->ptr[at];
        in_string ^= c == '"';
        if (in_string)
            at += c == '\\';
        else if (c == '{' || c == '[')
            depth++;
        else if ((c == '}' || c == ']') && depth-- == 0)
            return -EINVAL;
    }
    *ret = str_trim(str_head(*rest, at));
    *rest = str_skip(*rest, at + 1);
    return in_string || depth || !ret->len ? -EINVAL : 0;
}

/* Missing unless the text is within that pair. */
static struct str inside(struct str text, const char brackets[static 2])
{
    bool fits = text.len >= 2 && text.ptr[0] == brackets[0] && text.ptr[text.len - 1] == brackets[1];
    return fits ? str_trim((struct str){text.ptr + 1, text.len - 2}) : STR_NONE;
}

static int take_member(struct str *members, struct str *name, struct str *value)
{
    TRY(take_until(members, ':', name));
    *name = inside(*name, "\"\"");
    return name->ptr ? take_until(members, ',', value) : -EINVAL;
}

struct str rpc_member(struct str object, const char *name)
{
    for (struct str members = inside(object, "{}"), each, value; take_member(&members, &each, &value) == 0;)
        if (str_is(each, name))
            return value;
    return STR_NONE;
}

static int add_message(struct str text, struct buf *out)
{
    struct rpc_message message = {.text = text};
    struct str members = inside(text, "{}"), name, value;
    do {
        TRY(take_member(&members, &name, &value));
        if (str_is(name, "id") && !str_is(value, "null"))
            message.id = value;
        else if (str_is(name, "method"))
            message.method = value;
        else if (str_is(name, "params"))
            message.params = value;
    } while (members.len);
    BUF_PUSH(out, message);
    return out->failed || BUF_COUNT(out, struct rpc_message) > BATCH_LIMIT ? -EINVAL : 0;
}

int rpc_split(struct str line, struct buf *out, bool *is_batch)
{
    struct str items = inside(str_trim(line), "[]"), item;
    *is_batch = items.len;
    if (!*is_batch)
        return add_message(str_trim(line), out);
    while (items.len) {
        TRY(take_until(&items, ',', &item));
        TRY(add_message(item, out));
    }
    return 0;
}

static json_t *parse_scalar(struct str text)
{
    return text.ptr && text.len <= ID_LIMIT ? json_loadb(text.ptr, text.len, JSON_DECODE_ANY, NULL) : NULL;
}

bool rpc_has_method(const struct rpc_message *message, const char *method)
{
    JSON_AUTO json_t *name = parse_scalar(message->method);
    return str_is(json_str(name), method);
}

char *rpc_key_of(struct str id)
{
    JSON_AUTO json_t *value = parse_scalar(id);
    return json_is_string(value) || json_is_number(value) ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
}

enum rpc_failure rpc_failure_for(const struct rpc_message *request)
{
    JSON_AUTO json_t *meta = json_parse(rpc_member(request->params, "_meta"));
    if (!rpc_has_method(request, "tools/call"))
        return FAILS_WITH_ERROR;
    return json_object_get(meta, "io.modelcontextprotocol/protocolVersion") ? FAILS_WITH_TYPED_RESULT
                                                                            : FAILS_WITH_RESULT;
}

void rpc_add_failure(struct buf *out, const char *key, enum rpc_failure how, int code, struct str reason)
{
    JSON_AUTO json_t *message = json_pack("{ss,so?}", "jsonrpc", "2.0", "id", parse_scalar(str_of(key)));
    if (how == FAILS_WITH_ERROR)
        json_put(message, "error", json_pack("{si,so}", "code", code, "message", json_text(reason)));
    else
        json_put(message, "result",
                 json_pack("{s[{ss,so}],sb,ss*}", "content", "type", "text", "text", json_text(reason),
                           "isError", true, "resultType",
                           how == FAILS_WITH_TYPED_RESULT ? "complete" : NULL));
    json_add(out, message);
}

/* Leaves of such a member only its first marker, as base64. */
static bool mend_base64(json_t *object, const char *name)
{
    char encoded[sodium_base64_ENCODED_LEN(KIB, sodium_base64_VARIANT_ORIGINAL)];
    struct str text = json_str_at(object, name);
    const char *start = text.ptr ? strchr(text.ptr, '[') : NULL;
    if (!start)
        return false;
    sodium_bin2base64(encoded, sizeof encoded, (const unsigned char *)start,
                      MIN(strcspn(start, "]") + 1, KIB), sodium_base64_VARIANT_ORIGINAL);
    json_put(object, name, json_string(encoded));
    return true;
}

static bool mend(json_t *value)
{
    struct str type = json_str_at(value, "type");
    bool has_changed = (json_at(value, "uri") && mend_base64(value, "blob")) ||
                       ((str_is(type, "image") || str_is(type, "audio")) && mend_base64(value, "data"));
    const char *name;
    json_t *each;
    json_object_foreach (value, name, each)
        has_changed |= mend(each);
    for (size_t i = 0; i < json_array_size(value); i++)
        has_changed |= mend(json_array_get(value, i));
    return has_changed;
}

void rpc_add_redacted(struct buf *out, struct str text)
{
    JSON_AUTO json_t *message = json_parse(text);
    if (mend(message))
        json_add(out, message);
    else
        buf_add(out, text);
}
