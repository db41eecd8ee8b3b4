#include "language/compile.h"
#include "language/reach.h"

/* A larger rule, or one for more types, is run as written: a copy for each type would cost too much. */
#define SPECIALISE_WEIGHT_LIMIT 2000
#define SPECIALISE_TYPE_LIMIT 32

struct findings {
    struct survey survey;
    struct buf unreported_types;
    bool dead_step, would_match_all;
};

static void findings_done(struct findings *findings)
{
    survey_done(&findings->survey);
    buf_done(&findings->unreported_types);
}

static bool can_be_fed(unsigned type)
{
    return session_can_feed(type, ARCH_X86_64) || session_can_feed(type, ARCH_ARM64);
}

static void settle_types(const struct language *language, const struct type_set *feedable, struct step *step,
                         struct findings *findings)
{
    struct reach actual = condition_reach(language, step->condition, false),
                 fed = condition_reach(language, step->condition, true);
    bool alive = false;
    condition_survey(language, step->condition, &fed.holds, &findings->survey);
    for (unsigned type = EVT_UNKNOWN + 1; type < event_type_count(); type++) {
        /* All that would narrow it down is unavailable: better silent than firing on everything. */
        bool blind = !type_set_has(&actual.fails, type) && type_set_has(&fed.fails, type);
        if (!type_set_has(feedable, type)) {
            if (type_set_has(&findings->survey.named_types, type)) {
                buf_separate(&findings->unreported_types, ", ");
                buf_puts(&findings->unreported_types, event_type_name(type));
            }
        } else if (blind) {
            findings->would_match_all = true;
        } else if (type_set_has(&actual.holds, type)) {
            type_set_add(&step->types, type);
            alive = true;
        }
    }
    findings->dead_step |= !alive;
}

static void give_reasons(struct arena *arena, struct rule *rule, const struct findings *findings)
{
    const struct survey *survey = &findings->survey;
    const char *unfed = buf_text(&survey->unfed), *exemptions = buf_text(&survey->unfed_exemptions);
    const char *hint =
        strstr(unfed, "ip.name") || strstr(exemptions, "ip.name") ? " (host names need resolve_names)" : "";
    if (findings->dead_step && findings->would_match_all)
        rule->never_fires =
            arena_printf(arena, "without %s, which gVisor cannot feed, it would match every such event%s",
                         *exemptions ? exemptions : unfed, hint)
                .ptr;
    else if (findings->dead_step && *unfed)
        rule->never_fires = arena_printf(arena, "it needs %s, which gVisor cannot feed%s", unfed, hint).ptr;
    else if (findings->dead_step && findings->unreported_types.len)
        rule->never_fires =
            arena_printf(arena, "gVisor does not report %s", buf_text(&findings->unreported_types)).ptr;
    else if (findings->dead_step && survey->wants_entry)
        rule->never_fires =
            "evt.dir is always <, since an event is a call that has returned; leave evt.dir out";
    else if (findings->dead_step)
        rule->never_fires = "its condition cannot hold in a sandbox";
    else if (*exemptions)
        rule->weakened =
            arena_printf(arena, "loses an exemption: gVisor cannot feed %s%s", exemptions, hint).ptr;
    else if (*unfed)
        rule->weakened =
            arena_printf(arena, "can fire only in part: gVisor cannot feed %s%s", unfed, hint).ptr;
    else if (rule->flags & (FIELD_BINARY_INFO | FIELD_BINARY_HASH))
        rule->weakened = "uses facts about the executable that only gVisor releases from 2026 report";
    if (survey->unstored.len)
        rule->beyond_history = arena_copy(arena, buf_str(&survey->unstored)).ptr;
}

/* Whether the condition can hold only where file.read has a value. */
static bool needs_file_read(const struct node *node)
{
    if (node->kind == NODE_COMPARE)
        return node->left->flags & FIELD_FILE_READ;
    size_t needing = 0;
    for (size_t i = 0; node->kind != NODE_NOT && i < node->count; i++)
        needing += needs_file_read(node->children[i]);
    return node->kind == NODE_OR ? needing == node->count : needing > 0;
}

static uint8_t guard_of(const struct node *node)
{
    while (node && (node->kind == NODE_AND || node->kind == NODE_MACRO) && node->count)
        node = node->children[0];
    return node ? node->memo_slot : 0;
}

/* They go to `own`, or if that is NULL, among the host's. */
static int add_triggers(struct ruleset *ruleset, const struct rule *rule, size_t step, struct buf *own)
{
    const struct type_set *types = &rule->steps[step].types;
    const struct node *condition = rule->steps[step].condition;
    unsigned specialised = 0, required = needs_file_read(condition) ? EVENT_READS_FILE : 0;
    /* A rule sees a connect once: as it begins, unless the rule needs its result. */
    unsigned excluded = rule->flags & FIELD_RESULT ? EVENT_ATTEMPT : EVENT_OUTCOME;
    for (unsigned type = 0; type < event_type_count(); type++) {
        if (!type_set_has(types, type))
            continue;
        struct trigger trigger = {.rule = rule,
                                  .condition = condition,
                                  .step = (uint16_t)step,
                                  .type = (uint16_t)type,
                                  .required_traits = required,
                                  .excluded_traits = excluded};
        if (condition->weight <= SPECIALISE_WEIGHT_LIMIT && specialised++ < SPECIALISE_TYPE_LIMIT)
            trigger.condition = condition_specialise(&ruleset->language, condition, type);
        trigger.guard = guard_of(trigger.condition);
        struct buf *triggers = own ? own : &ruleset->triggers[type];
        BUF_PUSH(triggers, trigger);
        if (!trigger.condition || triggers->failed)
            return -ENOMEM;
        if (type_set_has(&rule->named_types, type))
            type_set_add(&ruleset->needs.types, type);
    }
    return 0;
}

struct sharing {
    struct map first_uses; /* a node for the hash of each comparison's text */
    unsigned slots;
};

static void sharing_done(struct sharing *sharing)
{
    map_done(&sharing->first_uses);
}

/* A comparison earns a slot in the memo when it comes up again, for as long as there are slots. */
static void share_results(struct node *node, struct sharing *sharing)
{
    for (size_t i = 0; node->kind != NODE_COMPARE && i < node->count; i++)
        share_results(node->children[i], sharing);
    if (node->kind != NODE_COMPARE || node->types || node->memo_slot)
        return;
    uint64_t key = hash_text(str_trim(node->source));
    struct node *first = map_get(&sharing->first_uses, key);
    if (!first) {
        (void)map_put(&sharing->first_uses, key, node); /* else it is merely not shared */
        return;
    }
    if (!first->memo_slot && sharing->slots < MEMO_SLOTS - 1)
        first->memo_slot = (uint8_t)++sharing->slots;
    node->memo_slot = first->memo_slot;
}

/* Returns false if it cannot fire. */
static bool survey_rule(struct ruleset *ruleset, struct rule *rule)
{
    CLEANUP(findings_done) struct findings findings = {0};
    struct type_set feedable = {0};
    for (unsigned type = 0; type < event_type_count(); type++)
        if (can_be_fed(type))
            type_set_add(&feedable, type);
    for (size_t step = 0; step < rule->step_count; step++)
        settle_types(&ruleset->language, &feedable, &rule->steps[step], &findings);
    give_reasons(&ruleset->language.arena, rule, &findings);
    rule->named_types = findings.survey.named_types;
    return rule->enabled && !findings.dead_step;
}

int ruleset_index_again(struct ruleset *ruleset, struct rule *rule, struct buf *triggers, struct error *error)
{
    for (size_t step = survey_rule(ruleset, rule) ? rule->step_count : 0; step--;)
        if (add_triggers(ruleset, rule, step, triggers) < 0)
            return yaml_error(error, rule->definition, "the rules are too large");
    return 0;
}

int ruleset_index(struct ruleset *ruleset, struct error *error)
{
    CLEANUP(sharing_done) struct sharing sharing = {0};
    FOR_EACH_RULE (rule, ruleset) {
        if (!survey_rule(ruleset, rule))
            continue;
        for (size_t step = rule->step_count; step--;) {
            share_results(rule->steps[step].condition, &sharing);
            if (add_triggers(ruleset, rule, step, NULL) < 0)
                return yaml_error(error, rule->definition, "the rules are too large");
        }
        ruleset->needs.environment |= (rule->flags & FIELD_ENVIRONMENT) != 0;
        ruleset->needs.binary_info |= ((rule->flags | rule->output.flags) & FIELD_BINARY_INFO) != 0;
        ruleset->needs.binary_hash |= ((rule->flags | rule->output.flags) & FIELD_BINARY_HASH) != 0;
    }
    return 0;
}
