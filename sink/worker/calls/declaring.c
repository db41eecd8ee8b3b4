#include "worker/calls/declaring.h"

#include <sodium.h>
#include <stdio.h>

#include "calls/naming.h"
#include "link/question.h"
#include "track/declared.h"
#include "worker/calls/admitting.h"
#include "worker/calls/inputs.h"
#include "worker/calls/recent.h"
#include "worker/clock.h"

#define LONGEST_TIMEOUT (7 * DAY)

static json_t *check_name(const struct worker *worker, struct str id)
{
    struct error error;
    if (id.ptr && call_check_id(id, "call", &error) < 0)
        return failure_new(FAILURE_INVALID, "%s", error.text);
    if (id.ptr)
        FOR_EACH_NAMESAKE(recent, worker, id)
    if (recent->call->is_declared && !call_has_ended(recent->call))
        return failure_new(FAILURE_CONFLICT, "a call with the id '%.*s' is open already", STR_ARG(id));
    return NULL;
}

static void keep_input(struct worker_sandbox *sandbox, struct call *call, struct str input)
{
    CLEANUP(buf_done) struct buf masked = {0};
    struct privacy privacy = pipeline_sandbox_privacy(&sandbox->piped);
    inputs_mask(&privacy, input, &masked);
    call_set_input(call, json_text(str_head(buf_str(&masked), ARGS_LIMIT)), json_text(buf_str(&masked)));
}

static struct call *call_of_request(struct worker_sandbox *sandbox, const json_t *request)
{
    int64_t key = json_int_at(request, "key"), timeout = json_int_at(request, "timeout");
    char generated[sizeof "0123456789abcdef"];
    uint64_t random;
    randombytes_buf(&random, sizeof random);
    snprintf(generated, sizeof generated, "%016" PRIx64, random);
    return call_new(str_or(json_str_at(request, "call"), str_of(generated)),
                    &(struct call){.key = key ? key : (int64_t)(random >> 1 | 1),
                                   .labels = json_at(request, "labels"),
                                   .container = json_at(request, "container"),
                                   .is_declared = true,
                                   .has_unique_id = !json_str_at(request, "call").ptr,
                                   .deadline = clock_steady() + (timeout > 0 ? MIN(timeout, LONGEST_TIMEOUT)
                                                                             : USUAL_DECLARED_TIMEOUT),
                                   .started = sandbox->piped.tracked.now});
}

static void judge(struct worker_sandbox *sandbox, struct call *call, struct str input)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    admitting_check_input(sandbox, call, input);
    sandbox->announcing = true;
    sandbox_emit(tracked, &(struct event){.type = EVT_CALL, .call = call, .input = input});
    sandbox->announcing = false;
    bool is_refused = admitting_refuses(sandbox, call);
    call_advance(call, (struct call_change){.input = is_refused ? CALL_IS_REFUSED : CALL_STARTS,
                                            .time = tracked->now});
    if (!is_refused)
        declared_open(tracked, call);
}

static json_t *answer_for(struct worker_sandbox *sandbox, const struct call *call)
{
    json_t *answer = call->state == CALL_STOPPED ? admitting_refusal(sandbox, call) : json_object();
    json_put(answer, "call", json_string(call->id));
    json_put(answer, "sandbox", json_text(str_of(sandbox->piped.tracked.id)));
    return answer;
}

json_t *declaring_begin(struct worker_sandbox *sandbox, const struct barrier *barrier)
{
    CLEANUP(buf_done) struct buf input = {.limit = DECLARED_INPUT_LIMIT + 1};
    struct sandbox *tracked = &sandbox->piped.tracked;
    const struct call *repeated = recent_find(sandbox, json_int_at(barrier->request, "key"));
    json_t *failure = repeated ? NULL : check_name(sandbox->worker, json_str_at(barrier->request, "call"));
    if (repeated || failure)
        return repeated ? answer_for(sandbox, repeated) : failure;
    if (barrier_read_body(barrier, &input) < 0)
        return failure_new(FAILURE_TOO_LARGE, "the input is larger than the limit of %s",
                           size_format(DECLARED_INPUT_LIMIT).text);
    if (BUF_COUNT(&tracked->declared, struct call *) == DECLARED_LIMIT ||
        BUF_COUNT(&tracked->calls, struct call *) >= SANDBOX_CALL_LIMIT)
        return failure_new(FAILURE_BUSY, "the sandbox has too many calls under way; at most %d may be open",
                           DECLARED_LIMIT);
    pipeline_sandbox_begin(&sandbox->piped, worker_now(sandbox->worker));
    pipeline_sandbox_turn_to(&sandbox->piped, map_get(&tracked->containers,
                                                      hash_text(json_str_at(barrier->request, "container"))));
    CLEANUP(call_unrefp) struct call *call = call_of_request(sandbox, barrier->request);
    if (!call || sandbox_add_call(tracked, call) < 0)
        return failure_new(FAILURE_BUSY, "out of memory");
    keep_input(sandbox, call, buf_str(&input));
    if (admitting_add(sandbox, call) < 0) {
        call_advance(call, (struct call_change){.input = CALL_NEVER_STARTS, .time = tracked->now});
        return failure_new(FAILURE_BUSY, "out of memory");
    }
    judge(sandbox, call, buf_str(&input));
    return answer_for(sandbox, call);
}
