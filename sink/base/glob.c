#include "base/glob.h"

#include <ctype.h>
#include <wctype.h>

static bool is_special(char c)
{
    return c == '*' || c == '?' || c == '[' || c == ']' || c == '\\';
}

static int fold(char c, bool fold_case)
{
    return fold_case ? tolower((unsigned char)c) : (unsigned char)c;
}

static char take_literal(struct str pattern, size_t *at)
{
    if (pattern.ptr[*at] == '\\' && *at + 1 < pattern.len)
        ++*at;
    return pattern.ptr[(*at)++];
}

/* Takes a class such as "[:digit:]", if one stands at `*at`. */
static bool take_class(struct str pattern, size_t *at, char c, bool *found)
{
    struct str rest = str_head(str_skip(pattern, *at), 12);
    const char *end = str_starts(rest, STR("[:")) ? memmem(rest.ptr + 2, rest.len - 2, ":]", 2) : NULL;
    if (!end)
        return false;
    char name[12];
    str_copy(name, sizeof name, (struct str){rest.ptr + 2, (size_t)(end - rest.ptr) - 2});
    *found |= iswctype((unsigned char)c, wctype(name)) != 0;
    *at = (size_t)(end - pattern.ptr) + 2;
    return true;
}

/* Matches `c` against the element at `*at`, which is not a star, and moves past that element. */
static bool match_one(struct str pattern, size_t *at, char c, bool fold_case)
{
    if (pattern.ptr[*at] == '?') {
        ++*at;
        return true;
    }
    if (pattern.ptr[*at] == '[') {
        size_t i = *at + 1;
        bool negated = i < pattern.len && (pattern.ptr[i] == '!' || pattern.ptr[i] == '^'), found = false;
        i += negated;
        for (size_t first = i; i < pattern.len && (pattern.ptr[i] != ']' || i == first);) {
            if (take_class(pattern, &i, c, &found))
                continue;
            int low = fold(take_literal(pattern, &i), fold_case), high = low;
            if (i + 1 < pattern.len && pattern.ptr[i] == '-' && pattern.ptr[i + 1] != ']') {
                i++;
                high = fold(take_literal(pattern, &i), fold_case);
            }
            found |= fold(c, fold_case) >= low && fold(c, fold_case) <= high;
        }
        if (i < pattern.len) { /* else the bracket is never closed, and stands for itself */
            *at = i + 1;
            return found != negated;
        }
    }
    return fold(take_literal(pattern, at), fold_case) == fold(c, fold_case);
}

/* The first place from `at` where the plain start of `pattern` stands, or the end. */
static size_t next_candidate(struct str pattern, struct str text, size_t at, bool fold_case)
{
    size_t len = fold_case ? 0 : glob_plain_head(pattern);
    const char *found = len ? memmem(text.ptr + at, text.len - at, pattern.ptr, len) : text.ptr + at;
    return found ? (size_t)(found - text.ptr) : text.len;
}

bool glob_match(struct str pattern, struct str text, bool fold_case)
{
    /* Only the latest star is ever retried: it can absorb whatever an earlier one could. */
    size_t p = 0, t = 0, after_star = 0, star_text = 0;
    while (t < text.len) {
        if (p < pattern.len && pattern.ptr[p] == '*') {
            after_star = ++p;
            if (p == pattern.len)
                return true;
            t = star_text = next_candidate(str_skip(pattern, p), text, t, fold_case);
        } else if (p < pattern.len && match_one(pattern, &p, text.ptr[t], fold_case)) {
            t++;
        } else if (after_star) {
            p = after_star;
            t = star_text = next_candidate(str_skip(pattern, p), text, star_text + 1, fold_case);
        } else {
            return false;
        }
    }
    while (p < pattern.len && pattern.ptr[p] == '*')
        p++;
    return p == pattern.len;
}

void glob_add_literal(struct buf *out, struct str text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (is_special(text.ptr[i]))
            buf_add_char(out, '\\');
        buf_add_char(out, text.ptr[i]);
    }
}

size_t glob_plain_head(struct str pattern)
{
    size_t len = 0;
    while (len < pattern.len && !is_special(pattern.ptr[len]))
        len++;
    return len;
}

size_t glob_plain_tail(struct str pattern)
{
    size_t len = 0;
    while (len < pattern.len && !is_special(pattern.ptr[pattern.len - 1 - len]))
        len++;
    return len;
}

uint64_t glob_bytes_in(struct str text)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < text.len; i++)
        bytes |= UINT64_C(1) << (unsigned char)text.ptr[i] % 64;
    return bytes;
}

uint64_t glob_bytes_needed(struct str pattern)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < pattern.len && pattern.ptr[i] != '['; i++)
        bytes |= is_special(pattern.ptr[i]) ? 0 : glob_bytes_in((struct str){pattern.ptr + i, 1});
    return bytes;
}
