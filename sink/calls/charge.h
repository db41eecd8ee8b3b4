/* What a call is charged with: the rules that it matched, the gaps that it lived through, and the actions
 * that hit it. */
#pragma once

#include "calls/call.h"
#include "kinds/priority.h"

#define FINDING_LIMIT 24
#define TAINTED_LIMIT 16

/* A rule's match, as far as a call is concerned. */
struct offence {
    const char *rule, *description;
    enum priority priority;
    enum action action; /* as call_possible_action gives it */
    bool may_withhold;  /* call_charge_withholding settles that */
    bool is_enforced;   /* else the action is only recorded */
};

/* An action on a call falls back to the next that is possible. `call` is NULL for a process in none, which
 * may yet belong to one that we have lost track of. */
enum action call_possible_action(enum action action, const struct call *call, bool may_be_in_call);

/* Returns true if call_describe_offence should follow, as the rule is new to the call. */
bool call_charge_offence(struct call *call, const struct offence *offence);
void call_describe_offence(struct call *call, const struct offence *offence, struct str message);
/* `rule` may be NULL. */
void call_charge_withholding(struct call *call, const char *rule, enum withholding withholding);
/* `pid` is as the process's own container knows it. */
void call_charge_tainted_process(struct call *call, int32_t pid, struct str name);
void call_charge(struct call *call, unsigned charges);
void call_charge_gap(struct call *call, enum gap_cause cause);
/* For the loss of only a name or a variable, which was too long to send. */
void call_charge_minor_gap(struct call *call, enum gap_cause cause);
/* The rule has reported what screening hid. */
void call_note_redacting_rule(struct call *call, const char *rule);
void call_note_output(struct call *call, enum output_status status);
void call_set_audited(struct call *call, bool is_audited);

/* An action on its whole sandbox has been asked for; and then that has an outcome. */
void call_await_action(struct call *call, enum action action);
void call_settle_action(struct call *call, enum action action, bool was_taken);

/* Whether processes may have come or gone unseen while it lived. */
bool call_may_have_unknown_processes(const struct call *call);

/* NULL if the array has none for that rule. */
json_t *finding_of_rule(const json_t *findings, struct str rule);
void finding_add_to_count(const json_t *finding, int64_t more);
