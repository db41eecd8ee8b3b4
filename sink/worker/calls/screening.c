#include "worker/calls/screening.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "link/question.h"
#include "worker/clock.h"

#define NAMES_LIMIT KIB

/* Each sandbox has one under way at a time, and only so many of all are heavy, so that a light one finds a
 * thread. */
#define HEAVY_LIMIT 2
#define HEAVY_SIZE (256 * KIB)
#define HEAVY_VALUE_COUNT 256

struct screening {
    uv_work_t work;
    TAILQ_ENTRY(screening) link;
    struct barrier *barrier;
    struct judged judged;
    size_t lengths[QUESTION_PART_LIMIT], part_count, size;
    bool is_json, only_looks;

    /* The thread's, until it is done. */
    struct buf names;
    struct map named;
    int status;
};

int judged_add_values(struct judged *judged, struct values *values)
{
    if (BUF_COUNT(&judged->holders, struct values *) == JUDGED_SANDBOX_LIMIT)
        return -E2BIG;
    BUF_PUSH(&judged->holders, values);
    if (judged->holders.failed)
        return -ENOMEM;
    values_ref(values);
    buf_add(&judged->values, buf_str(&values->items));
    return judged->values.failed ? -ENOMEM : 0;
}

void judged_answer(const struct barrier *barrier, const struct judged *judged, json_t *answer)
{
    struct worker_sandbox *sandbox = map_get(&barrier->worker->sandboxes, (uint64_t)judged->token);
    barrier_answer(barrier, answer);
    if (sandbox && judged->call && judged->call->outdated & COPY_IN_STORE)
        recorder_flush(&sandbox->piped.recorder);
}

void judged_done(struct judged *judged)
{
    verdict_done(&judged->verdict);
    call_unref(judged->call);
    for (size_t i = 0; i < BUF_COUNT(&judged->holders, struct values *); i++)
        values_unref(BUF_ITEMS(&judged->holders, struct values *)[i]);
    buf_done(&judged->holders);
    buf_done(&judged->values);
}

static void note_names(struct screening *screening, const struct buf *spans)
{
    for (size_t i = 0; i < BUF_COUNT(spans, struct hidden_span) && screening->names.len < NAMES_LIMIT; i++) {
        struct str name = BUF_ITEMS(spans, const struct hidden_span)[i].value->name;
        if (map_get(&screening->named, hash_text(name)))
            continue;
        (void)map_put_number(&screening->named, hash_text(name), 1);
        buf_separate(&screening->names, ", ");
        buf_add(&screening->names, name.len ? name : STR("?"));
    }
}

struct findings {
    struct buf spans[QUESTION_PART_LIMIT];
};

static void findings_done(struct findings *findings)
{
    for (size_t i = 0; i < QUESTION_PART_LIMIT; i++)
        buf_done(&findings->spans[i]);
}

/* A marker can be longer than its value, but output that is nothing but secrets is of no use to anyone. */
static int write_screened(struct screening *screening, const struct findings *findings, struct str body)
{
    CLEANUP(buf_done) struct buf out = {.limit = 2 * body.len + MIB};
    for (size_t i = 0; i < screening->part_count; i++) {
        size_t before = out.len;
        spans_hide(&findings->spans[i], str_head(body, screening->lengths[i]), &out);
        body = str_skip(body, screening->lengths[i]);
        screening->lengths[i] = out.len - before;
    }
    return !out.failed && pwrite(screening->barrier->body, out.data, out.len, (off_t)screening->size) ==
                              (ssize_t)out.len
               ? 0
               : -ENOSPC;
}

static int screen_body(struct screening *screening, struct str body)
{
    const struct buf *values = &screening->judged.values;
    CLEANUP(findings_done) struct findings findings = {0};
    CLEANUP(screener_freep)
    struct screener *screener =
        screener_new((struct value_list){.items = BUF_ITEMS(values, const struct secret *const),
                                         .count = BUF_COUNT(values, struct secret *)},
                     SCREEN_OUTPUT);
    struct str rest = body;
    if (!screener)
        return -ENOMEM;
    for (size_t i = 0; i < screening->part_count; rest = str_skip(rest, screening->lengths[i++])) {
        struct str part = str_head(rest, screening->lengths[i]);
        TRY(screener_find(screener, part, &findings.spans[i]));
        if (screening->is_json)
            TRY(spans_fit_to_json(&findings.spans[i], part));
        note_names(screening, &findings.spans[i]);
    }
    if (screening->names.failed)
        return -ENOMEM;
    return screening->names.len && !screening->only_looks ? write_screened(screening, &findings, body) : 0;
}

static void screen_off_loop(uv_work_t *work)
{
    struct screening *screening = work->data;
    void *body =
        mmap(NULL, screening->size, PROT_READ, MAP_SHARED | MAP_POPULATE, screening->barrier->body, 0);
    screening->status =
        body == MAP_FAILED ? -errno : screen_body(screening, (struct str){body, screening->size});
    if (body != MAP_FAILED)
        munmap(body, screening->size);
}

static void record(struct screening *screening, enum output_status status)
{
    struct call *call = screening->judged.call;
    struct worker_sandbox *sandbox =
        map_get(&screening->barrier->worker->sandboxes, (uint64_t)screening->judged.token);
    struct str id = json_str_at(screening->barrier->request, "call");
    CLEANUP(call_unrefp)
    struct call *stand_in = call ? NULL : call_new(id, &(struct call){.state = CALL_ENDED});
    if (call)
        call_note_output(call, status);
    if (!sandbox)
        return;
    struct sandbox *tracked = &sandbox->piped.tracked;
    worker_sandbox_enter(sandbox);
    if (call)
        (void)sandbox_add_call(tracked, call); /* it may have been stored, and let go */
    else
        recorder_set_output_status(&sandbox->piped.recorder, id, status);
    pipeline_sandbox_begin(&sandbox->piped, worker_now(sandbox->worker) - CLOCK_SLACK);
    if (status == OUTPUT_REDACTED && (call || stand_in))
        sandbox_emit(tracked, &(struct event){.type = EVT_SCREEN,
                                              .call = call ? call : stand_in,
                                              .path = buf_str(&screening->names)});
    worker_sandbox_leave(sandbox);
}

static void finish(struct screening *screening)
{
    struct verdict *verdict = &screening->judged.verdict;
    if (screening->status < 0)
        verdict_add_obstacle(verdict, OBSTACLE_UNSCREENABLE);
    enum output_status status =
        MAX(verdict_output_status(verdict), screening->names.len ? OUTPUT_REDACTED : OUTPUT_RELEASED);
    json_t *answer = verdict_to_json(verdict);
    json_put(answer, "output_status", json_string(output_status_names[status]));
    if (screening->status == 0 && screening->names.len && !screening->only_looks) {
        json_put(answer, "parts", json_array());
        for (size_t i = 0; i < screening->part_count; i++)
            json_array_append_new(json_at(answer, "parts"), json_integer((json_int_t)screening->lengths[i]));
    }
    record(screening, status);
    judged_answer(screening->barrier, &screening->judged, answer);
}

static void screening_free(struct screening *screening)
{
    barrier_free(screening->barrier);
    judged_done(&screening->judged);
    buf_done(&screening->names);
    map_done(&screening->named);
    free(screening);
}

static bool is_heavy(const struct screening *screening)
{
    return screening->size > HEAVY_SIZE ||
           BUF_COUNT(&screening->judged.values, struct secret *) > HEAVY_VALUE_COUNT;
}

static void on_screened(uv_work_t *work, int status);

static void start_waiting(struct worker *worker)
{
    for (struct screening *screening = TAILQ_FIRST(&worker->screenings.waiting), *next; screening;
         screening = next) {
        next = TAILQ_NEXT(screening, link);
        uint64_t token = (uint64_t)screening->judged.token;
        if (map_get(&worker->screenings.busy, token) ||
            (is_heavy(screening) && worker->screenings.heavy == HEAVY_LIMIT))
            continue;
        TAILQ_REMOVE(&worker->screenings.waiting, screening, link);
        (void)map_put_number(&worker->screenings.busy, token, 1);
        worker->screenings.heavy += is_heavy(screening);
        uv_queue_work(&worker->loop, &screening->work, screen_off_loop, on_screened);
    }
}

static void on_screened(uv_work_t *work, int status)
{
    struct screening *screening = work->data;
    struct worker *worker = screening->barrier->worker;
    worker->lookups--;
    worker->screenings.heavy -= is_heavy(screening);
    map_remove(&worker->screenings.busy, (uint64_t)screening->judged.token);
    if (worker->state <= WORKER_RUNNING)
        finish(screening);
    screening_free(screening);
    start_waiting(worker);
}

/* False unless the body's file has them all. */
static bool read_parts(struct screening *screening, const struct barrier *barrier)
{
    const json_t *parts = json_at(barrier->request, "parts");
    struct stat status = {0};
    fstat(barrier->body, &status);
    screening->part_count = MIN(json_array_size(parts), QUESTION_PART_LIMIT);
    for (size_t i = 0; i < screening->part_count; i++) {
        screening->lengths[i] = (size_t)json_integer_value(json_array_get(parts, i));
        if (screening->lengths[i] > (size_t)status.st_size - screening->size)
            return false;
        screening->size += screening->lengths[i];
    }
    return screening->part_count == json_array_size(parts);
}

void screening_start(struct barrier *barrier, struct judged *judged)
{
    struct screening *screening = calloc(1, sizeof *screening);
    if (!screening || !read_parts(screening, barrier) || !(screening->barrier = barrier_hand_on(barrier))) {
        barrier_answer(barrier, failure_new(FAILURE_BUSY, "the daemon is out of memory or descriptors"));
        free(screening);
        return;
    }
    screening->work.data = screening;
    screening->judged = *judged;
    *judged = (struct judged){0};
    const struct verdict *verdict = &screening->judged.verdict;
    screening->is_json = json_is_true(json_at(barrier->request, "json"));
    screening->only_looks = verdict_is_audited(verdict);
    bool may_go_back = verdict_output_status(verdict) != OUTPUT_WITHHELD ||
                       (verdict->audited_calls && !screening->only_looks);
    if (!screening->size || !screening->judged.values.len || !may_go_back) {
        finish(screening);
        screening_free(screening);
        return;
    }
    barrier->worker->lookups++;
    TAILQ_INSERT_TAIL(&barrier->worker->screenings.waiting, screening, link);
    start_waiting(barrier->worker);
}
