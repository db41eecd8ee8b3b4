#include "calls/call.h"

struct call *call_new(struct str id)
{
    struct call *call = malloc(sizeof *call);
    if (!call)
        return NULL;
    *call = (struct call){.refs = 1, .state = CALL_ENDED, .exit_status = NO_EXIT_STATUS};
    str_copy(call->id, sizeof call->id, id);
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
    json_decref(call->container);
    json_decref(call->cmdline);
    json_decref(call->matches);
    free(call);
}

void call_note_gap(struct call *call, enum gap_cause cause)
{
    call->changed |= !(call->gaps & 1u << cause);
    call->gaps |= 1u << cause;
}

void call_end(struct call *call, int64_t time, int exit_status)
{
    call->state = CALL_ENDED;
    call->ended = MAX(time, call->started);
    call->exit_status = exit_status;
    call->changed = true;
}
