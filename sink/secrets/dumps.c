#include "secrets/dumps.h"

#include <ctype.h>

#include "secrets/encodings.h"

#define LONGEST_DUMP_LINE 160

static void add_byte(struct dump *dump, char byte, size_t start, size_t end)
{
    struct dump_word word = {.start = (uint32_t)start, .end = (uint32_t)end};
    buf_add_char(&dump->bytes, byte);
    BUF_PUSH(&dump->words, word);
}

/* Words of two or four digits. Plain hexdump prints the second byte of each pair first. */
static void read_hex(struct dump *dump, struct str text, bool is_swapped)
{
    for (size_t start = 0, end = 0; start < text.len; start = ++end) {
        while (end < text.len && isalnum((unsigned char)text.ptr[end]))
            end++;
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

void dump_read(struct dump *dump, enum dump_kind kind, struct str text)
{
    if (kind == DUMP_OF_CHARACTERS)
        read_characters(dump, text);
    else
        read_hex(dump, text, kind == DUMP_OF_SWAPPED_HEX);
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
