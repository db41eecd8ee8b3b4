#include "language/compile.h"

/* An item that many files append to is left for the last compile, or else loading would take quadratic time.
 */
#define CHECKED_APPENDS_LIMIT 32

#define NODES(buf) BUF_ITEMS(buf, const struct yaml *)
#define NODE_COUNT(buf) BUF_COUNT(buf, struct yaml *)

struct macro {
    struct node *node; /* NULL while it is being compiled */
};

/* One list, macro or rule, being compiled. */
struct unit {
    struct ruleset *ruleset;
    const struct item *item; /* NULL for a condition from elsewhere */
    unsigned depth;
    bool is_again; /* for a policy */
    struct error *error;
};

static int too_large(const struct unit *unit)
{
    if (!unit->item)
        return error_set(unit->error, "the condition is too large");
    return yaml_error(unit->error, unit->item->definition,
                      "%s expands past the limit of %zu MiB of text, or %zu MiB in all", unit->item->what,
                      CONDITION_TEXT_LIMIT / MIB, ARENA_DEFAULT_LIMIT / MIB);
}

static int make_origin(const struct unit *unit, const char *what, const struct buf *text,
                       const struct buf *nodes, struct origin **ret)
{
    struct arena *arena = &unit->ruleset->language.arena;
    struct origin *origin = ARENA_NEW(arena, struct origin, 1);
    struct piece *pieces = ARENA_NEW(arena, struct piece, NODE_COUNT(nodes) + 1);
    if (!origin || !pieces || text->failed || nodes->failed)
        return too_large(unit);
    *origin = (struct origin){.what = what, .text = arena_copy(arena, str_trim(buf_str(text)))};
    for (size_t i = 0; i < NODE_COUNT(nodes); origin->pieces = &pieces[i++])
        pieces[i] = (struct piece){.node = NODES(nodes)[i], .earlier = origin->pieces};
    *ret = origin;
    return origin->text.ptr ? 0 : too_large(unit);
}

static void join_values(const struct item *item, enum rule_key key, struct buf *text, struct buf *nodes)
{
    item_values(item, key, nodes);
    for (size_t i = 0; i < NODE_COUNT(nodes); i++) {
        buf_puts(text, i ? " " : "");
        buf_add(text, str_trim(NODES(nodes)[i]->text));
    }
}

static struct node *find_macro(void *context, struct str name, struct suggestion *suggestion);

static int parse_and_link(struct unit *unit, const char *what, struct buf *text, const struct buf *nodes,
                          struct node **ret)
{
    struct origin *origin = NULL;
    unit->ruleset->lists.user = unit->is_again ? NULL : unit->item;
    TRY(lists_substitute(&unit->ruleset->lists, text, unit->error));
    TRY(make_origin(unit, what, text, nodes, &origin));
    TRY(condition_parse(&unit->ruleset->language, origin, ret, unit->error));
    return condition_link(*ret, find_macro, unit, unit->error);
}

static struct node *compile_macro(struct unit *unit)
{
    struct ruleset *ruleset = unit->ruleset;
    uint64_t key = hash_text(str_of(unit->item->name));
    struct macro *macro = map_get(&ruleset->macros, key);
    if (macro && macro->node)
        return macro->node;
    if (macro || unit->depth > CONDITION_DEPTH_LIMIT) {
        yaml_format_error(unit->error, item_holder(unit->item, KEY_CONDITION), "%s %s", unit->item->what,
                          macro ? "refers to itself" : "is nested past the limit");
        return NULL;
    }
    macro = ARENA_NEW(&ruleset->language.arena, struct macro, 1);
    if (!macro || map_put(&ruleset->macros, key, macro) < 0) {
        too_large(unit);
        return NULL;
    }
    CLEANUP(buf_done) struct buf text = {.limit = CONDITION_TEXT_LIMIT}, nodes = {0};
    struct node *node = NULL;
    join_values(unit->item, KEY_CONDITION, &text, &nodes);
    macro->node = parse_and_link(unit, unit->item->what, &text, &nodes, &node) < 0 ? NULL : node;
    return macro->node;
}

static struct node *find_macro(void *context, struct str name, struct suggestion *suggestion)
{
    const struct unit *user = context;
    const struct definitions *definitions = user->ruleset->definitions;
    const struct item *item = definitions_find(definitions, ITEM_MACRO, name);
    if (!item) {
        definitions_suggest(definitions, ITEM_MACRO, suggestion);
        return NULL;
    }
    suggestion->best = item->name;
    if (user->item && user->item->kind == ITEM_MACRO && item != user->item &&
        item->position >= user->item->changed) {
        yaml_format_error(user->error, user->item->definition, "%s uses %s, which must be defined before it",
                          user->item->what, item->what);
        return NULL;
    }
    if (lists_note_use(&user->ruleset->lists, item, user->is_again ? NULL : user->item) < 0) {
        too_large(user);
        return NULL;
    }
    return compile_macro(&(struct unit){.ruleset = user->ruleset,
                                        .item = item,
                                        .depth = user->depth + 1,
                                        .is_again = user->is_again,
                                        .error = user->error});
}

int ruleset_condition(struct ruleset *ruleset, const char *what, struct str text, const struct yaml *where,
                      struct node **ret, struct error *error)
{
    CLEANUP(buf_done) struct buf copy = {.limit = CONDITION_TEXT_LIMIT}, nodes = {0};
    buf_add(&copy, text);
    if (where)
        BUF_PUSH(&nodes, where);
    TRY(parse_and_link(&(struct unit){ruleset, .error = error}, what, &copy, &nodes, ret));
    return condition_bind(&ruleset->language, *ret, error);
}

static int compile_operand(struct unit *unit, const struct yaml *node, struct operand **ret)
{
    CLEANUP(buf_done) struct buf text = {0}, nodes = {0};
    struct origin *origin = NULL;
    buf_add(&text, node->text);
    BUF_PUSH(&nodes, node);
    TRY(make_origin(unit, unit->item->what, &text, &nodes, &origin));
    TRY(operand_parse(&unit->ruleset->language, origin, origin->text, ret, unit->error));
    if ((*ret)->source.len < origin->text.len)
        return origin_error(origin, origin->text, unit->error, "expected one field");
    return operand_bind(&unit->ruleset->language, origin, *ret, unit->error);
}

static int compile_key_fields(struct unit *unit, const struct yaml *map, const char *key, struct rule *rule,
                              struct key_fields *ret)
{
    const struct yaml *fields = NULL, *field;
    TRY(yaml_read_scalars(map, key, &fields, unit->error));
    YAML_FOREACH (field, fields) {
        if (ret->count == KEY_FIELD_LIMIT)
            return yaml_error(unit->error, field, "'%s' may have at most %d fields", key, KEY_FIELD_LIMIT);
        TRY(compile_operand(unit, field, &ret->items[ret->count]));
        rule->flags |= ret->items[ret->count++]->flags;
        rule->window_key = hash_join(rule->window_key, hash_text(field->text));
    }
    return 0;
}

static int compile_window(struct unit *unit, const struct yaml *map, const char *what, struct rule *rule)
{
    bool counts = strcmp(what, "threshold") == 0;
    TRY(yaml_check_keys(map, what,
                        counts ? (const char *[]){"count", "within", "distinct", "by", NULL}
                               : (const char *[]){"steps", "within", "by", NULL},
                        unit->error));
    TRY(yaml_read_duration(map, "within", &rule->within, unit->error));
    TRY(compile_key_fields(unit, map, "by", rule, &rule->by));
    TRY(compile_key_fields(unit, map, "distinct", rule, &rule->distinct));
    TRY(yaml_read_int(map, "count", 1, rule->distinct.count ? DISTINCT_COUNT_LIMIT : THRESHOLD_COUNT_LIMIT,
                      &rule->count, unit->error));
    if (!rule->within || (counts && !rule->count))
        return yaml_error(unit->error, map, "a %s needs '%s'", what, rule->within ? "count" : "within");
    rule->window_key = hash_join(rule->window_key, (uint64_t)rule->count);
    return 0;
}

/* A misspelt list's name would pass for a plain value. */
static void doubt_lone_values(struct unit *unit, const struct node *node)
{
    for (size_t i = 0; node->kind < NODE_MACRO && i < node->count; i++)
        doubt_lone_values(unit, node->children[i]);
    if (node->kind != NODE_COMPARE || node->right || node->count != 1 || node->constants[0].quoted ||
        !str_ends(str_trim(node->source), STR(")")) || !str_contains(node->constants[0].source, STR("_")))
        return;
    struct suggestion suggestion = {.word = node->constants[0].source};
    definitions_suggest(unit->ruleset->definitions, ITEM_LIST, &suggestion);
    if (suggestion.best)
        buf_printf(&unit->ruleset->warnings, "%s:%u: %s: '%.*s' is not a list%s\n",
                   unit->item->definition->file->path, unit->item->definition->line, unit->item->what,
                   STR_ARG(suggestion.word), suggestion_hint(&suggestion));
}

/* Adds a step for `condition` with the rule's exceptions. */
static int compile_step(struct unit *unit, struct str condition, struct buf *nodes, struct rule *rule)
{
    CLEANUP(buf_done)
    struct buf text = {.limit = CONDITION_TEXT_LIMIT}, exceptions = {.limit = CONDITION_TEXT_LIMIT},
               fields = {0};
    struct operand *unused;
    TRY(exceptions_expand(unit->item, &exceptions, &fields, unit->error));
    for (size_t i = 0; i < NODE_COUNT(&fields); i++)
        if (compile_operand(unit, NODES(&fields)[i], &unused) < 0) {
            unit->ruleset->language.met_unknown_name = false; /* never a reason to skip the rule */
            return -EINVAL;
        }
    buf_printf(&text, exceptions.len ? "(%.*s)%s" : "%.*s%s", STR_ARG(condition), buf_text(&exceptions));
    text.failed |= exceptions.failed;
    if (exceptions.len)
        item_values(unit->item, KEY_EXCEPTIONS, nodes);
    struct node **node = &rule->steps[rule->step_count++].condition;
    TRY(parse_and_link(unit, unit->item->what, &text, nodes, node));
    TRY(condition_bind(&unit->ruleset->language, *node, unit->error));
    if (!unit->is_again)
        doubt_lone_values(unit, *node);
    rule->flags |= (*node)->flags;
    rule->window_key = hash_join(rule->window_key, hash_text(buf_str(&text)));
    return 0;
}

static const struct yaml *setting_of(const struct item *item, enum rule_key key)
{
    const struct yaml *value = yaml_get(item_holder(item, key), key_names[key]);
    return value && value->kind != YAML_NULL ? value : NULL;
}

static int compile_logic(struct unit *unit, struct rule *rule)
{
    CLEANUP(buf_done) struct buf text = {.limit = CONDITION_TEXT_LIMIT}, nodes = {0};
    const struct item *item = unit->item;
    const struct yaml *sequence = setting_of(item, KEY_SEQUENCE),
                      *threshold = setting_of(item, KEY_THRESHOLD), *steps = NULL;
    if (!sequence) {
        join_values(item, KEY_CONDITION, &text, &nodes);
        if (text.failed)
            return too_large(unit);
        if (!text.len)
            return yaml_error(unit->error, item->definition, "%s has no 'condition'", item->what);
        TRY(compile_step(unit, buf_str(&text), &nodes, rule));
        return threshold ? compile_window(unit, threshold, "threshold", rule) : 0;
    }
    if (threshold || item->holders[KEY_CONDITION])
        return yaml_error(unit->error, sequence, "'sequence' takes the place of 'condition' and 'threshold'");
    TRY(compile_window(unit, sequence, "sequence", rule));
    TRY(yaml_read_scalars(sequence, "steps", &steps, unit->error));
    if (!steps || steps->count < 2 || steps->count > SEQUENCE_STEP_LIMIT)
        return yaml_error(unit->error, sequence, "a sequence needs from 2 to %d 'steps'",
                          SEQUENCE_STEP_LIMIT);
    for (size_t i = 0; i < steps->count; i++) {
        buf_clear(&nodes);
        BUF_PUSH(&nodes, steps->items[i]);
        TRY(compile_step(unit, steps->items[i]->text, &nodes, rule));
    }
    return 0;
}

static int compile_tags(struct unit *unit, struct rule *rule)
{
    CLEANUP(buf_done) struct buf tags = {0};
    item_values(unit->item, KEY_TAGS, &tags);
    rule->tags.items = NODE_COUNT(&tags) <= STRINGS_LIMIT
                           ? ARENA_NEW(&unit->ruleset->language.arena, const char *, NODE_COUNT(&tags) + 1)
                           : NULL;
    if (!rule->tags.items)
        return yaml_error(unit->error, unit->item->definition, "more than the limit of %d tags",
                          STRINGS_LIMIT);
    for (size_t i = 0; i < NODE_COUNT(&tags); i++)
        if (str_index(NODES(&tags)[i]->text, rule->tags.items, rule->tags.count) < 0)
            rule->tags.items[rule->tags.count++] = NODES(&tags)[i]->text.ptr;
    return 0;
}

static int compile_text(struct unit *unit, enum rule_key key, struct origin **ret)
{
    CLEANUP(buf_done) struct buf text = {.limit = CONDITION_TEXT_LIMIT}, nodes = {0};
    join_values(unit->item, key, &text, &nodes);
    return make_origin(unit, unit->item->what, &text, &nodes, ret);
}

static int compile_examples(struct unit *unit, struct rule *rule)
{
    CLEANUP(buf_done) struct buf groups = {0};
    struct arena *arena = &unit->ruleset->language.arena;
    item_values(unit->item, KEY_EXAMPLES, &groups);
    for (size_t i = 0; i < NODE_COUNT(&groups); i++)
        TRY(yaml_check_keys(NODES(&groups)[i], "examples", (const char *[]){"match", "no_match", NULL},
                            unit->error));
    struct yaml *list = ARENA_NEW(arena, struct yaml, 1);
    if (list)
        *list = (struct yaml){.kind = YAML_LIST,
                              .items = (const struct yaml **)arena_copy(arena, buf_str(&groups)).ptr,
                              .count = NODE_COUNT(&groups)};
    rule->examples = list;
    return list && list->items ? 0 : too_large(unit);
}

int action_read(const struct yaml *map, const char *key, enum action *ret, struct error *error)
{
    const char *names[ACTION_COUNT];
    int action = ACTION_ALERT;
    for (size_t i = 0; i < ACTION_COUNT; i++)
        names[i] = actions[i].by_rule ? action_names[i] : NULL;
    TRY(yaml_read_choice(map, key, names, ACTION_COUNT, &action, error));
    *ret = (enum action)action;
    return 0;
}

/* Whether an override has changed the one key since the other was last given. */
static bool is_overridden_alone(const struct item *item, enum rule_key key, enum rule_key other)
{
    const struct yaml *holder = item_holder(item, key);
    return holder && holder != item->definition && item_holder(item, other) == item->definition;
}

int withholding_read(const struct yaml *map, const char *key, enum withholding *ret, struct error *error)
{
    const struct yaml *value = yaml_get(map, key);
    int truth = value && value->kind == YAML_SCALAR ? boolean_parse(value->text) : -EINVAL;
    if (truth >= 0)
        *ret = truth ? WITHHOLD_ALL : WITHHOLD_NOTHING;
    else if (value && value->kind == YAML_SCALAR && strcasecmp(value->text.ptr, "secrets") == 0)
        *ret = WITHHOLD_SECRETS;
    else if (value)
        return yaml_error(error, value, "'%s' must be true, false or secrets", key);
    return 0;
}

/* `withhold` has a default by priority, which also applies when an override raises only that. */
static int compile_withholding(struct unit *unit, struct rule *rule)
{
    const struct item *item = unit->item;
    bool by_default = rule->priority <= PRIORITY_ERROR;
    int taint = TAINT_ALL;
    rule->withhold = by_default ? WITHHOLD_ALL : WITHHOLD_NOTHING;
    TRY(withholding_read(item_holder(item, KEY_WITHHOLD), "withhold", &rule->withhold, unit->error));
    if (by_default && !rule->withhold && is_overridden_alone(item, KEY_PRIORITY, KEY_WITHHOLD))
        rule->withhold = WITHHOLD_ALL;
    if (rule->audit)
        rule->withhold = WITHHOLD_NOTHING;
    TRY(yaml_read_choice(item_holder(item, KEY_TAINT), "taint", taint_names, TAINT_COUNT, &taint,
                         unit->error));
    rule->taint = (enum taint)taint;
    return 0;
}

static int compile_rule(struct unit *unit, struct rule *rule)
{
    const struct item *item = unit->item;
    struct origin *description = NULL, *output = NULL;
    *rule = (struct rule){.name = item->name,
                          .item = item,
                          .index = unit->ruleset->count,
                          .definition = item->definition,
                          .priority = PRIORITY_DEBUG,
                          .enabled = true,
                          .alerts = item_holder(item, KEY_PRIORITY) != NULL};
    rule->name_key = rule->window_key = hash_text(str_of(item->name));
    TRY(priority_read(item_holder(item, KEY_PRIORITY), "priority", &rule->priority, unit->error));
    TRY(action_read(item_holder(item, KEY_ACTION), "action", &rule->action, unit->error));
    TRY(yaml_read_bool(item_holder(item, KEY_ENABLED), "enabled", &rule->enabled, unit->error));
    TRY(yaml_read_duration(item_holder(item, KEY_COOLDOWN), "cooldown", &rule->cooldown, unit->error));
    TRY(yaml_read_bool(item_holder(item, KEY_AUDIT), "audit", &rule->audit, unit->error));
    TRY(compile_withholding(unit, rule));
    if (!rule->alerts && rule->action)
        return yaml_error(unit->error, item_holder(item, KEY_ACTION),
                          "%s needs a 'priority' and an 'output' to have an action", item->what);
    TRY(marking_compile(item, rule, unit->error));
    TRY(compile_key_fields(unit, item_holder(item, KEY_COOLDOWN_BY), "cooldown_by", rule,
                           &rule->cooldown_by));
    TRY(compile_tags(unit, rule));
    TRY(compile_examples(unit, rule));
    TRY(compile_text(unit, KEY_DESC, &description));
    TRY(compile_text(unit, KEY_OUTPUT, &output));

    rule->description = description->text.ptr;
    TRY(compile_logic(unit, rule));
    return template_compile(&unit->ruleset->language, output, &rule->output, unit->error);
}

int ruleset_compile_again(struct ruleset *ruleset, struct rule *rule, struct error *error)
{
    memset(rule->steps, 0, sizeof rule->steps);
    rule->step_count = rule->by.count = rule->distinct.count = 0;
    rule->has_own_triggers = true;
    rule->window_key = rule->name_key;
    return compile_logic(
        &(struct unit){.ruleset = ruleset, .item = rule->item, .is_again = true, .error = error}, rule);
}

void ruleset_discard(struct ruleset *ruleset)
{
    for (unsigned type = 0; type < EVENT_TYPE_LIMIT; type++)
        buf_done(&ruleset->triggers[type]);
    language_done(&ruleset->language);
    map_done(&ruleset->macros);
    map_done(&ruleset->rules_by_name);
    map_done(&ruleset->lists.texts);
    map_done(&ruleset->lists.uses);
    ruleset->reserved = (struct reserved){0};
    ruleset->lists =
        (struct expanded_lists){.definitions = ruleset->definitions, .arena = &ruleset->language.arena};
    buf_done(&ruleset->warnings);
    ruleset->count = 0;
}

/* Returns 0 if the rule is to be skipped. */
static int compile_or_skip(struct unit *unit, struct rule *rule)
{
    struct ruleset *ruleset = unit->ruleset;
    const char *why = unit->error->text;
    bool may_skip = false;
    if (unit->item->foreign)
        return 0;
    TRY(yaml_read_bool(item_holder(unit->item, KEY_SKIP_IF_UNKNOWN), key_names[KEY_SKIP_IF_UNKNOWN],
                       &may_skip, unit->error));
    ruleset->language.met_unknown_name = false;
    if (compile_rule(unit, rule) == 0)
        return 1;
    if (!may_skip || !ruleset->language.met_unknown_name)
        return -EINVAL;
    buf_printf(&ruleset->warnings, "%.*s (the rule is skipped)\n", (int)strcspn(why, "\n"), why);
    return 0;
}

static bool is_much_appended_to(const struct item *item)
{
    size_t count = 0;
    for (enum rule_key key = 0; key < KEY_COUNT; key++)
        for (const struct piece *holder = item->holders[key]; holder && holder->earlier;
             holder = holder->earlier)
            if (++count > CHECKED_APPENDS_LIMIT)
                return true;
    return false;
}

int ruleset_check_touched(struct ruleset *ruleset, struct error *error)
{
    const struct buf *touched = &ruleset->definitions->touched;
    struct unit unit = {.ruleset = ruleset, .error = error};
    ruleset_discard(ruleset);
    for (size_t i = 0; i < BUF_COUNT(touched, struct item *); i++) {
        unit.item = BUF_ITEMS(touched, struct item *)[i];
        if (is_much_appended_to(unit.item))
            continue;
        if (unit.item->kind == ITEM_MACRO && !compile_macro(&unit))
            return -EINVAL;
        if (unit.item->kind == ITEM_RULE)
            TRY(compile_or_skip(&unit, &(struct rule){0}));
    }
    return 0;
}

int ruleset_compile(struct ruleset *ruleset, struct error *error)
{
    const struct definitions *definitions = ruleset->definitions;
    struct unit unit = {.ruleset = ruleset, .error = error};
    size_t weight = 0;
    ruleset_discard(ruleset);
    buf_add(&ruleset->warnings, buf_str(&definitions->warnings));
    ruleset->language.warnings = &ruleset->warnings;
    for (size_t i = 0; (ruleset->lists.user = unit.item = definitions_at(definitions, ITEM_LIST, i)); i++)
        TRY(list_expand(&ruleset->lists, unit.item, &(struct str){0}, error));
    for (size_t i = 0; (unit.item = definitions_at(definitions, ITEM_MACRO, i)); i++)
        if (!compile_macro(&unit))
            return -EINVAL;
    ruleset->rules =
        ARENA_NEW(&ruleset->language.arena, struct rule, definitions->by_name[ITEM_RULE].count + 1);
    for (size_t i = 0; (unit.item = definitions_at(definitions, ITEM_RULE, i)); i++) {
        if (!ruleset->rules)
            return too_large(&unit);
        struct rule *rule = &ruleset->rules[ruleset->count];
        int kept = compile_or_skip(&unit, rule);
        TRY(kept);
        if (!kept)
            continue;
        ruleset->count++;
        if (map_put(&ruleset->rules_by_name, rule->name_key, rule) < 0)
            return too_large(&unit);
        for (size_t step = 0; step < rule->step_count; step++)
            weight += rule->steps[step].condition->weight;
        if (weight > RULES_WEIGHT_LIMIT)
            return yaml_error(error, rule->definition, "the rules expand past the limit of %d terms",
                              RULES_WEIGHT_LIMIT);
    }
    return reserving_compile(ruleset, &ruleset->reserved, error);
}
