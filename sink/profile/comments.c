#include "profile/comments.h"

struct comment {
    struct str text; /* missing once it has been written */
    uint32_t about;  /* its own line, or the next that has more than a comment */
};

/* Where the line's comment starts, or its length. */
static size_t find_comment(struct str line)
{
    char quote = 0;
    for (size_t i = 0; i < line.len; i++) {
        char c = line.ptr[i], before = (char)(i ? line.ptr[i - 1] : ' ');
        if (quote == '"' && c == '\\')
            i++;
        else if (quote && c == quote)
            quote = 0;
        else if (!quote && (c == '"' || c == '\'') && strchr(" \t[{,'", before))
            quote = c;
        else if (!quote && c == '#' && strchr(" \t", before))
            return i;
    }
    return line.len;
}

void comments_read(struct comments *comments, struct str source)
{
    size_t placed = 0;
    uint32_t number = 0;
    source = str_skip_byte_order_mark(source);
    for (struct str line; str_split(&source, '\n', &line);) {
        size_t start = find_comment(line);
        struct comment comment = {.text = str_trim(str_skip(line, start)), .about = UINT32_MAX};
        number++;
        if (comment.text.len)
            BUF_PUSH(&comments->all, comment);
        if (!str_trim(str_head(line, start)).len || placed == BUF_COUNT(&comments->all, struct comment))
            continue;
        (void)map_put_number(&comments->by_line, number, placed + 1); /* else they are written later */
        while (placed < BUF_COUNT(&comments->all, struct comment))
            BUF_ITEMS(&comments->all, struct comment)[placed++].about = number;
    }
}

static void write_from(struct comments *comments, size_t first, uint32_t last_line, const char *indent,
                       struct buf *out)
{
    struct comment *all = BUF_ITEMS(&comments->all, struct comment);
    for (size_t i = first; i < BUF_COUNT(&comments->all, struct comment) && all[i].about <= last_line; i++) {
        if (all[i].text.ptr)
            buf_printf(out, "\n%s%.*s", indent, STR_ARG(all[i].text));
        all[i].text = STR_NONE;
    }
}

void comments_write(struct comments *comments, uint32_t line, const char *indent, struct buf *out)
{
    uintptr_t first = map_get_number(&comments->by_line, line);
    if (first)
        write_from(comments, first - 1, line, indent, out);
}

void comments_write_through(struct comments *comments, uint32_t line, const char *indent, struct buf *out)
{
    write_from(comments, 0, line, indent, out);
}

void comments_done(struct comments *comments)
{
    buf_done(&comments->all);
    map_done(&comments->by_line);
}
