#include <ctype.h>
#include <sodium.h>

#include "base/path.h"
#include "language/operand.h"

#define OPTION_LIMIT 256

static struct str change_case(struct str text, struct arena *scratch, int (*change)(int))
{
    struct str copy = arena_copy(scratch, text);
    for (size_t i = 0; i < copy.len; i++)
        ((char *)copy.ptr)[i] = (char)change((unsigned char)copy.ptr[i]);
    return copy;
}

static struct str to_lower(struct str text, struct arena *scratch)
{
    return change_case(text, scratch, tolower);
}

static struct str to_upper(struct str text, struct arena *scratch)
{
    return change_case(text, scratch, toupper);
}

static struct str base_name(struct str text, struct arena *scratch)
{
    return path_basename(text);
}

static struct str unchanged(struct str text, struct arena *scratch)
{
    return text;
}

static struct str decode_base64(struct str text, struct arena *scratch)
{
    static const int variants[] = {sodium_base64_VARIANT_ORIGINAL_NO_PADDING,
                                   sodium_base64_VARIANT_URLSAFE_NO_PADDING};
    unsigned char *bytes = arena_alloc(scratch, text.len + 1);
    size_t len;
    for (size_t i = 0; bytes && i < COUNT(variants); i++)
        if (sodium_base642bin(bytes, text.len + 1, text.ptr, text.len, "=\n", &len, NULL, variants[i]) == 0)
            return (struct str){(const char *)bytes, len};
    return STR_NONE;
}

static bool length(const struct operand *call, const struct value *inputs, struct arena *scratch,
                   struct value *ret)
{
    ret->only.number =
        (int64_t)(call->inputs[0]->shape == SHAPE_ONE ? inputs[0].items[0].text.len : inputs[0].count);
    return true;
}

static bool join_all(struct str separator, const struct value *inputs, size_t count, struct arena *scratch,
                     struct value *ret)
{
    CLEANUP(buf_done) struct buf joined = {.limit = MIB};
    for (size_t i = 0; i < count; i++)
        for (size_t item = 0; item < inputs[i].count; item++) {
            buf_add(&joined, i || item ? separator : STR(""));
            buf_add(&joined, inputs[i].items[item].text);
        }
    ret->only.text = arena_copy(scratch, buf_str(&joined));
    return ret->only.text.ptr && !joined.failed;
}

static bool concat(const struct operand *call, const struct value *inputs, struct arena *scratch,
                   struct value *ret)
{
    return join_all(STR(""), inputs, call->input_count, scratch, ret);
}

static bool join(const struct operand *call, const struct value *inputs, struct arena *scratch,
                 struct value *ret)
{
    return join_all(inputs[0].items[0].text, inputs + 1, call->input_count - 1, scratch, ret);
}

struct words {
    const struct value *list; /* or, if it is one text, its words */
    size_t next;
    struct str rest;
};

static bool next_word(struct words *words, struct str *ret)
{
    if (!words->list)
        return str_split(&words->rest, ' ', ret);
    if (words->next == words->list->count)
        return false;
    *ret = words->list->items[words->next++].text;
    return true;
}

static bool short_options(const struct operand *call, const struct value *inputs, struct arena *scratch,
                          struct value *ret)
{
    struct str spec = inputs[1].items[0].text;
    struct words words = {.list = inputs};
    if (call->inputs[0]->shape == SHAPE_ONE)
        words = (struct words){.rest = inputs[0].items[0].text};
    union scalar *found = ARENA_NEW(scratch, union scalar, OPTION_LIMIT);
    size_t count = 0;
    for (struct str word; found && next_word(&words, &word) && !str_is(word, "--");) {
        if (!str_starts(word, STR("-")) || str_starts(word, STR("--")))
            continue;
        for (word = str_skip(word, 1); word.len && count + 2 <= OPTION_LIMIT;) {
            struct str letter = str_head(word, 1), argument = letter;
            const char *known = letter.ptr[0] != ':' ? memchr(spec.ptr, letter.ptr[0], spec.len) : NULL;
            word = str_skip(word, 1);
            if (!known)
                continue;
            found[count++].text = letter;
            if (known + 1 < spec.ptr + spec.len && known[1] == ':') {
                argument = word;
                if (!word.len)
                    next_word(&words, &argument);
                word.len = 0;
                found[count++].text = argument;
            }
            if (str_equal(call->argument.text, letter))
                ret->only.text = argument;
        }
    }
    if (call->argument.text.ptr)
        return ret->only.text.ptr != NULL;
    *ret = (struct value){.count = count, .items = found};
    return found != NULL;
}

static const struct transformer transformers[] = {
    {.name = "tolower", .least_inputs = 1, .most_inputs = 1, .map = to_lower},
    {.name = "toupper", .least_inputs = 1, .most_inputs = 1, .map = to_upper},
    {.name = "basename", .least_inputs = 1, .most_inputs = 1, .map = base_name},
    {.name = "b64", .least_inputs = 1, .most_inputs = 1, .map = decode_base64},
    {.name = "val", .least_inputs = 1, .most_inputs = 1, .map = unchanged},
    {.name = "len", .least_inputs = 1, .most_inputs = 1, .combine = length, .type = VALUE_NUMBER},
    {.name = "concat", .least_inputs = 2, .most_inputs = TRANSFORMER_INPUT_LIMIT, .combine = concat},
    {.name = "join", .least_inputs = 2, .most_inputs = TRANSFORMER_INPUT_LIMIT, .combine = join},
    {.name = "getopt", .least_inputs = 2, .most_inputs = 2, .combine = short_options},
};

const struct transformer *transformer_find(struct str name)
{
    for (size_t i = 0; i < COUNT(transformers); i++)
        if (str_is(name, transformers[i].name))
            return &transformers[i];
    return NULL;
}

void transformer_suggest(struct suggestion *suggestion)
{
    for (size_t i = 0; i < COUNT(transformers); i++)
        suggestion_offer(suggestion, transformers[i].name);
}
