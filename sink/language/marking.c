#include "language/compile.h"
#include "track/marks.h"

static int read_change(const struct yaml *map, bool removes, struct mark_change *ret, struct error *error)
{
    const char *name = NULL;
    int target = -1;
    *ret = (struct mark_change){.removes = removes};
    TRY(yaml_check_keys(map, "a mark", (const char *[]){"name", "target", removes ? NULL : "for", NULL},
                        error));
    TRY(yaml_read_text(map, "name", &name, error));
    TRY(yaml_read_choice(map, "target", mark_target_names, removes ? MARK_TARGET_COUNT : ON_EVERYTHING,
                         &target, error));
    TRY(yaml_read_duration(map, "for", &ret->lifetime, error));
    if (!name || target < 0)
        return yaml_error(error, map, "a mark needs a '%s'", name ? "target" : "name");
    ret->name = lasting_hash(str_of(name));
    ret->target = (enum mark_target)target;
    ret->lifetime = MIN(ret->lifetime, INT64_MAX / 4);
    return 0;
}

int marking_compile(const struct item *item, struct rule *rule, struct error *error)
{
    const struct yaml *map;
    for (enum rule_key key = KEY_MARK; key <= KEY_UNMARK; key++)
        YAML_FOREACH (map, yaml_get(item_holder(item, key), key_names[key])) {
            if (rule->mark_count == RULE_MARK_LIMIT)
                return yaml_error(error, map, "a rule may change at most %d marks", RULE_MARK_LIMIT);
            TRY(read_change(map, key == KEY_UNMARK, &rule->marks[rule->mark_count++], error));
        }
    return 0;
}

static void doubt_names(struct ruleset *ruleset, const struct rule *rule, const struct node *node,
                        const struct map *names)
{
    for (size_t i = 0;
         node->kind != NODE_COMPARE && (node->flags & FIELD_MARK) == FIELD_MARK && i < node->count; i++)
        doubt_names(ruleset, rule, node->children[i], names);
    const struct operand *left = node->kind == NODE_COMPARE ? node->left : NULL;
    if (left && left->field && field_has(left->field, FIELD_MARK) &&
        !map_get(names, (uint64_t)left->argument.index))
        add_warning(&ruleset->warnings, rule->definition,
                    "rule '%s' tests the mark '%.*s', which no enabled rule sets", rule->name,
                    STR_ARG(left->argument.text));
}

int marking_check(struct ruleset *ruleset, struct error *error)
{
    CLEANUP(map_done) struct map names = {0};
    FOR_EACH_RULE (rule, ruleset)
        for (size_t i = 0; rule->enabled && i < rule->mark_count; i++)
            if (!rule->marks[i].removes &&
                (map_put_number(&names, rule->marks[i].name, 1) < 0 || names.count > MARK_NAME_LIMIT))
                return yaml_error(error, rule->definition, "more than the limit of %d names of marks",
                                  MARK_NAME_LIMIT);
    FOR_EACH_RULE (rule, ruleset)
        for (size_t step = 0; rule->enabled && step < rule->step_count; step++)
            doubt_names(ruleset, rule, rule->steps[step].condition, &names);
    return 0;
}
