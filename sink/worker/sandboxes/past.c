#include "worker/sandboxes/past.h"

#include "secrets/copies.h"
#include "track/declared.h"
#include "worker/calls/recent.h"
#include "worker/secrets/vault.h"

/* Until a listing shows each one's root. */
static void doubt_roots(struct sandbox *tracked)
{
    struct group *group;
    if (tracked->verified)
        MAP_FOREACH (group, &tracked->groups)
            group_set_flags(tracked, group, GROUP_CHROOTED, 0);
}

static void take_up_call(struct worker_sandbox *sandbox, struct call *call, uint32_t last_stored)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    if (!recent_find(sandbox, call->key)) { /* only the journal had it */
        if (!sandbox->piped.begun || call->stored_as > last_stored)
            recorder_add_call(&sandbox->piped.recorder, call);
        (void)recent_add(sandbox, call);
    }
    call_advance(call, (struct call_change){.input = CALL_IS_LATE});
    if (call->is_declared && call->state == CALL_RUNNING)
        declared_open(tracked, call);
    if (call->pid && !call->ended && !group_find(tracked, call->pid)) {
        call_charge_gap(call, GAP_WORKER_RESTART);
        call_advance(call, (struct call_change){
                               .input = CALL_EXITS, .time = tracked->now, .exit_status = NO_EXIT_STATUS});
    }
    if (sandbox->past == PAST_LACKS_POINTS &&
        call_is_active(call)) /* they may have shown it reading a secret */
        copies_taint_call(tracked, call, WITHHOLD_ALL);
}

void past_restore(struct worker_sandbox *sandbox, int journal, enum journal_origin origin)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    bool was_interrupted = map_remove(&sandbox->worker->interrupted, (uint64_t)sandbox->token);
    if (journal_file_open(&sandbox->journal, journal, tracked) || origin == JOURNAL_IS_NEW) {
        sandbox->past = was_interrupted ? PAST_LACKS_POINTS : PAST_WHOLE;
    } else {
        sandbox->past = PAST_LOST;
        doubt_roots(tracked);
        if (origin != JOURNAL_IN_STORE || !sandbox->piped.begun)
            copies_lose(tracked);
    }
    vault_restore(sandbox);
    uint32_t last_stored = sandbox->piped.recorder.last_object;
    for (size_t i = 0; sandbox_call_at(tracked, i); i++)
        take_up_call(sandbox, sandbox_call_at(tracked, i), last_stored);
    journal_file_repair(&sandbox->journal, tracked);
}

bool past_lacks_points(const struct worker_sandbox *sandbox, enum gap_cause cause)
{
    return sandbox->past != PAST_WHOLE || (cause != GAP_WORKER_RESTART && cause != GAP_UPGRADE);
}
