#include "worker/calls/inputs.h"

#include "link/question.h"
#include "secrets/screener.h"
#include "store/row.h"
#include "worker/calls/recent.h"

void inputs_mask(const struct privacy *privacy, struct str input, struct buf *out)
{
    privacy_mask(privacy, str_head(input, STORED_INPUT_LIMIT), out);
    buf_puts(out, input.len > STORED_INPUT_LIMIT ? CUT_MARK : "");
}

static bool store_stdin(struct worker *worker, const struct recent_call *recent, struct str input)
{
    CLEANUP(buf_done) struct buf masked = {0};
    struct worker_sandbox *sandbox = map_get(&worker->sandboxes, (uint64_t)recent->token);
    struct holdings left = {.values = recent->values};
    struct privacy privacy = worker->pipeline.rulebook->privacy;
    struct job job = {.rank = RANK_WARNING};
    privacy.holdings = sandbox ? &sandbox->piped.holdings : &left;
    inputs_mask(&privacy, input, &masked);
    screener_free(left.screener);
    if (sandbox) {
        recorder_flush(&sandbox->piped.recorder); /* the call's row must come first */
        sandbox->piped.recorder.call_bytes += (int64_t)masked.len;
    }
    job_add(&job, ADD_CALL_STDIN,
            CELLS(cell_int(object_id(recent->sandbox_key, recent->call->stored_as)),
                  cell_text(buf_str(&masked))));
    return store_submit(worker->pipeline.store, LANE_VITAL, &job,
                        sandbox ? &sandbox->piped.recorder.shares[RANK_WARNING] : NULL) >= 0;
}

json_t *inputs_record(const struct barrier *barrier)
{
    CLEANUP(buf_done) struct buf input = {.limit = 2 * STORED_INPUT_LIMIT};
    if (barrier_read_body(barrier, &input) < 0)
        return failure_new(FAILURE_TOO_LARGE, "it is too large");
    FOR_EACH_NAMESAKE(recent, barrier->worker, json_str_at(barrier->request, "call"))
    if (recent->call->key == json_int_at(barrier->request, "key"))
        return store_stdin(barrier->worker, recent, buf_str(&input))
                   ? json_object()
                   : failure_new(FAILURE_BUSY, "the store cannot take it");
    return failure_new(FAILURE_CONFLICT, "the daemon no longer has the call");
}
