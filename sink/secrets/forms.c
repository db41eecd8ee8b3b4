#include "secrets/forms.h"

#include <ctype.h>
#include <sodium.h>

#include "secrets/escapes.h"

/* Values made of quotes have very many forms. Past this, those that a sandbox keeps are only plain or
 * decoded. */
#define KEPT_FORMS_LIMIT (512 * KIB)

/* The ways of escaping that decoding does not wholly undo. Each is pairs of a character and its replacement.
 */
static const char *const escapings[][2] = {
    {"\\\\\\", "\"\\\""},         /* JSON */
    {"\\\\\\\\\\", "\"\\\\\\\""}, /* JSON within JSON */
    {"\\\\\\", "'\\'"},           /* Python */
    {"''\\''"},                   /* shells */
    {"''\"'\"'"},                 /* Python's quoting for them */
    {"\"\"\""},                   /* CSV */
    {" +"},                       /* a URL's query */
    {"\\"},                       /* a backslash that a colour code has parted from what follows */
    {"&&amp;"},                   /* HTML */
};

static bool is_repeat(const struct forms *forms, const struct secret *value, struct str text)
{
    const struct form *items = BUF_ITEMS(&forms->items, const struct form);
    for (size_t i = BUF_COUNT(&forms->items, struct form); i-- && items[i].value == value;)
        if (str_equal(text, (struct str){forms->text.data + items[i].secret_start,
                                         items[i].secret_end - items[i].secret_start}))
            return true;
    return false;
}

static void add_form(struct forms *forms, const struct secret *value, struct str text,
                     uint32_t telling_length)
{
    uint32_t start = (uint32_t)forms->text.len, end = start + (uint32_t)text.len;
    if (text.len < SHORTEST_VALUE || forms->text.failed || is_repeat(forms, value, text))
        return;
    struct form form = {.start = start,
                        .end = end,
                        .secret_start = start,
                        .secret_end = end,
                        .telling_length = MIN(telling_length, end - start),
                        .value = value};
    buf_add(&forms->text, text);
    BUF_PUSH(&forms->items, form);
}

/* The public part is hidden too, where it stands beside the rest. */
static void add_plain(struct forms *forms, const struct secret *value)
{
    uint32_t start = (uint32_t)forms->text.len;
    struct form form = {.start = start,
                        .end = start + (uint32_t)value->text.len,
                        .secret_start = start + (uint32_t)value->secret_start,
                        .secret_end = start + (uint32_t)value->secret_end,
                        .telling_length =
                            (uint32_t)MIN(TELLING_LENGTH, value->secret_end - value->secret_start),
                        .value = value};
    buf_add(&forms->text, value->text);
    BUF_PUSH(&forms->items, form);
}

static void add_with_decoding(struct forms *forms, const struct secret *value, struct str text)
{
    CLEANUP(buf_done) struct buf decoded = {0};
    escapes_decode(text, &decoded);
    add_form(forms, value, text, TELLING_LENGTH);
    add_form(forms, value, buf_str(&decoded), TELLING_LENGTH);
    forms->text.failed |= decoded.failed;
}

static void add_escaped(struct forms *forms, const struct secret *value, struct str secret,
                        const char *const pairs[static 2])
{
    CLEANUP(buf_done) struct buf escaped = {0};
    if (!memchr(secret.ptr, pairs[0][0], secret.len) &&
        !(pairs[1] && memchr(secret.ptr, pairs[1][0], secret.len)))
        return;
    for (size_t i = 0; i < secret.len; i++) {
        const char *pair = pairs[pairs[0][0] != secret.ptr[i]];
        buf_add(&escaped,
                pair && pair[0] == secret.ptr[i] ? str_of(pair + 1) : (struct str){secret.ptr + i, 1});
    }
    add_with_decoding(forms, value, buf_str(&escaped));
    forms->text.failed |= escaped.failed;
}

/* A short value in another case is likelier to be an ordinary word. */
static void add_recased(struct forms *forms, const struct secret *value, struct str secret,
                        int (*recase)(int), char *room)
{
    if (secret.len < TELLING_LENGTH)
        return;
    for (size_t i = 0; i < secret.len; i++)
        room[i] = (char)recase((unsigned char)secret.ptr[i]);
    add_form(forms, value, (struct str){room, secret.len}, TELLING_LENGTH);
}

/* sodium's own takes constant time, which is much longer. */
static void add_hex(struct forms *forms, const struct secret *value, struct str secret, const char *digits,
                    char *room)
{
    for (size_t i = 0; i < secret.len; i++) {
        room[2 * i] = digits[(unsigned char)secret.ptr[i] >> 4];
        room[2 * i + 1] = digits[secret.ptr[i] & 15];
    }
    add_form(forms, value, (struct str){room, 2 * secret.len}, 2 * TELLING_LENGTH);
}

/* Only the characters that owe nothing to the bytes around the secret, when `shift` of those precede it. */
static void add_base64(struct forms *forms, const struct secret *value, struct str secret, size_t shift,
                       char *room)
{
    unsigned char bytes[VALUE_SIZE_LIMIT + 2];
    size_t len = shift + secret.len, first = (shift * 8 + 5) / 6;
    memset(bytes, 0, shift);
    memcpy(bytes + shift, secret.ptr, secret.len);
    sodium_bin2base64(room, 2 * len, bytes, len, sodium_base64_VARIANT_ORIGINAL_NO_PADDING);
    struct str text = {room + first, len * 8 / 6 - first};
    add_form(forms, value, text, TELLING_LENGTH * 8 / 6 - 1);
    for (char *c = room; (c = strpbrk(c, "+/"));)
        *c = *c == '+' ? '-' : '_';
    add_form(forms, value, text, TELLING_LENGTH * 8 / 6 - 1);
}

void forms_add(struct forms *forms, const struct secret *value, bool with_encodings)
{
    char room[2 * (VALUE_SIZE_LIMIT + 2)];
    struct str secret = str_skip(str_head(value->text, value->secret_end), value->secret_start);
    add_plain(forms, value);
    add_with_decoding(forms, value, secret);
    for (size_t i = 0; (with_encodings || forms->text.len < KEPT_FORMS_LIMIT) && i < COUNT(escapings); i++)
        add_escaped(forms, value, secret, escapings[i]);
    if (!with_encodings)
        return;
    add_recased(forms, value, secret, tolower, room);
    add_recased(forms, value, secret, toupper, room);
    add_hex(forms, value, secret, "0123456789abcdef", room);
    add_hex(forms, value, secret, "0123456789ABCDEF", room);
    for (size_t shift = 0; shift < 3; shift++)
        add_base64(forms, value, secret, shift, room);
}

void forms_done(struct forms *forms)
{
    buf_done(&forms->text);
    buf_done(&forms->items);
}
