#include "base/str.h"

#include <ctype.h>
#include <strings.h>

int str_compare(struct str a, struct str b)
{
    size_t shared = MIN(a.len, b.len);
    int order = shared ? memcmp(a.ptr, b.ptr, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

struct str str_trim(struct str s)
{
    while (s.len && isspace((unsigned char)s.ptr[0]))
        s = str_skip(s, 1);
    while (s.len && isspace((unsigned char)s.ptr[s.len - 1]))
        s.len--;
    return s;
}

bool str_split(struct str *rest, char separator, struct str *ret)
{
    if (!rest->len)
        return false;
    const char *end = memchr(rest->ptr, separator, rest->len);
    *ret = str_head(*rest, end ? (size_t)(end - rest->ptr) : rest->len);
    *rest = str_skip(*rest, ret->len + 1);
    return true;
}

int str_to_int(struct str s, int64_t *ret)
{
    char digits[24], *end;
    if (!s.len || s.len >= sizeof digits || isspace((unsigned char)s.ptr[0]))
        return -EINVAL;
    str_copy(digits, sizeof digits, s);
    errno = 0;
    int64_t number = strtoll(digits, &end, 10);
    if (errno || end != digits + s.len)
        return -EINVAL;
    *ret = number;
    return 0;
}

int str_index(struct str name, const char *const *names, size_t count)
{
    for (size_t i = 0; name.len && i < count; i++)
        if (names[i] && strlen(names[i]) == name.len && strncasecmp(names[i], name.ptr, name.len) == 0)
            return (int)i;
    return -ENOENT;
}

void str_copy(char *out, size_t size, struct str s)
{
    s = str_head(s, size - 1);
    if (s.len)
        memcpy(out, s.ptr, s.len);
    out[s.len] = '\0';
}

struct str str_skip_byte_order_mark(struct str text)
{
    struct str mark = STR("\xef\xbb\xbf");
    return str_skip(text, str_starts(text, mark) ? mark.len : 0);
}
