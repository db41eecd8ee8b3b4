#include "secrets/spans.h"

static int compare_spans(const void *first, const void *second)
{
    const struct hidden_span *a = first, *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end < b->end) - (a->end > b->end);
}

void spans_tidy(struct buf *spans)
{
    struct hidden_span *items = BUF_ITEMS(spans, struct hidden_span);
    size_t kept = 0;
    if (spans->len)
        qsort(items, BUF_COUNT(spans, struct hidden_span), sizeof *items, compare_spans);
    for (size_t i = 0; i < BUF_COUNT(spans, struct hidden_span); i++) {
        struct hidden_span *last = kept ? &items[kept - 1] : NULL, span = items[i];
        if (last && span.start < last->end && (span.value == last->value || span.end <= last->end)) {
            last->end = MAX(last->end, span.end);
        } else {
            span.start = last ? MAX(span.start, last->end) : span.start;
            items[kept++] = span;
        }
    }
    buf_truncate(spans, kept * sizeof *items);
}

void spans_hide(const struct buf *spans, struct str text, struct buf *out)
{
    size_t at = 0;
    for (size_t i = 0; i < BUF_COUNT(spans, struct hidden_span); i++) {
        const struct hidden_span *span = &BUF_ITEMS(spans, const struct hidden_span)[i];
        buf_add(out, str_skip(str_head(text, span->start), at));
        const char *quote = span->needs_quotes ? "\"" : "";
        buf_printf(out, "%s" MARKER_START "%.*s" MARKER_END "%s", quote, STR_ARG(span->value->name), quote);
        at = span->end;
    }
    buf_add(out, str_skip(text, at));
}

/* Of the character or escape there. The two halves of a surrogate pair are one. */
static size_t json_token_length(struct str text)
{
    if (text.ptr[0] != '\\')
        return 1;
    bool is_pair = text.len >= 12 && strncasecmp(text.ptr, "\\ud", 3) == 0 && strchr("89abAB", text.ptr[3]) &&
                   str_starts(str_skip(text, 6), STR("\\u"));
    return MIN(text.len, str_starts(text, STR("\\u")) ? 6u << is_pair : 2);
}

static size_t json_number_length(struct str text)
{
    size_t len = 0;
    while (len < text.len && text.ptr[len] && strchr(len ? "0123456789.eE+-" : "0123456789-", text.ptr[len]))
        len++;
    return len;
}

int spans_fit_to_json(struct buf *spans, struct str text)
{
    struct hidden_span *span = BUF_ITEMS(spans, struct hidden_span);
    size_t left = BUF_COUNT(spans, struct hidden_span);
    bool is_in_string = false;
    for (size_t at = 0, end; left && at < text.len; at = end) {
        size_t number = is_in_string ? 0 : json_number_length(str_skip(text, at));
        end = at + (number ? number : json_token_length(str_skip(text, at)));
        is_in_string ^= text.ptr[at] == '"';
        for (; left && span->start < end; span++, left--) {
            if (number ? span->end > end : !is_in_string || text.ptr[at] == '"')
                return -EINVAL;
            span->needs_quotes = number > 0;
            span->start = MIN(span->start, at);
            if (span->end > end)
                break;
            span->end = end;
        }
    }
    spans_tidy(spans);
    return 0;
}
