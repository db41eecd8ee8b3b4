/* Runs a sandbox's events past the rules, and its profile or baseline. */
#pragma once

#include "baseline/learner.h"
#include "detect/shortlist.h"
#include "detect/windows.h"

#define UUID_SIZE 37
/* Live, a rule raises at most this many alerts in one sandbox; the rest are counted on the last. */
#define ALERT_BURST 1000
#define ALERTS_PER_SECOND 50

/* In one sandbox; past this, `cooldown_by` makes no more. */
#define FIRING_LIMIT 2048

/* A rule's latest alert in one sandbox, for one value of its `cooldown_by`. */
struct firing {
    uint64_t key;
    bool is_for_a_value;
    char uuid[UUID_SIZE];
    int64_t count; /* 1 when the alert is new, more once repeats have been counted on it */
    int64_t stored_count;
    int64_t quiet_until, budget_spent_until; /* as events' `steady` */
    enum action action;
    char superseded_uuid[UUID_SIZE]; /* the alert before, whose final count is `superseded_count` */
    int64_t superseded_count;
};

typedef void match_handler(void *context, const struct rule *rule, const struct evaluation *evaluation,
                           struct firing *firing);

struct detector {
    /* Optional: a rule that only marks has matched. */
    void (*on_quiet_match)(void *context, const struct rule *rule);
    struct judges judges;
    bool acts_on_anomalies; /* so that each is emitted every time, and not only the first */
    const struct host_names *names;
    bool limits_alerts;
    match_handler *on_match;
    struct shortlists shortlists;
    struct arena scratch;
    struct budget budget; /* of the event in hand */
    bool is_undecided;    /* part of the condition of the rule in hand was refused by that */
    struct buf marking;   /* pointers to the rules that have matched the event in hand, and change marks */
};

/* One sandbox's share. It refers to no rule or profile, and so survives a reload. */
struct detection {
    struct windows windows;
    struct map firings;
    struct conformance conformance;
    struct learner learner;
    int64_t next_expiry;
};

/* Whether a rule of the host's, or of any policy, would act on an anomaly or withhold for one. */
bool rules_act_on_anomalies(const struct ruleset *rules);
/* True if any rule fired. Marks change once every rule has seen the event. */
bool detect_event(struct detector *detector, const struct ruleset *rules, const struct policy *policy,
                  struct detection *detection, struct event *event, void *context);
/* Emits, to the sandbox's handler, the anomalies and gaps that the event has led to. */
void detect_follow_up(struct detector *detector, struct detection *detection, const struct event *event);

void detection_done(struct detection *detection);
void uuid_generate(char uuid[static UUID_SIZE]);
