#include "secrets/screener.h"

#include "secrets/dumps.h"
#include "secrets/encodings.h"
#include "secrets/escapes.h"
#include "secrets/pieces.h"

#define SEED_LENGTH 5
#define SEEDS_PER_FILTER_WORD 4
/* Text is decoded so much at a time. The overlap holds any telling match that the end of a chunk cuts. */
#define CHUNK (8 * KIB)
#define OVERLAP LONGEST_TELLING_FORM
#define CHUNK_ROOM (CHUNK + OVERLAP + 2 * sizeof((struct decoded){0}.bytes))
/* Dumps and pieces cost several times as much to find, and so are sought only in so much of each end of a
 * text. */
#define CLOSELY_READ (128 * KIB)
/* Work is counted in bytes compared. */
#define WORK_PER_CANDIDATE 8
#define WORK_PER_BYTE 32

static const int64_t spare_work[] = {[SCREEN_RECORDS] = 1 << 18, [SCREEN_OUTPUT] = 1 << 28};

struct screener {
    struct forms forms;
    enum screening_use use;
    size_t shortest;  /* of the matches that tell */
    unsigned shift;   /* from a hash to its bucket */
    uint64_t *filter; /* for each bucket, three bits of each of its seeds */
    uint32_t *first;  /* for each bucket, a seed's offset in the forms' text, plus 1 */
    uint32_t *next;   /* for each such offset, another */
};

static uint64_t hash_seed(const char *seed)
{
    uint32_t head;
    memcpy(&head, seed, sizeof head);
    return (head | (uint64_t)(unsigned char)seed[sizeof head] << 32) * UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t filter_bits(uint64_t hash)
{
    return UINT64_C(1) << (hash >> 26 & 63) | UINT64_C(1) << (hash >> 32 & 63) |
           UINT64_C(1) << (hash >> 38 & 63);
}

/* So that each telling match has a whole seed in it. */
static size_t stride_of(const struct screener *screener)
{
    return screener->shortest - SEED_LENGTH + 1;
}

static void index_form(struct screener *screener, const struct form *form)
{
    screener->shortest = MIN(screener->shortest, MAX(form->telling_length, SHORTEST_VALUE));
    for (uint32_t at = form->secret_start; at + SEED_LENGTH <= form->secret_end; at++) {
        uint64_t hash = hash_seed(screener->forms.text.data + at), bucket = hash >> screener->shift;
        screener->filter[bucket] |= filter_bits(hash);
        screener->next[at] = screener->first[bucket];
        screener->first[bucket] = at + 1;
    }
}

struct screener *screener_new(struct value_list values, enum screening_use use)
{
    CLEANUP(screener_freep) struct screener *screener = calloc(1, sizeof *screener);
    if (!screener)
        return NULL;
    struct forms *forms = &screener->forms;
    for (size_t i = 0; i < values.count; i++)
        if (value_is_screenable(values.items[i]))
            forms_add(forms, values.items[i], use == SCREEN_OUTPUT);
    screener->use = use;
    screener->shortest = TELLING_LENGTH;
    screener->shift = (unsigned)__builtin_clzll(forms->text.len / SEEDS_PER_FILTER_WORD | 1);
    size_t buckets = (size_t)1 << (64 - screener->shift);
    screener->filter = calloc(buckets, sizeof *screener->filter);
    screener->first = calloc(buckets, sizeof *screener->first);
    screener->next = calloc(forms->text.len + 1, sizeof *screener->next);
    if (!screener->filter || !screener->first || !screener->next || forms->text.failed || forms->items.failed)
        return NULL;
    for (size_t i = 0; i < BUF_COUNT(&forms->items, struct form); i++)
        index_form(screener, &BUF_ITEMS(&forms->items, const struct form)[i]);
    return STEAL(screener);
}

void screener_free(struct screener *screener)
{
    if (!screener)
        return;
    forms_done(&screener->forms);
    free(screener->filter);
    free(screener->first);
    free(screener->next);
    free(screener);
}

struct search {
    const struct screener *screener;
    struct str text;
    struct buf *spans;
    int64_t work_left;
    size_t next_raw_seed;
    bool joins_pieces;
};

static int compare_with_form(const void *offset, const void *item)
{
    const struct form *form = item;
    return (*(const uint32_t *)offset >= form->end) - (*(const uint32_t *)offset < form->start);
}

static const struct form *form_at(const struct forms *forms, uint32_t offset)
{
    return bsearch(&offset, forms->items.data, BUF_COUNT(&forms->items, struct form), sizeof(struct form),
                   compare_with_form);
}

/* The seed at `at` of the text is the same as that at `offset` of the forms. Returns where a telling match
 * ends, or 0. */
static size_t extend(struct search *search, struct str text, size_t at, uint32_t offset)
{
    const struct forms *forms = &search->screener->forms;
    const struct form *form = form_at(forms, offset);
    struct hidden_span span = {.start = at, .end = at, .value = form->value};
    uint32_t start = offset, end = offset;
    for (; span.start && start > form->start && text.ptr[span.start - 1] == forms->text.data[start - 1];
         start--)
        span.start--;
    for (; span.end < text.len && end < form->end && text.ptr[span.end] == forms->text.data[end]; end++)
        span.end++;
    search->work_left -= end - start;
    struct piece piece = {.offset = MAX(start, form->secret_start)};
    piece.start = span.start + piece.offset - start;
    piece.len = MIN(end, form->secret_end) - piece.offset;
    if (search->joins_pieces && piece.len >= ANCHOR_LENGTH)
        search->work_left -= pieces_join(forms, form, text, piece, search->spans);
    if (piece.len < form->telling_length)
        return 0;
    BUF_PUSH(search->spans, span);
    return span.end;
}

/* Tries the seeds from `at` to `until`, and returns the next. */
static size_t try_seeds(struct search *search, struct str text, size_t at, size_t until)
{
    const struct screener *screener = search->screener;
    const uint64_t *filter = screener->filter;
    const size_t shift = screener->shift,
                 stride = search->joins_pieces ? ANCHOR_LENGTH - SEED_LENGTH + 1 : stride_of(screener);
    until = text.len < SEED_LENGTH ? 0 : MIN(until, text.len - SEED_LENGTH + 1);
    for (; at < until; at += stride) {
        uint64_t hash = hash_seed(text.ptr + at);
        if (filter_bits(hash) & ~filter[hash >> shift])
            continue;
        size_t end = 0;
        for (uint32_t link = screener->first[hash >> shift]; link; link = screener->next[link - 1]) {
            if ((search->work_left -= WORK_PER_CANDIDATE) < 0)
                return until;
            if (memcmp(text.ptr + at, screener->forms.text.data + link - 1, SEED_LENGTH) == 0) {
                size_t its_end = extend(search, text, at, link - 1);
                end = MAX(end, its_end);
            }
        }
        /* Whatever goes on past that match has a seed near its end. */
        if (end > at + screener->shortest + stride)
            at = end - screener->shortest - stride;
    }
    return at;
}

/* The digits from `start` to `end` of a chunk. */
static void search_digits(struct search *search, const struct encoding *encoding, struct str text,
                          size_t start, size_t end)
{
    char room[CHUNK_ROOM];
    struct str decoded = encoding_decode(encoding, str_skip(str_head(text, end), start), room);
    size_t first = BUF_COUNT(search->spans, struct hidden_span), bits = encoding->digit_bits;
    try_seeds(search, decoded, 0, decoded.len);
    for (size_t i = first; i < BUF_COUNT(search->spans, struct hidden_span); i++) {
        struct hidden_span *span = &BUF_ITEMS(search->spans, struct hidden_span)[i];
        span->start = start + span->start * CHAR_BIT / bits;
        span->end = start + (span->end * CHAR_BIT + bits - 1) / bits;
    }
}

static void search_encoded(struct search *search, const struct encoding *encoding, struct str text)
{
    size_t fewest_digits = search->screener->shortest * CHAR_BIT / encoding->digit_bits;
    for (size_t start = 0, end; start < text.len; start = end + 1) {
        end = start + encoding_run_length(encoding, str_skip(text, start));
        for (size_t skipped = 0; skipped < encoding->alignments && start + skipped + fewest_digits <= end;
             skipped++)
            search_digits(search, encoding, text, start + skipped, end);
    }
}

/* What looks like an escape may be the start of a value, or part of one. */
static void search_raw_around(struct search *search, size_t start, size_t end)
{
    size_t from = MAX(search->next_raw_seed, start - MIN(start, search->screener->shortest));
    search->next_raw_seed = try_seeds(search, search->text, from, end + stride_of(search->screener));
}

struct chunk {
    size_t len;
    struct hidden_span *origins; /* of each byte in the text; filled only if it is there */
    char bytes[CHUNK_ROOM];
};

static void add_to_chunk(struct chunk *chunk, struct str bytes, size_t start, size_t end)
{
    memcpy(chunk->bytes + chunk->len, bytes.ptr, bytes.len);
    for (size_t i = chunk->origins ? 0 : bytes.len; i < bytes.len; i++)
        chunk->origins[chunk->len + i] = end - start == bytes.len
                                             ? (struct hidden_span){.start = start + i, .end = start + i + 1}
                                             : (struct hidden_span){.start = start, .end = end};
    chunk->len += bytes.len;
}

/* Decodes from `at` until the chunk is so long, and returns where that is in the text. */
static size_t fill_chunk(struct search *search, struct chunk *chunk, size_t at, size_t len)
{
    while (chunk->len < len && at < search->text.len) {
        struct str rest = str_skip(search->text, at);
        size_t plain = escapes_plain_length(str_head(rest, len - chunk->len));
        add_to_chunk(chunk, str_head(rest, plain), at, at + plain);
        at += plain;
        if (chunk->len == len || plain == rest.len)
            break;
        if (rest.ptr[plain] == '\n') { /* by far the commonest, and it comes to nothing */
            at = escapes_skip_indent(search->text, at + 1);
            continue;
        }
        struct decoded decoded = escapes_decode_one(str_skip(rest, plain));
        add_to_chunk(chunk, (struct str){decoded.bytes, decoded.len}, at, at + decoded.consumed);
        if (decoded.consumed != decoded.len)
            search_raw_around(search, at, at + decoded.consumed);
        at += decoded.consumed;
    }
    return at;
}

/* Returns where the next chunk starts. */
static size_t search_chunk(struct search *search, size_t at)
{
    struct chunk chunk;
    chunk.len = 0;
    chunk.origins = NULL;
    size_t next = fill_chunk(search, &chunk, at, CHUNK), len = chunk.len + OVERLAP;
    fill_chunk(search, &chunk, next, len);
    size_t first = BUF_COUNT(search->spans, struct hidden_span);
    try_seeds(search, (struct str){chunk.bytes, chunk.len}, 0, chunk.len);
    for (size_t i = 0; search->screener->use == SCREEN_RECORDS && i < COUNT(encodings); i++)
        search_encoded(search, &encodings[i], (struct str){chunk.bytes, chunk.len});
    size_t last = BUF_COUNT(search->spans, struct hidden_span);
    if (first == last)
        return next;
    CLEANUP(freep) struct hidden_span *origins = calloc(chunk.len, sizeof *origins);
    search->spans->failed |= !origins;
    chunk.len = 0;
    chunk.origins = origins;
    fill_chunk(search, &chunk, at, len);
    for (size_t i = first; origins && i < last; i++) {
        struct hidden_span *span = &BUF_ITEMS(search->spans, struct hidden_span)[i];
        span->start = origins[span->start].start;
        span->end = origins[span->end - 1].end;
    }
    return next;
}

static void search_dump(struct search *search, enum dump_kind kind, struct str text)
{
    CLEANUP(dump_done) struct dump dump = {0};
    size_t first = BUF_COUNT(search->spans, struct hidden_span);
    dump_read(&dump, kind, text);
    if (dump.bytes.failed || dump.words.failed) {
        search->spans->failed = true;
        return;
    }
    try_seeds(search, buf_str(&dump.bytes), 0, dump.bytes.len);
    for (size_t i = first; i < BUF_COUNT(search->spans, struct hidden_span); i++) {
        struct hidden_span *span = &BUF_ITEMS(search->spans, struct hidden_span)[i];
        const struct dump_word *words = BUF_ITEMS(&dump.words, const struct dump_word);
        span->start = words[span->start].start;
        span->end = kind == DUMP_OF_HEX ? dump_skip_text_column(text, words[span->end - 1].end)
                                        : words[span->end - 1].end;
    }
}

static void search_closely(struct search *search, size_t start, size_t end)
{
    struct str text = str_skip(str_head(search->text, end), start);
    size_t first = BUF_COUNT(search->spans, struct hidden_span);
    search->joins_pieces = true;
    try_seeds(search, text, 0, text.len);
    for (enum dump_kind kind = 0; kind < DUMP_KIND_COUNT; kind++)
        search_dump(search, kind, text);
    for (size_t i = first; i < BUF_COUNT(search->spans, struct hidden_span); i++) {
        BUF_ITEMS(search->spans, struct hidden_span)[i].start += start;
        BUF_ITEMS(search->spans, struct hidden_span)[i].end += start;
    }
}

int screener_find(const struct screener *screener, struct str text, struct buf *spans)
{
    struct search search = {.screener = screener,
                            .text = text,
                            .spans = spans,
                            .work_left = spare_work[screener->use] + WORK_PER_BYTE * (int64_t)text.len};
    buf_clear(spans);
    for (size_t at = 0;
         screener->forms.items.len && at < text.len && search.work_left >= 0 && !spans->failed;)
        at = search_chunk(&search, at);
    if (screener->use == SCREEN_OUTPUT && screener->forms.items.len) {
        bool is_long = text.len > 2 * CLOSELY_READ;
        search_closely(&search, 0, is_long ? CLOSELY_READ : text.len);
        if (is_long)
            search_closely(&search, text.len - CLOSELY_READ, text.len);
    }
    if (search.work_left < 0 || spans->failed)
        return -E2BIG;
    spans_tidy(spans);
    return 0;
}

struct str screener_hide(const struct screener *screener, struct str text, struct buf *room)
{
    CLEANUP(buf_done) struct buf spans = {0};
    int r = screener && text.len >= SHORTEST_VALUE ? screener_find(screener, text, &spans) : 0;
    if (r == 0 && !spans.len)
        return text;
    buf_clear(room);
    spans_hide(&spans, r < 0 ? STR("") : text, room);
    return r < 0 || room->failed ? STR("***") : buf_str(room);
}
