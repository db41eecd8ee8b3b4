/* One action on one sandbox, from its start to its outcome. How each is carried out is its method's business.
 */
#pragma once

#include "supervisor/sandboxes/sandbox.h"

enum requester { BY_RULE, BY_OPERATOR, BY_CALLER, BY_PAUSE_TIMEOUT };

struct action_run {
    uv_timer_t timer;
    struct supervised *sandbox;
    enum action action;
    const struct action_method *method;
    enum requester requester;
    bool was_asked_again; /* since the method last cleared this */
    struct command *runsc;
    void *state; /* the method's */
    struct outcome outcome;
};

struct action_method {
    /* Leads, now or later, to action_finish. The sandbox is verified, and was alive a moment ago. */
    void (*start)(struct action_run *run);
    /* Optional: true if there is nothing to do. */
    bool (*is_in_effect)(const struct supervised *sandbox);
    /* Optional: frees the run's state. */
    void (*release)(struct action_run *run);
    /* Optional: why it must be refused, or NULL. */
    const char *(*obstacle)(const struct supervised *sandbox);
    bool ends_sandbox;
    bool cuts_network;      /* from before it starts until it has finished */
    const char *means;      /* for the outcome, if it is not runsc */
    const char *participle; /* as in "not killed" */
};

/* The method that each action's row names. */
#define DECLARE_METHOD(enumerator, number, name, method, ...) extern const struct action_method method;
ACTION_ROWS(DECLARE_METHOD)

/* One that begins now, and has no status yet. */
struct outcome action_new_outcome(const struct action_method *method);
/* A sandbox has at most one run of each action. */
void action_start(struct supervised *sandbox, enum action action, const struct action_method *method,
                  enum requester requester);
/* Reports the outcome, and frees the run. */
void action_finish(struct action_run *run, enum action_status status);
/* Finishes a run whose sandbox has ended. */
void action_sandbox_ended(struct action_run *run);
void action_explain(struct action_run *run, const char *format, ...) PRINTF(2);
/* Runs `runsc --root ROOT WORDS...`; the words end with NULL. The callback's context is the run. */
int action_run_runsc(struct action_run *run, const char *const *words, command_callback *callback);
/* Replaces any earlier deadline. The timer's data is the run. */
void action_set_deadline(struct action_run *run, int64_t delay, uv_timer_cb callback);

/* Tells the worker, and any operator who is waiting. */
void action_report(struct supervised *sandbox, enum action action, const struct outcome *outcome,
                   enum requester requester);

/* kill.c: turns a run of another action into a kill by SIGKILL. */
void kill_instead(struct action_run *run);
/* kill_call.c: takes the worker's TO_SUPERVISOR_VICTIMS and TO_SUPERVISOR_COUNTED. */
void kill_call_hear(struct supervised *sandbox, const struct message *message);

/* A sandbox that an action ended is soon forgotten, and a worker may go before it has heard why. So these
 * outcomes are kept for a while, and repeated to each new worker. */
struct final_outcome {
    int64_t token, expires;
    enum action action;
    struct outcome outcome;
};

void final_outcomes_add(struct supervisor *supervisor, int64_t token, enum action action,
                        const struct outcome *outcome);
void final_outcomes_repeat(const struct supervisor *supervisor);
void final_outcomes_expire(struct supervisor *supervisor);
