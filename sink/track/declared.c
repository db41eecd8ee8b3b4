#include "track/declared.h"

#include "track/groups.h"

static size_t open_count(const struct sandbox *sandbox)
{
    return BUF_COUNT(&sandbox->declared, struct call *);
}

static struct call **open_calls(const struct sandbox *sandbox)
{
    return BUF_ITEMS(&sandbox->declared, struct call *);
}

void declared_open(struct sandbox *sandbox, struct call *call)
{
    sandbox->declared.failed = false;
    if (open_count(sandbox) < DECLARED_LIMIT)
        BUF_PUSH(&sandbox->declared, call);
    if (!open_count(sandbox) || open_calls(sandbox)[open_count(sandbox) - 1] != call)
        call_charge_gap(call, GAP_EVICTED);
}

static void end_at(struct sandbox *sandbox, struct call *call, int64_t time)
{
    size_t kept = 0;
    for (size_t i = 0; i < open_count(sandbox); i++)
        if (open_calls(sandbox)[i] != call)
            open_calls(sandbox)[kept++] = open_calls(sandbox)[i];
    buf_truncate(&sandbox->declared, kept * sizeof call);
    if (call->is_declared)
        call_advance(call,
                     (struct call_change){.input = CALL_EXITS, .time = time, .exit_status = NO_EXIT_STATUS});
}

void declared_end(struct sandbox *sandbox, struct call *call)
{
    end_at(sandbox, call, sandbox->now);
}

void declared_expire(struct sandbox *sandbox, int64_t steady_now)
{
    for (size_t i = open_count(sandbox); i--;) {
        struct call *call = open_calls(sandbox)[i];
        if (steady_now > call->deadline) {
            call_charge(call, CHARGE_EXPIRED);
            /* An idle sandbox's own time lags. */
            end_at(sandbox, call, MAX(sandbox->now, clock_wall() - (steady_now - call->deadline)));
        }
    }
}

static struct call *newest(const struct sandbox *sandbox)
{
    return open_count(sandbox) ? open_calls(sandbox)[open_count(sandbox) - 1] : NULL;
}

void declared_attribute(struct event *event)
{
    struct call *declared = newest(event->sandbox), *own = event->process ? event->process->call : NULL;
    if (!declared || event->call || call_is_probe(own))
        return;
    bool keeps_own = own && (own->is_declared ? !call_has_ended(own)
                                              : own->started >= open_calls(event->sandbox)[0]->started);
    if (!keeps_own)
        event->call = declared;
    struct group *group = event->process ? group_find(event->sandbox, event->process->pid) : NULL;
    if (group && event_call(event)->is_declared)
        group_set_flags(event->sandbox, group, GROUP_SERVES_CALLS, 0);
}

/* An exec that is still running keeps its processes, since its timeout must end them all. */
struct call *declared_call_of_child(const struct sandbox *sandbox, const struct process *parent)
{
    bool keeps_own = parent->call && (!call_has_ended(parent->call) || parent->call->state == CALL_STOPPING);
    return keeps_own || !newest(sandbox) ? parent->call : newest(sandbox);
}

void declared_find_charged(const struct sandbox *sandbox, struct call *of_event, struct call *of_process,
                           struct charged *ret)
{
    ret->count = 0;
    if (of_event)
        ret->calls[ret->count++] = of_event;
    if (of_process && of_process != of_event)
        ret->calls[ret->count++] = of_process;
    /* Another's beginning, or the screening of its output, is not something that happened in the sandbox. */
    bool is_its_alone = call_is_probe(of_event) ||
                        (of_event && !of_process &&
                         (call_awaits_pid(of_event) || call_has_ended(of_event) || !of_event->is_declared));
    for (size_t i = 0; !is_its_alone && i < open_count(sandbox); i++)
        if (open_calls(sandbox)[i] != of_event && open_calls(sandbox)[i] != of_process)
            ret->calls[ret->count++] = open_calls(sandbox)[i];
    if (sandbox->whole)
        ret->calls[ret->count++] = sandbox->whole;
}
