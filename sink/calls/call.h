/* A tool call: one exec into a running sandbox, with every process that descends from it. Its processes hold
 * references to it, and it can outlast its sandbox, so that its verdict can still be given. */
#pragma once

#include "base/json.h"
#include "kinds/action.h"
#include "kinds/gap.h"
#include "link/call.h"

#define NO_EXIT_STATUS (-1)

/* Of its first process. Others may live on after that has ended. */
enum call_state { CALL_ANNOUNCED, CALL_RUNNING, CALL_ENDED };

struct call {
    int64_t key;
    json_t *labels;
    json_t *container, *cmdline; /* strings; the latter is masked */
    struct process *first;       /* until it has a pid */
    uint64_t number;             /* its place among the sandbox's */
    int64_t started, ended;
    json_t *matches; /* calls/verdict.h describes them */

    uint32_t refs, stored_as;
    enum call_state state;
    int32_t pid;
    uint32_t live; /* how many processes */
    int exit_status;
    uint32_t gaps;          /* a bit for each cause */
    enum action stopped_by; /* ACTION_ALERT if nothing */

    bool overdue;                          /* points are no longer held back for its pid */
    bool stop_is_certain;                  /* else the action has only been asked for */
    bool withheld;                         /* a rule with `withhold` has matched */
    bool knows_secret, doomed, has_strays; /* strays are live processes that are no longer tracked */
    bool is_audited;                       /* its policy has nothing withheld */
    bool changed;                          /* since it was stored */
    char id[CALL_ID_LIMIT + 1];            /* empty in the record that stands for a whole sandbox */
};

_Static_assert(GAP_CAUSE_COUNT <= 32, "a call has a bit for each cause");

/* NULL if memory runs out. */
struct call *call_new(struct str id);
struct call *call_ref(struct call *call);
void call_unref(struct call *call);
DEFINE_CLEANUP(struct call *, call_unref)

/* Whether anything more can come of it. */
static inline bool call_is_active(const struct call *call)
{
    return call->state != CALL_ENDED || call->live;
}

void call_note_gap(struct call *call, enum gap_cause cause);
void call_end(struct call *call, int64_t time, int exit_status);
