/* A tool call: one exec into a running sandbox, with every process that descends from it; or a declared call,
 * which is all that happens in a sandbox between a server's `begin` and `end`. Its processes hold references
 * to it, and it can outlast its sandbox, so that its verdict can still be given. Anyone may read a call, but
 * only this folder writes one; scripts/layers.py checks.
 *
 *     ANNOUNCED --late--> OVERDUE         Both go on in the same three ways.
 *      |   |   |
 *      |   |   +--refused-----------------------------------------> STOPPED
 *      |   +------never starts-----------> ENDED                       ^
 *      |                                   ^ | ^                       |
 *    starts    +------------exits----------+ | | stop fails            |
 *      v       |                 stop begins v |                       |
 *     RUNNING -+----stop begins---------> STOPPING ---stop succeeds----+
 *        ^---------- stop fails ------------+
 *
 * 1. call_advance makes every transition. An input that a state has no arrow for changes nothing.
 * 2. "Exits" is of the first process. Others may outlive it, and can still earn an ENDED call a stop. A
 * declared call starts at once, exits when it is ended, and is never STOPPING: only its offending processes
 * are.
 * 3. A STOPPED call has no process that can run again. Until that is confirmed, the call is STOPPING.
 * 4. Apart from its state, a call has charges: see calls/charge.h. They only ever grow. */
#pragma once

#include "base/json.h"
#include "kinds/action.h"
#include "kinds/gap.h"
#include "kinds/withholding.h"
#include "link/call.h"

#define NO_EXIT_STATUS (-1)

enum call_state {
    CALL_ANNOUNCED, /* rules have seen it; points of unknown processes wait for its pid */
    CALL_OVERDUE,   /* the same, but those points wait no longer */
    CALL_RUNNING,
    CALL_STOPPING,
    CALL_ENDED,
    CALL_STOPPED,
    CALL_STATE_COUNT
};
extern const char *const call_state_names[CALL_STATE_COUNT];

#define STORED_INPUT_LIMIT (256 * KIB)

enum call_input {
    CALL_IS_LATE,
    CALL_IS_REFUSED,
    CALL_NEVER_STARTS,
    CALL_STARTS,
    CALL_EXITS,
    CALL_STOP_BEGINS,
    CALL_STOP_FAILS,
    CALL_STOP_SUCCEEDS,
    CALL_INPUT_COUNT
};

/* Why a call is to be stopped. */
enum stop_cause { STOP_NONE, STOP_BY_RULE, STOP_AT_TIMEOUT, STOP_BY_CALLER, STOP_CAUSE_COUNT };

struct call_change {
    enum call_input input;
    int64_t time;
    int32_t pid;           /* of CALL_STARTS */
    int exit_status;       /* of CALL_EXITS; may be NO_EXIT_STATUS */
    enum stop_cause cause; /* of CALL_STOP_BEGINS */
};

enum call_charge {
    CHARGE_WITHHELD = 1 << 0,        /* by a rule, whole */
    CHARGE_NEEDS_SCREENING = 1 << 1, /* by a rule, unless it is screened */
    CHARGE_TAINTED = 1 << 2,         /* it has read a secret, so what it writes is one too */
    CHARGE_HANDLES_SECRET = 1 << 3,  /* the same, of a secret that screening will hide */
    CHARGE_UNTRACKED = 1 << 4,       /* it has live processes that were forgotten at a limit */
    CHARGE_EXPOSED = 1 << 5,         /* a tainted process could have handed it a secret */
    CHARGE_OVER_LIMIT = 1 << 6,      /* it has read a secret file whose values are past a limit */
    CHARGE_HAS_MARKER = 1 << 7,      /* its input has what screening puts in the place of a value */
    CHARGE_SPARED = 1 << 8,          /* stopped_by was only recorded */
    CHARGE_IN_AUDIT = 1 << 9,        /* its output_status is only what it would have been */
    CHARGE_EXPIRED = 1 << 10,        /* it was declared, and not ended in time */
    CHARGE_PROBE = 1 << 11,          /* see worker/calls/probes.h */
};

enum call_copy { COPY_IN_STORE = 1 << 0, COPY_IN_JOURNAL = 1 << 1 };

struct call {
    char id[CALL_ID_LIMIT + 1]; /* empty in the record that stands for a whole sandbox */
    int64_t key;                /* tells it from others with that id */
    json_t *labels, *container;
    json_t *given_labels;    /* for rules, if a secret value has been hidden in `labels` */
    json_t *cmdline, *input; /* masked; the last is let go once it has been stored */
    bool is_declared, has_unique_id;
    int64_t deadline; /* of a declared call, on the steady clock */
    uint32_t refs, stored_as;
    unsigned outdated; /* the copies of it that are */

    enum call_state state;
    enum stop_cause stop_cause;
    int32_t pid;
    uint32_t live; /* how many processes */
    int64_t started, ended;
    int exit_status;

    unsigned charges;
    uint32_t gaps;            /* a bit for each cause */
    uint32_t grave_gaps;      /* those of them that screening does not make up for */
    unsigned awaited_actions; /* a bit for each action on its sandbox whose outcome will decide stopped_by */
    enum action stopped_by;   /* ACTION_ALERT if nothing */
    json_t *findings;         /* calls/verdict.h describes them */
    json_t *tainted;          /* likewise */
    enum output_status output_status;
    bool is_audited; /* nothing of it is withheld */
};

_Static_assert(GAP_CAUSE_COUNT <= 32, "a call has a bit for each cause");

/* A copy of `model`, with this id and references of its own. NULL if memory runs out. */
struct call *call_new(struct str id, const struct call *model);
struct call *call_ref(struct call *call);
void call_unref(struct call *call);
DEFINE_CLEANUP(struct call *, call_unref)

/* Returns false if its state has no such transition. */
bool call_advance(struct call *call, struct call_change change);

/* Takes both. */
void call_set_input(struct call *call, json_t *cmdline, json_t *input);
/* Takes them. Rules go on seeing those that it was given. */
void call_show_labels_as(struct call *call, json_t *hidden);
/* For the history of a call, in which its first event came before it had started. */
void call_rewind_to(struct call *call, int64_t time);
void call_set_number(struct call *call, uint32_t stored_as);
void call_count_processes(struct call *call, int change);
void call_note_saved(struct call *call, enum call_copy copy);
/* `later` is what the journal says of a call that the store gave. */
void call_catch_up(struct call *call, const struct call *later);

static inline bool call_is_probe(const struct call *call)
{
    return call && call->charges & CHARGE_PROBE;
}

/* A declared call has no first process, whatever pid a sandbox claims. */
static inline bool call_began_with(const struct call *call, int32_t pid)
{
    return call && !call->is_declared && call->pid == pid;
}

static inline bool call_awaits_pid(const struct call *call)
{
    return call->state <= CALL_OVERDUE;
}

/* Whether its first process has ended, or will never start. */
static inline bool call_has_ended(const struct call *call)
{
    return call->ended || call->state >= CALL_ENDED;
}

/* Whether an action has been asked for whose outcome its verdict depends on. */
static inline bool call_awaits_outcome(const struct call *call)
{
    return call->state == CALL_STOPPING || call->awaited_actions;
}

/* Whether anything more can come of it. */
static inline bool call_is_active(const struct call *call)
{
    return call->state < CALL_ENDED || call->live || call->awaited_actions;
}

static inline void call_touch(struct call *call)
{
    call->outdated = COPY_IN_STORE | COPY_IN_JOURNAL;
}
