#include "track/journal.h"

#include <ctype.h>

void journal_add_word(struct buf *out, struct str text)
{
    buf_puts(out, " =");
    for (size_t start = 0, end = 0; start < text.len; start = ++end) {
        while (end < text.len && isgraph((unsigned char)text.ptr[end]) && text.ptr[end] != '%')
            end++;
        buf_add(out, str_skip(str_head(text, end), start));
        if (end < text.len)
            buf_printf(out, "%%%02x", (unsigned char)text.ptr[end]);
    }
}

void journal_take_word(struct str *line, struct buf *out)
{
    struct str word = STR_NONE;
    str_split(line, ' ', &word);
    for (size_t i = 1; i < word.len; i++) {
        bool is_escape = word.ptr[i] == '%' && i + 2 < word.len;
        buf_add_char(out, is_escape ? (char)strtol((char[]){word.ptr[i + 1], word.ptr[i + 2], '\0'}, NULL, 16)
                                    : word.ptr[i]);
        i += is_escape ? 2 : 0;
    }
}

bool journal_take_numbers(struct str *line, int64_t *numbers, size_t count)
{
    struct str word;
    for (size_t i = 0; i < count; i++)
        if (!str_split(line, ' ', &word) || str_to_int(word, &numbers[i]) < 0)
            return false;
    return true;
}
