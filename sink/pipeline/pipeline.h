/* Packets in, alerts and stored rows out. Live sockets, replays, backtests and rule examples all use this. */
#pragma once

#include "detect/alert.h"
#include "pipeline/rulebook.h"
#include "secrets/costs.h"
#include "store/recorder.h"
#include "track/track.h"

/* Live, a sandbox's clock is believed only within this much before a packet's arrival. */
#define CLOCK_SLACK SECOND

struct pipeline_sandbox;

/* It owns the alert. */
struct match {
    json_t *alert;
    enum action action;
    bool is_repeat;
    uint64_t firing; /* its key */
    uint64_t row;    /* of its event */
};

struct pipeline {
    const struct rulebook *rulebook;
    struct store *store; /* may be NULL */
    struct counters *counters;
    /* Takes the alert. The event that raised it has been recorded; the alert has not. */
    void (*on_alert)(struct pipeline_sandbox *piped, json_t *alert, enum action action);
    /* Optional: a repeat has been counted on that alert. */
    void (*on_repeat)(struct pipeline_sandbox *piped, const char *uuid, int64_t count);
    /* Optional, and together. A cooldown holds back alerts, never an action: so if the repeat of a rule that
     * acts is wanted, it comes with an alert, to be raised by pipeline_sandbox_promote if the action is taken
     * again. */
    bool (*wants_repeat)(struct pipeline_sandbox *piped, enum action action, int64_t time);
    void (*on_wanted_repeat)(struct pipeline_sandbox *piped, struct match match);
    /* Optional: a match, counted on that alert, has withheld the call's output or hidden part of it. */
    void (*on_held_output)(struct pipeline_sandbox *piped, const char *uuid, const struct call *call,
                           enum output_status status);
    /* Optional: sees each event before the rules do. */
    void (*on_event)(struct pipeline_sandbox *piped, const struct event *event);
    /* Optional: called before a connect is tracked, so that the answer that led to it can be taken in. */
    void (*before_connect)(struct pipeline_sandbox *piped);
    void *context;

    uint64_t generation; /* counts rulebooks */
    struct detector detector;
    struct resolvers resolvers;
    struct arena packet_memory;
    struct buf matches; /* of the event in hand */
};

/* See doubt.c. */
struct doubt {
    struct buf rivals; /* pointers to the policies that might yet replace the chosen one */
    enum action taken; /* the gravest, for the event in hand */
    struct map owed;   /* by container and policy */
};

/* One sandbox's passage through the pipeline. It must not move. */
struct pipeline_sandbox {
    struct pipeline *pipeline;
    struct sandbox tracked;
    struct detection detection;
    struct recorder recorder;
    struct holdings holdings;
    const struct secret_file *file; /* that of the event in hand, if it is listed */
    struct buf deferred_costs;

    /* The policy of the latest event's container, and what it was chosen by. */
    struct {
        const struct policy *policy;
        uint64_t generation;
        struct workload *workload, *pod;
    } choice;
    struct doubt doubt;

    bool asks_questions, begun, has_repeats;
    enum disposition disposition;
    struct str wanted_container; /* with WANT_CONTAINER */
};

/* Set the members above `detector` first. Call it again when the rulebook changes. */
void pipeline_use(struct pipeline *pipeline, const struct rulebook *rulebook);
void pipeline_done(struct pipeline *pipeline);

void pipeline_sandbox_init(struct pipeline_sandbox *piped, struct pipeline *pipeline, int64_t token);
/* `arrival` is 0 in a replay. A missing packet is one that was too large. Unless the result is WANT_NOTHING,
 * the packet has not been taken, and is to be fed again once the want has been answered or given up on. */
enum track_want pipeline_sandbox_packet(struct pipeline_sandbox *piped, struct str packet, int64_t arrival);
/* NULL if none applies. It lasts until the rulebook changes. */
const struct policy *pipeline_sandbox_policy(struct pipeline_sandbox *piped);
/* Takes up the policy of that container, which may be NULL, as its next event would. */
void pipeline_sandbox_turn_to(struct pipeline_sandbox *piped, const struct container *container);
/* By the host's setting or the policy's. */
enum audit pipeline_sandbox_audits(struct pipeline_sandbox *piped);
struct privacy pipeline_sandbox_privacy(struct pipeline_sandbox *piped);
/* Notes the time, and that the sandbox exists. */
void pipeline_sandbox_begin(struct pipeline_sandbox *piped, int64_t time);
/* Settles what was waiting, and submits what has gathered. Call it a few times a second. */
void pipeline_sandbox_tick(struct pipeline_sandbox *piped, int64_t time);
/* The repeat is no longer counted on the alert before it, and later ones are counted on its own. */
void pipeline_sandbox_promote(struct pipeline_sandbox *piped, const struct match *repeat);
/* The host's clock has been set by this much. */
void pipeline_sandbox_step_clock(struct pipeline_sandbox *piped, int64_t step);
/* The sandbox has ended. */
void pipeline_sandbox_end(struct pipeline_sandbox *piped, int64_t time);
/* Submits what is left. */
void pipeline_sandbox_done(struct pipeline_sandbox *piped);

/* matches.c. The first is the detector's handler, whose context is the struct pipeline_sandbox. Once the
 * event has been recorded, the second hands its matches to the pipeline's callbacks. */
match_handler matches_note;
void matches_pass_on(struct pipeline_sandbox *piped);
json_t *matches_make_alert(struct pipeline_sandbox *piped, const struct rule *rule,
                           const struct evaluation *evaluation, const char *uuid);
/* Why the rule's action is not to be asked for at all; or an outcome with no status. */
struct outcome matches_objection(const struct rule *rule, const struct evaluation *evaluation,
                                 bool is_undecided);
/* What the action comes to, given the event's process and call. */
enum action matches_possible_action(enum action action, const struct event *event);
/* Output is withheld whole if the rule's action `is_put_off`. Returns how it is withheld. */
enum withholding matches_charge_cost(struct pipeline_sandbox *piped, const struct rule *rule,
                                     const struct event *event, bool is_put_off);

/* doubt.c */

/* For a rule of the chosen policy that has matched. Returns the action to take now. */
enum action doubt_soften(struct pipeline_sandbox *piped, const struct rule *rule,
                         const struct evaluation *evaluation);
/* Charges the event with what the rivals' rules make of it. */
void doubt_weigh_rivals(struct pipeline_sandbox *piped, const struct event *event);
/* Whether output may go back unscreened and unwithheld under each rival too. */
bool doubt_allows_full_audit(const struct doubt *doubt);
/* Facts have come, or a call's pid. */
void doubt_settle(struct pipeline_sandbox *piped);
void doubt_done(struct doubt *doubt);
