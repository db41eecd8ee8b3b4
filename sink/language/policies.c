#include "language/compile.h"

static int read_map(const struct policy *policy, const char *key, const struct yaml **ret,
                    struct error *error)
{
    static const struct yaml empty = {.kind = YAML_MAP};
    const struct yaml *map = yaml_get(policy->definition, key);
    *ret = map && map->kind != YAML_NULL ? map : &empty;
    return (*ret)->kind == YAML_MAP ? 0 : yaml_error(error, map, "'%s' maps names to values", key);
}

static int no_such(const struct definitions *definitions, enum item_kind kind, const struct yaml *name,
                   struct error *error)
{
    struct suggestion suggestion = {.word = name->text};
    definitions_suggest(definitions, kind, &suggestion);
    return yaml_error(error, name, "there is no %s '%s'%s", kind == ITEM_LIST ? "list" : "rule",
                      name->text.ptr, suggestion_hint(&suggestion));
}

/* A list as it was before a policy changed it. */
struct loan {
    struct item *list, original;
};

static void return_lists(struct buf *loans)
{
    for (size_t i = BUF_COUNT(loans, struct loan); i--;)
        *BUF_ITEMS(loans, struct loan)[i].list = BUF_ITEMS(loans, struct loan)[i].original;
    buf_done(loans);
}

/* As an override in a last file would. */
static int change_lists(struct definitions *definitions, const struct policy *policy, bool appends,
                        struct buf *loans, struct error *error)
{
    static const struct yaml items_key = {.kind = YAML_SCALAR, .text = {"items", sizeof "items" - 1}};
    const struct yaml *lists, *items;
    TRY(read_map(policy, appends ? "append" : "replace", &lists, error));
    for (size_t i = 0; i < lists->count; i++) {
        struct item *list = definitions_find(definitions, ITEM_LIST, yaml_key(lists, i)->text);
        if (!list)
            return no_such(definitions, ITEM_LIST, yaml_key(lists, i), error);
        TRY(yaml_read_scalars(lists, list->name, &items, error));
        struct change {
            struct piece holder;
            struct yaml map;
            const struct yaml *pair[2];
        } *change = ARENA_NEW(&definitions->arena, struct change, 1);
        struct loan loan = {.list = list, .original = *list};
        BUF_PUSH(loans, loan);
        if (!change || loans->failed)
            return error_errno(error, ENOMEM, "policies");
        *change = (struct change){
            .holder = {.node = &change->map, .earlier = appends ? list->holders[KEY_ITEMS] : NULL},
            .map = *lists,
            .pair = {&items_key, yaml_value(lists, i)}};
        change->map.items = change->pair;
        change->map.count = 1;
        list->holders[KEY_ITEMS] = &change->holder;
        list->changed = definitions->changes + 1;
    }
    return 0;
}

static int find_rule(const struct ruleset *rules, const struct yaml *name, struct rule **ret,
                     struct error *error)
{
    FOR_EACH_RULE (rule, rules)
        if (str_is(name->text, rule->name)) {
            *ret = rule;
            return 0;
        }
    return no_such(rules->definitions, ITEM_RULE, name, error);
}

static int change_rules(const struct policy *policy, struct error *error)
{
    const struct yaml *new_actions, *withholdings, *disabled = NULL, *name;
    struct rule *rule = NULL;
    TRY(read_map(policy, "actions", &new_actions, error));
    TRY(read_map(policy, "withhold", &withholdings, error));
    TRY(yaml_read_scalars(policy->definition, "disable", &disabled, error));
    for (size_t i = 0; i < new_actions->count; i++) {
        TRY(find_rule(policy->rules, yaml_key(new_actions, i), &rule, error));
        if (!rule->alerts)
            return yaml_error(error, yaml_key(new_actions, i), "rule '%s' only marks, and can have no action",
                              rule->name);
        TRY(action_read(new_actions, rule->name, &rule->action, error));
    }
    for (size_t i = 0; i < withholdings->count; i++) {
        TRY(find_rule(policy->rules, yaml_key(withholdings, i), &rule, error));
        TRY(withholding_read(withholdings, rule->name, &rule->withhold, error));
        if (rule->audit)
            rule->withhold = WITHHOLD_NOTHING;
    }
    YAML_FOREACH (name, disabled) {
        TRY(find_rule(policy->rules, name, &rule, error));
        rule->enabled = false;
    }
    return 0;
}

/* gVisor has one trace configuration for all. */
static void share_needs(struct ruleset *host, const struct ruleset *own)
{
    for (size_t i = 0; i < COUNT(own->needs.types.words); i++)
        host->needs.types.words[i] |= own->needs.types.words[i];
    buf_add(&host->language.host_names, buf_str(&own->language.host_names));
}

static int compile_own_rules(struct ruleset *host, struct policy *policy, struct error *error)
{
    CLEANUP(return_lists) struct buf loans = {0};
    policy->rules = calloc(1, sizeof *policy->rules);
    if (!policy->rules)
        return error_errno(error, ENOMEM, "policies");
    policy->rules->definitions = host->definitions;
    policy->rules->language.resolves_names = host->language.resolves_names;
    TRY(change_lists(host->definitions, policy, false, &loans, error));
    TRY(change_lists(host->definitions, policy, true, &loans, error));
    if (ruleset_compile(policy->rules, error) < 0) {
        error_prefix(error, "%s:%u: with the lists of policy '%s'", policy->definition->file->path,
                     policy->definition->line, policy->name);
        return -EINVAL;
    }
    TRY(change_rules(policy, error));
    TRY(ruleset_index(policy->rules, error));
    share_needs(host, policy->rules);
    for (struct str rest = buf_str(&policy->rules->warnings), line; str_split(&rest, '\n', &line);)
        if (!str_contains(buf_str(&host->warnings), line))
            buf_printf(&host->warnings, "%.*s, in policy '%s'\n", STR_ARG(line), policy->name);
    return 0;
}

static int read_policy(const struct ruleset *host, struct policy *policy, struct error *error)
{
    static const char *const keys[] = {"policy", "desc",    "match",   "audit",   "max_kills_per_minute",
                                       "append", "replace", "actions", "disable", "withhold",
                                       NULL};
    const struct yaml *map = policy->definition;
    const struct policy *other;
    TRY(yaml_check_keys(map, "a policy", keys, error));
    TRY(yaml_read_text(map, "policy", &policy->name, error));
    if (!policy->name || !policy->name[0])
        return yaml_error(error, map, "a policy starts with 'policy: NAME'");
    TRY(selector_read(yaml_get(map, "match"), &policy->selector, error));
    const struct yaml *audit = yaml_get(map, "audit");
    if (audit && audit_parse(audit->kind == YAML_SCALAR ? audit->text : STR(""), &policy->audit) < 0)
        return yaml_error(error, audit, "'audit' must be true, false or actions");
    TRY(yaml_read_int(map, "max_kills_per_minute", 0, INT32_MAX, &policy->max_kills_per_minute, error));
    for (size_t i = 0; (other = policy_at(host, i)) != policy; i++) {
        bool is_namesake = strcmp(other->name, policy->name) == 0;
        if (is_namesake || selectors_tie(&other->selector, &policy->selector))
            return yaml_error(error, map, "policy '%s' has the same %s as policy '%s' at %s:%u", policy->name,
                              is_namesake ? "name" : "'match'", other->name, other->definition->file->path,
                              other->definition->line);
    }
    return 0;
}

static bool changes_rules(const struct yaml *map)
{
    static const char *const keys[] = {"append", "replace", "actions", "disable", "withhold"};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (yaml_get(map, keys[i]))
            return true;
    return false;
}

int policies_compile(struct ruleset *host, struct error *error)
{
    const struct buf *maps = &host->definitions->policies;
    for (size_t i = 0; i < BUF_COUNT(maps, struct yaml *); i++) {
        struct policy draft = {.definition = BUF_ITEMS(maps, const struct yaml *)[i]};
        BUF_PUSH(&host->policies, draft);
        if (i == POLICY_LIMIT || host->policies.failed)
            return yaml_error(error, draft.definition, "more than the limit of %d policies", POLICY_LIMIT);
        struct policy *policy = &BUF_ITEMS(&host->policies, struct policy)[i];
        TRY(read_policy(host, policy, error));
        if (changes_rules(policy->definition))
            TRY(compile_own_rules(host, policy, error));
    }
    return 0;
}

void policies_done(struct ruleset *host)
{
    const struct policy *policy;
    for (size_t i = 0; (policy = policy_at(host, i)); i++) {
        if (policy->rules)
            ruleset_discard(policy->rules);
        free(policy->rules);
    }
    buf_done(&host->policies);
}

const struct policy *policy_select(const struct ruleset *host, const struct workload *workload,
                                   const struct workload *pod)
{
    const struct policy *policy, *best = NULL;
    int closest = -1;
    for (size_t i = 0; (policy = policy_at(host, i)); i++) {
        int closeness = MAX(selector_closeness(&policy->selector, workload, pod),
                            selector_closeness(&policy->selector, pod, pod));
        if (closeness > closest ||
            (best && closeness == closest && selector_covers(&best->selector, &policy->selector)))
            best = policy;
        closest = MAX(closest, closeness);
    }
    return best;
}

void policy_add_rivals(const struct ruleset *host, const struct policy *chosen,
                       const struct workload *workload, const struct workload *pod, struct buf *out)
{
    const struct policy *policy;
    int least = chosen ? MAX(selector_closeness(&chosen->selector, workload, pod),
                             selector_closeness(&chosen->selector, pod, pod))
                       : 0;
    for (size_t i = 0; (policy = policy_at(host, i)); i++) {
        const struct selector *selector = &policy->selector;
        int sure = MAX(selector_closeness(selector, workload, pod), selector_closeness(selector, pod, pod));
        int possible = MAX(selector_possible_closeness(selector, workload, pod),
                           selector_possible_closeness(selector, pod, pod));
        if (sure < 0 && possible >= least)
            BUF_PUSH(out, policy);
    }
}
