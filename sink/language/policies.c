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

/* NULL at the arena's limit. */
static struct rule *own_copy(struct ruleset *host, struct policy *policy, const struct rule *rule)
{
    struct arena *arena = &host->language.arena;
    if (!policy->rules && !(policy->rules = ARENA_NEW(arena, struct rule *, host->count)))
        return NULL;
    struct rule **own = &policy->rules[rule->index];
    if (!*own && (*own = ARENA_NEW(arena, struct rule, 1)))
        **own = *rule;
    return *own;
}

static int find_rule(struct ruleset *host, struct policy *policy, const struct yaml *name, struct rule **ret,
                     struct error *error)
{
    const struct rule *rule = map_get(&host->rules_by_name, hash_text(name->text));
    if (!rule)
        return no_such(host->definitions, ITEM_RULE, name, error);
    *ret = own_copy(host, policy, rule);
    return *ret ? 0 : yaml_error(error, name, "the rules are too large");
}

static int change_rules(struct ruleset *host, struct policy *policy, struct error *error)
{
    const struct yaml *new_actions, *withholdings, *disabled = NULL, *name;
    struct rule *rule = NULL;
    TRY(read_map(policy, "actions", &new_actions, error));
    TRY(read_map(policy, "withhold", &withholdings, error));
    TRY(yaml_read_scalars(policy->definition, "disable", &disabled, error));
    for (size_t i = 0; i < new_actions->count; i++) {
        TRY(find_rule(host, policy, yaml_key(new_actions, i), &rule, error));
        if (!rule->alerts)
            return yaml_error(error, yaml_key(new_actions, i), "rule '%s' only marks, and can have no action",
                              rule->name);
        TRY(action_read(new_actions, rule->name, &rule->action, error));
    }
    for (size_t i = 0; i < withholdings->count; i++) {
        TRY(find_rule(host, policy, yaml_key(withholdings, i), &rule, error));
        TRY(withholding_read(withholdings, rule->name, &rule->withhold, error));
        if (rule->audit)
            rule->withhold = WITHHOLD_NOTHING;
    }
    YAML_FOREACH (name, disabled) {
        TRY(find_rule(host, policy, name, &rule, error));
        rule->enabled = false;
    }
    return 0;
}

/* What was compiled of an item that a policy's lists change. It is put back afterwards. */
struct displaced {
    const struct item *item;
    void *compiled;
};

static struct map *cache_of(struct ruleset *host, const struct item *item, uint64_t *ret_key)
{
    *ret_key = item->kind == ITEM_LIST ? item->position : hash_text(str_of(item->name));
    return item->kind == ITEM_LIST ? &host->lists.texts : &host->macros;
}

static void displace(struct ruleset *host, const struct item *item, struct map *seen, struct buf *all)
{
    uint64_t key;
    struct map *cache = cache_of(host, item, &key);
    if (map_get(seen, item->position))
        return;
    struct displaced displaced = {.item = item,
                                  .compiled = item->kind == ITEM_RULE ? NULL : map_remove(cache, key)};
    all->failed |= map_put_number(seen, item->position, 1) < 0;
    BUF_PUSH(all, displaced);
}

/* The lists that have been lent, and all that use them, at any remove. */
static void displace_users(struct ruleset *host, const struct buf *loans, struct buf *all)
{
    CLEANUP(map_done) struct map seen = {0};
    for (size_t i = 0; i < BUF_COUNT(loans, struct loan); i++)
        displace(host, BUF_ITEMS(loans, struct loan)[i].list, &seen, all);
    for (size_t i = 0; i < BUF_COUNT(all, struct displaced) && !all->failed; i++)
        for (const struct use *use =
                 map_get(&host->lists.uses, BUF_ITEMS(all, struct displaced)[i].item->position);
             use; use = use->next)
            displace(host, use->user, &seen, all);
}

static int put_back(struct ruleset *host, const struct buf *all)
{
    for (size_t i = 0; i < BUF_COUNT(all, struct displaced); i++) {
        const struct displaced *displaced = &BUF_ITEMS(all, const struct displaced)[i];
        uint64_t key;
        struct map *cache = cache_of(host, displaced->item, &key);
        if (displaced->compiled)
            TRY(map_put(cache, key, displaced->compiled));
    }
    return all->failed ? -ENOMEM : 0;
}

/* A rule's later steps come first. */
static int compare_triggers(const void *first, const void *second)
{
    const struct trigger *a = first, *b = second;
    if (a->type != b->type)
        return a->type - b->type;
    return a->rule == b->rule ? b->step - a->step
                              : (a->rule->index > b->rule->index) - (a->rule->index < b->rule->index);
}

static int compile_changed(struct ruleset *host, struct policy *policy, const struct buf *changed,
                           struct error *error)
{
    CLEANUP(buf_done) struct buf triggers = {0};
    for (size_t i = 0; i < BUF_COUNT(changed, struct displaced); i++) {
        const struct item *item = BUF_ITEMS(changed, const struct displaced)[i].item;
        const struct rule *rule =
            item->kind == ITEM_RULE ? map_get(&host->rules_by_name, hash_text(str_of(item->name))) : NULL;
        struct rule *own = rule ? own_copy(host, policy, rule) : NULL;
        if (rule && !own)
            return error_set(error, "the rules are too large");
        if (own && own->enabled) {
            TRY(ruleset_compile_again(host, own, error));
            TRY(ruleset_index_again(host, own, &triggers, error));
        }
    }
    policy->trigger_count = BUF_COUNT(&triggers, struct trigger);
    if (policy->trigger_count)
        qsort(triggers.data, policy->trigger_count, sizeof(struct trigger), compare_triggers);
    if (!(policy->triggers =
              (const struct trigger *)arena_copy(&host->language.arena, buf_str(&triggers)).ptr))
        return error_set(error, "the rules are too large");
    for (size_t i = 0; i < policy->trigger_count; i++)
        type_set_add(&policy->types, policy->triggers[i].type);
    return reserving_compile(host, &policy->reserved, error);
}

static int compile_own_rules(struct ruleset *host, struct policy *policy, struct error *error)
{
    CLEANUP(return_lists) struct buf loans = {0};
    CLEANUP(buf_done) struct buf changed = {0};
    CLEANUP(arena_done) struct arena list_texts = {0};
    policy->reserved = host->reserved;
    TRY(change_rules(host, policy, error));
    TRY(change_lists(host->definitions, policy, false, &loans, error));
    TRY(change_lists(host->definitions, policy, true, &loans, error));
    if (!loans.len)
        return 0;
    displace_users(host, &loans, &changed);
    host->lists.arena = &list_texts;
    int r = compile_changed(host, policy, &changed, error);
    host->lists.arena = &host->language.arena;
    if (put_back(host, &changed) < 0)
        return error_errno(error, ENOMEM, "policies");
    if (r < 0)
        error_prefix(error, "%s:%u: with the lists of policy '%s'", policy->definition->file->path,
                     policy->definition->line, policy->name);
    return r;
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
        TRY(compile_own_rules(host, policy, error));
    }
    return 0;
}

static void turn_to_own_triggers(struct trigger_walk *walk)
{
    const struct policy *policy = STEAL(walk->policy);
    if (!type_set_has(&policy->types, walk->type))
        return;
    const struct trigger *last = policy->triggers + policy->trigger_count;
    for (walk->next = policy->triggers; walk->next->type != walk->type; walk->next++)
        ;
    for (walk->end = walk->next; walk->end < last && walk->end->type == walk->type; walk->end++)
        ;
}

const struct trigger *trigger_walk_under_policy(struct trigger_walk *walk, const struct rule **ret_rule)
{
    for (; walk->next != walk->end; walk->next++) {
        *ret_rule = policy_rule(walk->policy, walk->next->rule);
        if ((*ret_rule)->enabled && !(*ret_rule)->has_own_triggers)
            return walk->next++;
    }
    turn_to_own_triggers(walk);
    return trigger_walk_next(walk, ret_rule);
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
