#include "secrets/dumps.h"

#include <ctype.h>
#include <limits.h>

#include "secrets/encodings.h"

#define LONGEST_DUMP_LINE 160

static void add_byte(struct dump *dump, char byte, size_t start, size_t end)
{
    struct dump_word word = {.start = (uint32_t)start, .end = (uint32_t)end};
    buf_add_char(&dump->bytes, byte);
    BUF_PUSH(&dump->words, word);
}

static size_t end_of_word(struct str text, size_t at)
{
    while (at < text.len && isalnum((unsigned char)text.ptr[at]))
        at++;
    return at;
}

/* Words of two or four digits. Plain hexdump prints the second byte of each pair first. */
static void read_hex(struct dump *dump, struct str text, bool is_swapped)
{
    for (size_t start = 0, end = 0; start < text.len; start = ++end) {
        end = end_of_word(text, start);
        struct str word = str_skip(str_head(text, end), start);
        word = str_skip(word, word.len == 4 && word.ptr[1] == 'x' ? strlen("0x") : 0);
        char room[4];
        if ((word.len != 2 && word.len != 4) ||
            encoding_run_length(&encodings[ENCODING_HEX], word) < word.len)
            continue;
        struct str bytes = encoding_decode(&encodings[ENCODING_HEX], word, room);
        for (size_t i = 0; i < bytes.len; i++)
            add_byte(dump, bytes.ptr[is_swapped ? bytes.len - 1 - i : i], start, end);
    }
}

static void read_hex_in_order(struct dump *dump, struct str text)
{
    read_hex(dump, text, false);
}

static void read_swapped_hex(struct dump *dump, struct str text)
{
    read_hex(dump, text, true);
}

static void read_decimals(struct dump *dump, struct str text)
{
    for (size_t start = 0, end = 0; start < text.len; start = ++end) {
        int64_t number;
        end = end_of_word(text, start);
        if (end - start <= strlen("255") && isdigit((unsigned char)text.ptr[start]) &&
            str_to_int(str_skip(str_head(text, end), start), &number) == 0 && number <= UCHAR_MAX)
            add_byte(dump, (char)number, start, end);
    }
}

/* In JSON, a line ends with an escape or a quote. */
static bool ends_line(char c)
{
    return c == '\n' || c == '\\' || c == '"';
}

static void read_characters(struct dump *dump, struct str text)
{
    for (size_t at = 0; at < text.len; at++)
        if (text.ptr[at] != ' ' && (!at || text.ptr[at - 1] == ' ' || text.ptr[at - 1] == '\n') &&
            (at + 1 == text.len || text.ptr[at + 1] == ' ' || ends_line(text.ptr[at + 1])))
            add_byte(dump, text.ptr[at], at, at + 1);
}

static bool is_separator_at(struct str text, size_t at)
{
    return at >= text.len || (text.ptr[at] && strchr(" ,'\"\\\n[]", text.ptr[at]));
}

/* The letter of an escaped line break is no item. */
static void read_listed_characters(struct dump *dump, struct str text)
{
    for (size_t at = 0; at < text.len; at++)
        if (!is_separator_at(text, at) && is_separator_at(text, at + 1) &&
            (!at || (is_separator_at(text, at - 1) && text.ptr[at - 1] != '\\')))
            add_byte(dump, text.ptr[at], at, at + 1);
}

void dump_read(struct dump *dump, enum dump_kind kind, struct str text)
{
    static void (*const readers[DUMP_KIND_COUNT])(struct dump *, struct str) = {
        [DUMP_OF_HEX] = read_hex_in_order,
        [DUMP_OF_SWAPPED_HEX] = read_swapped_hex,
        [DUMP_OF_DECIMALS] = read_decimals,
        [DUMP_OF_CHARACTERS] = read_characters,
        [DUMP_OF_LISTED_CHARACTERS] = read_listed_characters,
    };
    readers[kind](dump, text);
}

size_t dump_skip_text_column(struct str text, size_t at)
{
    size_t end = at;
    while (end < text.len && end - at < LONGEST_DUMP_LINE && !ends_line(text.ptr[end]))
        end++;
    return str_contains(str_skip(str_head(text, end), at), STR("  ")) ? end : at;
}

void dump_done(struct dump *dump)
{
    buf_done(&dump->bytes);
    buf_done(&dump->words);
}
