#include "secrets/pieces.h"

#include "secrets/spans.h"

#define SHORTEST_PIECE 3
#define LONGEST_GAP 256
/* Of an anchor, on each side. Any further piece that is long enough is an anchor itself. */
#define NEIGHBOUR_LIMIT 4

/* It reads the form and the text in one direction. Positions are those of the next bytes to compare. */
struct reader {
    struct str text, form;
    ptrdiff_t in_text, in_form, step;
    int64_t work;
};

static bool is_within(struct str text, ptrdiff_t at)
{
    return at >= 0 && (size_t)at < text.len;
}

static ptrdiff_t match_length(struct reader *reader, ptrdiff_t in_text, ptrdiff_t in_form)
{
    ptrdiff_t len = 0;
    for (; is_within(reader->text, in_text) && is_within(reader->form, in_form) &&
           reader->text.ptr[in_text] == reader->form.ptr[in_form];
         in_text += reader->step, in_form += reader->step)
        len++;
    reader->work += len + 1;
    return len;
}

/* The nearest piece that goes on with the form. Wrapping may have dropped a byte of that, such as a space. */
static bool read_piece(struct reader *reader, struct hidden_span *ret)
{
    for (ptrdiff_t gap = 0; gap < LONGEST_GAP && is_within(reader->form, reader->in_form); gap++)
        for (ptrdiff_t dropped = 0; dropped <= 1; dropped++) {
            ptrdiff_t first = reader->in_text + gap * reader->step,
                      in_form = reader->in_form + dropped * reader->step;
            ptrdiff_t len = match_length(reader, first, in_form), last = first + (len - 1) * reader->step;
            if (len < SHORTEST_PIECE)
                continue;
            *ret =
                (struct hidden_span){.start = (size_t)MIN(first, last), .end = (size_t)MAX(first, last) + 1};
            reader->in_text = last + reader->step;
            reader->in_form = in_form + len * reader->step;
            return true;
        }
    return false;
}

int64_t pieces_join(const struct forms *forms, const struct form *form, struct str text, struct piece anchor,
                    struct buf *spans)
{
    struct hidden_span found[1 + 2 * NEIGHBOUR_LIMIT] = {
        {.start = anchor.start, .end = anchor.start + anchor.len}};
    struct str secret = {forms->text.data + form->secret_start, form->secret_end - form->secret_start};
    size_t count = 1, total = 0;
    int64_t work = 0;
    for (ptrdiff_t step = -1; step <= 1; step += 2) {
        ptrdiff_t past = step < 0 ? -1 : (ptrdiff_t)anchor.len;
        struct reader reader = {.text = text,
                                .form = secret,
                                .in_text = (ptrdiff_t)anchor.start + past,
                                .in_form = anchor.offset - form->secret_start + past,
                                .step = step};
        for (int i = 0; i < NEIGHBOUR_LIMIT && read_piece(&reader, &found[count]); i++)
            count++;
        work += reader.work;
    }
    for (size_t i = 0; i < count; i++)
        total += found[i].end - found[i].start;
    for (size_t i = 0; total >= form->telling_length && i < count; i++) {
        found[i].value = form->value;
        BUF_PUSH(spans, found[i]);
    }
    return work;
}
