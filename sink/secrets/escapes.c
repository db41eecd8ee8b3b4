#include "secrets/escapes.h"

#include <ctype.h>

#define ESC '\033'
#define LONGEST_ENTITY 10
#define LONGEST_COLOUR_CODE 64
#define LONGEST_BACKSLASHES 16
#define IS_SPECIAL(c)                                                                                        \
    (((c) == '\\') | ((c) == '%') | ((c) == '&') | ((c) == '\n') | ((c) == '\r') | ((c) == ESC))

size_t escapes_plain_length(struct str text)
{
    typedef char block __attribute__((vector_size(16)));
    size_t len = 0;
    for (; len + sizeof(block) <= text.len; len += sizeof(block)) {
        block bytes;
        uint64_t halves[2];
        memcpy(&bytes, text.ptr + len, sizeof bytes);
        bytes = (block)IS_SPECIAL(bytes);
        memcpy(halves, &bytes, sizeof halves);
        if (halves[0] | halves[1])
            return len +
                   (size_t)(halves[0] ? __builtin_ctzll(halves[0]) : 64 + __builtin_ctzll(halves[1])) / 8;
    }
    while (len < text.len && !IS_SPECIAL(text.ptr[len]))
        len++;
    return len;
}

static char char_at(struct str text, size_t at)
{
    return at < text.len ? text.ptr[at] : '\0';
}

/* -1 unless there are just so many digits there. */
static long number_at(struct str text, size_t at, size_t digits, int base)
{
    char copy[LONGEST_ENTITY + 1], *end;
    str_copy(copy, sizeof copy, str_head(str_skip(text, at), digits));
    long number = isxdigit((unsigned char)copy[0]) ? strtol(copy, &end, base) : -1;
    return number >= 0 && end == copy + digits ? number : -1;
}

static struct decoded as_byte(size_t consumed, long byte)
{
    return (struct decoded){.consumed = consumed, .len = 1, .bytes = {(char)byte}};
}

static struct decoded as_utf8(size_t consumed, long code)
{
    struct decoded decoded = {.consumed = consumed,
                              .len = 1u + (code > 0x7f) + (code > 0x7ff) + (code > 0xffff)};
    for (size_t i = decoded.len; --i; code >>= 6)
        decoded.bytes[i] = (char)(0x80 | (code & 0x3f));
    decoded.bytes[0] = (char)((decoded.len > 1 ? 0xff00 >> decoded.len : 0) | code);
    return decoded;
}

static size_t skip_backslashes(struct str text, size_t from)
{
    size_t at = from;
    while (char_at(text, at) == '\\' && at - from < LONGEST_BACKSLASHES)
        at++;
    return at;
}

/* `at` is past the four digits of `first`. */
static struct decoded decode_utf16(struct str text, size_t at, long first)
{
    size_t next = skip_backslashes(text, at);
    long second = next > at && char_at(text, next) == 'u' ? number_at(text, next + 1, 4, 16) : -1;
    if (first >> 10 == 0xd800 >> 10 && second >= 0 && second >> 10 == 0xdc00 >> 10)
        return as_utf8(next + 5, 0x10000 + ((first & 0x3ff) << 10 | (second & 0x3ff)));
    return as_utf8(at, first);
}

/* Several backslashes count as one, since text may have been escaped several times. */
static struct decoded decode_backslashes(struct str text)
{
    static const char letters[] = "nrtbf", meanings[] = "\n\r\t\b\f";
    size_t at = skip_backslashes(text, 0);
    char letter = char_at(text, at);
    long number;
    if (letter && strchr(letters, letter))
        return as_byte(at + 1, meanings[strchr(letters, letter) - letters]);
    if (letter == 'u' && (number = number_at(text, at + 1, 4, 16)) >= 0)
        return decode_utf16(text, at + 5, number);
    if (letter == 'U' && (number = number_at(text, at + 1, 8, 16)) >= 0 && number <= 0x10ffff)
        return as_utf8(at + 9, number);
    if (letter == 'x' && (number = number_at(text, at + 1, 2, 16)) >= 0)
        return as_byte(at + 3, number);
    if (letter <= '3' && (number = number_at(text, at, 3, 8)) >= 0)
        return as_byte(at + 3, number);
    return (struct decoded){.consumed = at};
}

static struct decoded decode_entity(struct str text)
{
    static const char *const names[] = {"&amp", "&lt", "&gt", "&quot", "&apos"};
    const char *end = memchr(text.ptr, ';', MIN(text.len, LONGEST_ENTITY));
    size_t len = end ? (size_t)(end - text.ptr) : 0, digits_at = tolower(char_at(text, 2)) == 'x' ? 3 : 2;
    int named = len ? str_index(str_head(text, len), names, COUNT(names)) : -1;
    long code = len > digits_at && char_at(text, 1) == '#'
                    ? number_at(text, digits_at, len - digits_at, digits_at == 3 ? 16 : 10)
                    : -1;
    if (named >= 0)
        return as_byte(len + 1, "&<>\"'"[named]);
    return code >= 0 && code <= 0x10ffff ? as_utf8(len + 1, code) : as_byte(1, '&');
}

static size_t skip_colour_code(struct str text, size_t from)
{
    size_t at = from + 1;
    if (char_at(text, from) != '[')
        return from;
    while (char_at(text, at) >= ' ' && char_at(text, at) < '@' && at - from < LONGEST_COLOUR_CODE)
        at++;
    return MIN(at + 1, text.len);
}

size_t escapes_skip_indent(struct str text, size_t at)
{
    while (char_at(text, at) == ' ')
        at++;
    return at;
}

struct decoded escapes_decode_one(struct str text)
{
    struct decoded decoded = as_byte(1, text.ptr[0]);
    long byte;
    if (text.ptr[0] == '\\')
        decoded = decode_backslashes(text);
    else if (text.ptr[0] == '&')
        decoded = decode_entity(text);
    else if (text.ptr[0] == '%' && (byte = number_at(text, 1, 2, 16)) >= 0)
        decoded = as_byte(3, byte);
    char first = decoded.len ? decoded.bytes[0] : '\0';
    if (first == ESC)
        decoded.consumed = skip_colour_code(text, decoded.consumed);
    if (first == '\n')
        decoded.consumed = escapes_skip_indent(text, decoded.consumed);
    if (first == ESC || first == '\n' || first == '\r')
        decoded.len = 0;
    return decoded;
}

void escapes_decode(struct str text, struct buf *out)
{
    while (text.len) {
        size_t plain = escapes_plain_length(text);
        struct decoded decoded =
            plain < text.len ? escapes_decode_one(str_skip(text, plain)) : (struct decoded){0};
        buf_add(out, str_head(text, plain));
        buf_add_bytes(out, decoded.bytes, decoded.len);
        text = str_skip(text, plain + decoded.consumed);
    }
}
