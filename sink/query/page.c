#include "query/page.h"

#include "base/json.h"
#include "base/units.h"

#define PAGE_MEMORY (16 * MIB)

struct reading {
    const struct page_request *request;
    struct scan scan;
    json_t *rows; /* in the order of the scan; NULL if they are only counted */
    int64_t count, first, last;
    size_t size;
    bool has_more, is_late;
};

static bool is_full(const struct reading *reading)
{
    return reading->rows && (reading->count == reading->request->limit || reading->size > PAGE_MEMORY);
}

static int take_row(void *context, json_t *row)
{
    struct reading *reading = context;
    if ((reading->has_more = is_full(reading)))
        return 1;
    reading->first = reading->count++ ? reading->first : reading->scan.position;
    reading->last = reading->scan.position;
    reading->size += json_str_at(row, "output").len + json_str_at(row, "cmdline").len;
    return reading->rows ? append_row(reading->rows, row) : 0;
}

/* Once the page is full, the next match is looked for only to learn whether there is one. */
static int check_time(void *context)
{
    struct reading *reading = context;
    int64_t deadline = reading->request->deadline;
    if (is_full(reading) && (!deadline || clock_steady() > deadline))
        return reading->has_more = true;
    return reading->is_late = deadline && clock_steady() > deadline;
}

/* How many rows lie past the position, before any condition is tested. */
static int count_candidates(const struct filter *filter, enum list list, int64_t position, bool forward,
                            int64_t *ret, struct error *error)
{
    struct history_filter range = filter->range;
    if (list != LIST_EVENTS)
        return rows_count(filter->db,
                          &(struct row_query){.list = list,
                                              .range = &range,
                                              .picks = &filter->picks,
                                              .position = position,
                                              .forward = forward},
                          ret, error);
    if (forward)
        range.after = position;
    else
        range.through = MIN(range.through ? range.through : INT64_MAX, position - 1);
    *ret = 0;
    return forward || range.through ? history_extent(filter->db, &range, ret, error) : 0;
}

static json_t *cursor(int64_t position)
{
    return json_sprintf("%" PRId64, position);
}

static int read_on(struct filter *filter, struct reading *reading, json_t *answer, struct error *error)
{
    const struct page_request *request = reading->request;
    struct scan *scan = &reading->scan;
    int64_t start = request->before ? request->before : INT64_MAX, all, left;
    bool forward = request->after || request->from_start;
    *scan = (struct scan){.list = request->list,
                          .forward = forward,
                          .only_counts = !reading->rows,
                          .position = forward ? request->after : start,
                          .sink = {.row = take_row, .pause = check_time, .context = reading}};
    TRY(list_scan(filter, scan, error));
    if (reading->has_more || reading->is_late)
        json_put(answer, forward ? "newer" : "older",
                 cursor(reading->is_late ? scan->position : reading->last));
    if (request->after)
        json_put(answer, "older", cursor(reading->count ? reading->first : request->after + 1));
    else if (request->before && request->before < INT64_MAX)
        json_put(answer, "newer", cursor(reading->count ? reading->first : request->before - 1));
    if (!reading->is_late)
        return 0;
    TRY(count_candidates(filter, request->list, 0, true, &all, error));
    TRY(count_candidates(filter, request->list, scan->position, forward, &left, error));
    json_put(answer, "progress", json_real(1 - (double)left / (double)MAX(all, MAX(left, 1))));
    return 0;
}

int page_read(struct filter *filter, const struct page_request *request, json_t *answer, struct error *error)
{
    JSON_AUTO json_t *found = json_array();
    struct reading reading = {.request = request, .rows = found};
    TRY(read_on(filter, &reading, answer, error));
    json_put(answer, "rows", json_array());
    for (size_t i = 0, count = json_array_size(found); i < count; i++)
        json_array_append(json_at(answer, "rows"),
                          json_array_get(found, reading.scan.forward ? i : count - 1 - i));
    return 0;
}

int page_count(struct filter *filter, const struct page_request *request, json_t *answer, struct error *error)
{
    const struct history_filter *range = &filter->range;
    struct reading reading = {.request = request};
    bool takes_whole_chunks =
        !range->prefilter && !range->since && !range->until && (range->sandbox || !range->among);
    if (request->list == LIST_EVENTS ? takes_whole_chunks : !filter->where)
        TRY(count_candidates(filter, request->list, request->before ? request->before : INT64_MAX, false,
                             &reading.count, error));
    else
        TRY(read_on(filter, &reading, answer, error));
    json_put(answer, "count", json_integer(reading.count));
    return 0;
}
