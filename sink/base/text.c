#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <wchar.h>

#define INVALID UINT32_MAX
#define REPLACEMENT 0xfffd
#define WORD_MAX 64

/* Takes one character off `text`, or one byte, yielding INVALID. */
static uint32_t take_character(struct str *text, struct str *ret_bytes)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text->ptr;
    size_t len = 1u + (bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = len == 1 ? bytes[0] : bytes[0] & (0xffu >> (len + 1));
    bool valid = len <= text->len && bytes[0] < (len == 1 ? 0x80 : 0xf8);
    for (size_t i = 1; valid && i < len; i++) {
        valid = (bytes[i] & 0xc0) == 0x80;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    valid = valid && code >= smallest[len] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    *ret_bytes = str_head(*text, valid ? len : 1);
    *text = str_skip(*text, ret_bytes->len);
    return valid ? code : INVALID;
}

bool text_is_clean(struct str text)
{
    size_t ascii = 0;
    while (ascii < text.len && (signed char)text.ptr[ascii] > 0)
        ascii++;
    text = str_skip(text, ascii);
    for (struct str bytes; text.len;) {
        uint32_t code = take_character(&text, &bytes);
        if (code == INVALID || code == 0)
            return false;
    }
    return true;
}

void text_add_clean(struct buf *out, struct str text)
{
    if (text_is_clean(text)) {
        buf_add(out, text);
        return;
    }
    for (struct str bytes; text.len;) {
        uint32_t code = take_character(&text, &bytes);
        buf_add(out, code == INVALID || code == 0 ? STR("\xef\xbf\xbd") : bytes);
    }
}

void text_add_distinct(struct buf *out, struct str text)
{
    for (struct str bytes; text.len;) {
        uint32_t code = take_character(&text, &bytes);
        if (code != INVALID && code != 0 && code != REPLACEMENT)
            buf_add(out, bytes);
        else
            for (size_t i = 0; i < bytes.len; i++)
                buf_printf(out, "\xef\xbf\xbd%02x", (unsigned char)bytes.ptr[i]);
    }
}

bool text_add_spelled(struct buf *out, struct str text)
{
    bool has_escapes = false;
    for (struct str bytes; text.len;) {
        uint32_t code = take_character(&text, &bytes);
        if (code < 0x80)
            buf_add(out, bytes);
        else if (code == REPLACEMENT) /* text_add_distinct has put the byte after it */
            buf_puts(out, "\\x");
        else
            buf_printf(out, code > 0xffff ? "\\U%08x" : "\\u%04x", code);
        has_escapes |= code >= 0x80;
    }
    return has_escapes;
}

static bool disturbs_display(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) || code == 0xfeff ||
           code == 0xfffe || code == 0xffff;
}

/* Escapes what is not printable, and puts `replacements[i]` for the character `special[i]`. */
static void add_escaped(struct buf *out, struct str text, const char *special,
                        const char *const *replacements)
{
    for (struct str bytes; text.len;) {
        uint32_t code = take_character(&text, &bytes);
        const char *found = code && code < 0x80 ? strchr(special, (int)code) : NULL;
        if (found)
            buf_puts(out, replacements[found - special]);
        else if (code == INVALID || (code < 0x80 && disturbs_display(code)))
            buf_printf(out, "\\x%02x", (unsigned char)bytes.ptr[0]);
        else if (disturbs_display(code))
            buf_printf(out, "\\u%04x", code);
        else
            buf_add(out, bytes);
    }
}

void text_add_printable(struct buf *out, struct str text)
{
    add_escaped(out, text, "\n\t", (const char *[]){"\\n", "\\t"});
}

void text_add_html(struct buf *out, struct str text)
{
    add_escaped(out, text, "<>&\"'\n", (const char *[]){"&lt;", "&gt;", "&amp;", "&quot;", "&#39;", "\\n"});
}

void text_add_csv(struct buf *out, struct str text)
{
    struct str trimmed = str_trim(text);
    bool formula = trimmed.len && strchr("=+-@", trimmed.ptr[0]);
    bool quoted =
        str_contains(text, STR(",")) || str_contains(text, STR("\"")) || str_contains(text, STR(";"));
    buf_puts(out, quoted ? "\"" : "");
    buf_puts(out, formula ? "'" : "");
    add_escaped(out, text, "\"\n\\", (const char *[]){"\"\"", "\\n", "\\\\"});
    buf_puts(out, quoted ? "\"" : "");
}

void text_add_json(struct buf *out, struct str json)
{
    for (struct str bytes; json.len;) {
        size_t ascii = 0;
        while (ascii < json.len && (unsigned char)json.ptr[ascii] < 0x7f)
            ascii++;
        buf_add(out, str_head(json, ascii));
        json = str_skip(json, ascii);
        if (!json.len)
            break;
        uint32_t code = take_character(&json, &bytes);
        if (disturbs_display(code))
            buf_printf(out, "\\u%04x", code);
        else
            buf_add(out, bytes);
    }
}

void text_add_shell_word(struct buf *out, struct str text)
{
    bool is_plain = text.len;
    for (size_t i = 0; is_plain && i < text.len; i++)
        is_plain = isalnum((unsigned char)text.ptr[i]) || (signed char)text.ptr[i] < 0 ||
                   (text.ptr[i] && strchr("/._-+=:,@%", text.ptr[i]));
    buf_puts(out, is_plain ? "" : "'");
    for (size_t i = 0; i < text.len; i++)
        buf_add(out, text.ptr[i] == '\'' ? STR("'\\''") : (struct str){text.ptr + i, 1});
    buf_puts(out, is_plain ? "" : "'");
}

void text_add_yaml(struct buf *out, struct str text)
{
    bool plain = text.len && text.ptr[0] == '/';
    for (size_t i = 0; plain && i < text.len; i++)
        plain = isalnum((unsigned char)text.ptr[i]) || (text.ptr[i] && strchr("/._-+*", text.ptr[i]));
    buf_puts(out, plain ? "" : "\"");
    add_escaped(out, text, "\"\\", (const char *[]){"\\\"", "\\\\"});
    buf_puts(out, plain ? "" : "\"");
}

size_t text_width(struct str text)
{
    size_t width = 0;
    for (struct str bytes; text.len;) {
        int columns = wcwidth((wchar_t)take_character(&text, &bytes));
        width += columns < 0 ? 1 : (size_t)columns;
    }
    return width;
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring letter case. */
static size_t edit_distance(struct str a, struct str b)
{
    size_t cost[WORD_MAX + 1][WORD_MAX + 1];
    for (size_t i = 0; i <= a.len; i++)
        for (size_t j = 0; j <= b.len; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            bool differs = tolower((unsigned char)a.ptr[i - 1]) != tolower((unsigned char)b.ptr[j - 1]);
            cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a.ptr[i - 1] == b.ptr[j - 2] && a.ptr[i - 2] == b.ptr[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[a.len][b.len];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    struct str word = suggestion->word, other = str_of(candidate);
    if (word.len > WORD_MAX || other.len > WORD_MAX)
        return;
    size_t distance = edit_distance(word, other);
    if (distance <= (word.len > 5 ? 2u : 1u) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *suggestion_hint(struct suggestion *suggestion)
{
    if (!suggestion->best)
        return "";
    snprintf(suggestion->hint, sizeof suggestion->hint, "; did you mean '%s'?", suggestion->best);
    return suggestion->hint;
}
