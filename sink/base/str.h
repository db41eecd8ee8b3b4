/* Borrowed bytes with a length. Text from a sandbox may hold NULs, so it never travels as a C string. */
#pragma once

#include "base/common.h"

struct str {
    const char *ptr; /* NULL means missing, which is not the same as empty */
    size_t len;
};

#define STR(literal) ((struct str){"" literal, sizeof(literal) - 1})
#define STR_NONE ((struct str){NULL, 0})
/* For "%.*s". */
#define STR_ARG(s) (int)(s).len, ((s).ptr ? (s).ptr : "")

static inline struct str str_of(const char *text)
{
    return (struct str){text, text ? strlen(text) : 0};
}

/* `text`, unless it is missing. */
static inline struct str str_or(struct str text, struct str fallback)
{
    return text.ptr ? text : fallback;
}

static inline bool str_equal(struct str a, struct str b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool str_is(struct str a, const char *text)
{
    return str_equal(a, str_of(text));
}

static inline struct str str_head(struct str s, size_t len)
{
    return (struct str){s.ptr, MIN(s.len, len)};
}

static inline struct str str_skip(struct str s, size_t len)
{
    len = MIN(s.len, len);
    return len ? (struct str){s.ptr + len, s.len - len} : s;
}

static inline bool str_starts(struct str s, struct str prefix)
{
    return str_equal(str_head(s, prefix.len), prefix);
}

static inline bool str_ends(struct str s, struct str suffix)
{
    return s.len >= suffix.len && str_equal(str_skip(s, s.len - suffix.len), suffix);
}

static inline bool str_contains(struct str s, struct str part)
{
    return part.len == 0 || (s.len >= part.len && memmem(s.ptr, s.len, part.ptr, part.len));
}

int str_compare(struct str a, struct str b);
struct str str_trim(struct str s);
struct str str_skip_byte_order_mark(struct str text);
/* Takes the text before the next `separator` off `rest`. False once nothing is left. */
bool str_split(struct str *rest, char separator, struct str *ret);
/* The whole of `s` as a decimal number. */
int str_to_int(struct str s, int64_t *ret);
/* The position of `name` in `names`, in any letter case, or -ENOENT. */
int str_index(struct str name, const char *const *names, size_t count);
/* Copies as much as fits, and ends it with a NUL. */
void str_copy(char *out, size_t size, struct str s);
