/* Rule files, loaded and compiled. */
#pragma once

#include "config/files.h"
#include "decode/session.h"
#include "kinds/action.h"
#include "kinds/priority.h"
#include "language/expand.h"
#include "language/template.h"
#include "secrets/costs.h"
#include "track/marks.h"
#include "workload/selector.h"

/* Terms in all rules together, with macros expanded. */
#define RULES_WEIGHT_LIMIT 1000000
#define THRESHOLD_COUNT_LIMIT 100000
#define DISTINCT_COUNT_LIMIT 10000
#define SEQUENCE_STEP_LIMIT 8
#define KEY_FIELD_LIMIT 8
#define RULE_MARK_LIMIT 4
#define MARK_NAME_LIMIT 64
#define POLICY_LIMIT 256

struct key_fields {
    struct operand *items[KEY_FIELD_LIMIT];
    size_t count;
};

struct rule {
    const char *name, *description;
    const struct item *item;
    size_t index; /* among the host's */
    const struct yaml *definition, *examples;
    struct strings tags;
    enum priority priority;
    enum action action;
    enum taint taint;
    enum withholding withhold;
    bool enabled;
    bool audit;            /* its action is only recorded */
    bool alerts;           /* else it only marks */
    bool has_own_triggers; /* it is a policy's, with a condition that is not the host's */
    int64_t cooldown;
    struct key_fields cooldown_by;
    struct mark_change marks[RULE_MARK_LIMIT];
    size_t mark_count;
    struct template output;

    struct step {
        struct node *condition;
        struct type_set types;
    } steps[SEQUENCE_STEP_LIMIT];
    size_t step_count; /* more than one makes it a sequence */
    int64_t count, within;
    struct key_fields by, distinct;

    uint64_t name_key;   /* these two keep its state over a reload: its cooldown while it keeps its name, */
    uint64_t window_key; /* and its counts while it keeps its meaning */
    unsigned flags;      /* of every field in its conditions */

    /* Each is NULL, or a reason for people. */
    const char *never_fires, *weakened, *beyond_history;
    struct type_set named_types;
};

/* One step of one rule, specialised for one type of event. A rule's later steps come first. */
struct trigger {
    const struct rule *rule;
    const struct node *condition;
    uint16_t step, type;
    unsigned required_traits, excluded_traits; /* of the event: a quick test that comes first */
    uint8_t guard; /* the memo's slot for a comparison without which the condition cannot hold, or 0 */
};

static inline bool trigger_suits(const struct trigger *trigger, const struct event *event)
{
    return (event->traits & (trigger->required_traits | trigger->excluded_traits)) ==
           trigger->required_traits;
}

/* The rules as they are for some tenants. */
struct policy {
    const char *name;
    const struct yaml *definition;
    struct selector selector;
    enum audit audit;
    int64_t max_kills_per_minute;
    /* It has only what it changes. */
    struct rule **rules;            /* by index; NULL for each that is the host's, or if all are */
    const struct trigger *triggers; /* in order of type */
    size_t trigger_count;
    struct type_set types; /* of those */
    struct reserved reserved;
};

struct ruleset {
    uint64_t serial;     /* no other that this process has loaded has the same */
    struct buf policies; /* of struct policy */
    struct definitions *definitions;
    struct language language;
    struct map macros, rules_by_name;
    struct expanded_lists lists;
    struct rule *rules;
    size_t count;
    struct buf triggers[EVENT_TYPE_LIMIT];
    struct reserved reserved;
    struct trace_needs needs;
    struct buf warnings; /* lines of "FILE:LINE: text" */
};

#define FOR_EACH_RULE(rule, set)                                                                             \
    for (struct rule * (rule) = (set)->rules; (rule) && (rule) < (set)->rules + (set)->count; (rule)++)

/* The default pack, unless it is turned off, then each path in the config. `files` must outlast the result.
 */
int ruleset_load(const struct config *config, struct files *files, struct ruleset **ret, struct error *error);
/* Enough to lend its lists and macros to a query. */
int ruleset_load_without_policies(const struct config *config, struct files *files, struct ruleset **ret,
                                  struct error *error);
void ruleset_free(struct ruleset *ruleset);
DEFINE_CLEANUP(struct ruleset *, ruleset_free)

/* policies.c: the most specific that fits either workload, or the first of those that tie. NULL if none does.
 */
const struct policy *policy_select(const struct ruleset *host, const struct workload *workload,
                                   const struct workload *pod);

/* Appends pointers to the others that would be chosen, or would tie, if the facts that are missing fitted
 * them. */
void policy_add_rivals(const struct ruleset *host, const struct policy *chosen,
                       const struct workload *workload, const struct workload *pod, struct buf *out);

/* In these, the policy may be NULL. */

static inline const struct rule *policy_rule(const struct policy *policy, const struct rule *hosts)
{
    return policy && policy->rules && policy->rules[hosts->index] ? policy->rules[hosts->index] : hosts;
}

static inline const struct reserved *policy_reserved(const struct ruleset *host, const struct policy *policy)
{
    return policy ? &policy->reserved : &host->reserved;
}

/* The triggers for one type of event under a policy: the host's that it keeps, and then its own. */
struct trigger_walk {
    const struct trigger *next, *end;
    const struct policy *policy; /* NULL if the rest are as they stand */
    unsigned type;
};

static inline struct trigger_walk trigger_walk_of(const struct ruleset *host, const struct policy *policy,
                                                  unsigned type)
{
    const struct trigger *first = BUF_ITEMS(&host->triggers[type], const struct trigger);
    return (struct trigger_walk){.next = first,
                                 .end =
                                     first ? first + BUF_COUNT(&host->triggers[type], struct trigger) : NULL,
                                 .policy = policy && policy->rules ? policy : NULL,
                                 .type = type};
}

const struct trigger *trigger_walk_under_policy(struct trigger_walk *walk, const struct rule **ret_rule);

static inline const struct trigger *trigger_walk_next(struct trigger_walk *walk, const struct rule **ret_rule)
{
    if (walk->policy)
        return trigger_walk_under_policy(walk, ret_rule);
    if (walk->next == walk->end)
        return NULL;
    *ret_rule = walk->next->rule;
    return walk->next++;
}

static inline const struct policy *policy_at(const struct ruleset *host, size_t i)
{
    return i < BUF_COUNT(&host->policies, struct policy) ? &BUF_ITEMS(&host->policies, struct policy)[i]
                                                         : NULL;
}

int ruleset_find(const struct ruleset *ruleset, const char *name, const struct rule **ret,
                 struct error *error);
/* Compiles a condition that may use the set's lists and macros. `where` is the YAML that holds it, if any. */
int ruleset_condition(struct ruleset *ruleset, const char *what, struct str text, const struct yaml *where,
                      struct node **ret, struct error *error);
