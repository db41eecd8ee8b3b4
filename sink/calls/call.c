#include "calls/call.h"

const char *const call_state_names[] = {"announced", "overdue", "running", "stopping", "ended", "stopped"};

/* No transition leads to the first state, so a blank is none. */
static const enum call_state transitions[CALL_STATE_COUNT][CALL_INPUT_COUNT] = {
    [CALL_ANNOUNCED] = {[CALL_IS_LATE] = CALL_OVERDUE,
                        [CALL_IS_REFUSED] = CALL_STOPPED,
                        [CALL_NEVER_STARTS] = CALL_ENDED,
                        [CALL_STARTS] = CALL_RUNNING},
    [CALL_OVERDUE] =
        {[CALL_IS_REFUSED] = CALL_STOPPED, [CALL_NEVER_STARTS] = CALL_ENDED, [CALL_STARTS] = CALL_RUNNING},
    [CALL_RUNNING] = {[CALL_EXITS] = CALL_ENDED, [CALL_STOP_BEGINS] = CALL_STOPPING},
    [CALL_STOPPING] =
        {[CALL_EXITS] = CALL_STOPPING, [CALL_STOP_FAILS] = CALL_RUNNING, [CALL_STOP_SUCCEEDS] = CALL_STOPPED},
    [CALL_ENDED] = {[CALL_STOP_BEGINS] = CALL_STOPPING},
    [CALL_STOPPED] = {[CALL_EXITS] = CALL_STOPPED}, /* a killed process exits only once its sandbox resumes */
};

static void note_end(struct call *call, int64_t time)
{
    if (!call->ended)
        call->ended = MAX(MAX(time, call->started), 1);
}

bool call_advance(struct call *call, struct call_change change)
{
    enum call_state next = transitions[call->state][change.input];
    if (!next)
        return false;
    switch (change.input) {
    case CALL_STARTS:
        call->pid = change.pid;
        break;
    case CALL_EXITS:
        call->exit_status = call->exit_status == NO_EXIT_STATUS ? change.exit_status : call->exit_status;
        note_end(call, change.time);
        break;
    case CALL_STOP_BEGINS:
        call->stop_cause = change.cause;
        break;
    case CALL_STOP_FAILS:
        call->stop_cause = STOP_NONE;
        next = call->ended ? CALL_ENDED : next;
        break;
    case CALL_STOP_SUCCEEDS:
        call->stopped_by = call->stopped_by ? call->stopped_by : ACTION_KILL_CALL;
        break;
    default:
        break;
    }
    if (next >= CALL_ENDED)
        note_end(call, change.time);
    call->state = next;
    call_touch(call);
    return true;
}

struct call *call_new(struct str id, const struct call *model)
{
    struct call *call = malloc(sizeof *call);
    if (!call)
        return NULL;
    *call = *model;
    call->refs = 1;
    call->exit_status = model->ended ? model->exit_status : NO_EXIT_STATUS;
    str_copy(call->id, sizeof call->id, id);
    json_incref(call->labels);
    json_incref(call->given_labels);
    json_incref(call->container);
    json_incref(call->cmdline);
    json_incref(call->input);
    json_incref(call->findings);
    json_incref(call->tainted);
    return call;
}

struct call *call_ref(struct call *call)
{
    if (call)
        call->refs++;
    return call;
}

void call_unref(struct call *call)
{
    if (!call || --call->refs)
        return;
    json_decref(call->labels);
    json_decref(call->given_labels);
    json_decref(call->container);
    json_decref(call->cmdline);
    json_decref(call->input);
    json_decref(call->findings);
    json_decref(call->tainted);
    free(call);
}

void call_show_labels_as(struct call *call, json_t *hidden)
{
    assert(!call->given_labels);
    call->given_labels = call->labels;
    call->labels = hidden;
}

void call_set_input(struct call *call, json_t *cmdline, json_t *input)
{
    json_decref(call->cmdline);
    json_decref(call->input);
    call->cmdline = cmdline;
    call->input = input;
}

void call_rewind_to(struct call *call, int64_t time)
{
    call->state = time > call->started ? CALL_RUNNING : CALL_ANNOUNCED;
}

void call_set_number(struct call *call, uint32_t stored_as)
{
    call->stored_as = stored_as;
    call_touch(call);
}

void call_count_processes(struct call *call, int change)
{
    call->live += change;
}

void call_note_saved(struct call *call, enum call_copy copy)
{
    call->outdated &= ~copy;
    if (copy == COPY_IN_STORE)
        json_decref(STEAL(call->input));
}

void call_catch_up(struct call *call, const struct call *later)
{
    call->charges |= later->charges;
    call->gaps |= later->gaps;
    call->grave_gaps |= later->grave_gaps;
    call->is_declared = later->is_declared;
    call->deadline = later->deadline;
    call->stopped_by = call->stopped_by ? call->stopped_by : later->stopped_by;
    if (call_awaits_pid(later))
        return;
    call->state = later->state;
    call->stop_cause = later->stop_cause;
    call->pid = later->pid;
    call->ended = later->ended;
    call->exit_status = later->exit_status;
    call_touch(call);
}
