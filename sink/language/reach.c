#include "language/reach.h"

#define WORDS (EVENT_TYPE_LIMIT / 64)
/* A set this large was reached by exclusion, as with "evt.type != x", and names nothing. */
#define NAMED_TYPES_LIMIT 128

static struct type_set every_type(void)
{
    struct type_set all;
    memset(&all, 0xff, sizeof all);
    return all;
}

static struct type_set types_with(enum type_trait trait)
{
    struct type_set set = {0};
    for (unsigned type = 0; type < event_type_count(); type++)
        if (event_type_has(type, trait))
            type_set_add(&set, type);
    return set;
}

/* These are wanted for every comparison and type of every rule. */
static struct type_set opens, reveal_reads, have_files, raw;

__attribute__((constructor)) static void gather_types(void)
{
    opens = types_with(TYPE_IS_OPEN);
    reveal_reads = types_with(TYPE_REVEALS_READ);
    have_files = types_with(TYPE_HAS_FILE);
    raw = types_with(TYPE_IS_RAW);
}

/* Where the operand can have a value, and where it lacks one only because gVisor does not say. */
static void operand_reach(const struct language *language, const struct operand *operand,
                          struct type_set *present, struct type_set *unfed)
{
    const struct field *field = operand->field;
    *present = every_type();
    *unfed = (struct type_set){0};
    if (field && (!field->get || (field_has(field, FIELD_HOST_NAME) && !field_has(field, FIELD_PEER_NAME) &&
                                  !language->resolves_names))) {
        *unfed = *present;
        *present = (struct type_set){0};
    } else if (field && field_has(field, FIELD_EVENT_ARG)) {
        argument_types(operand->argument.text, present, unfed);
    } else if (field && field_has(field, FIELD_FILE_READ)) {
        *present = reveal_reads;
    } else if (field && field->subject == OF_FILE) {
        *present = have_files;
        *unfed = raw; /* their points carry no descriptor */
    }
    for (size_t input = 0; input < operand->input_count; input++) {
        struct type_set its_present, its_unfed;
        operand_reach(language, operand->inputs[input], &its_present, &its_unfed);
        for (size_t i = 0; i < WORDS; i++) {
            present->words[i] &= its_present.words[i];
            unfed->words[i] |= its_unfed.words[i];
        }
    }
}

static bool has_empty_list(const struct node *node)
{
    return !node->count && !node->right && node->comparator != OP_EXISTS && node->left->shape != SHAPE_LIST;
}

static struct reach comparison_reach(const struct language *language, const struct node *node, bool fed)
{
    struct reach reach = {.holds = every_type(), .fails = every_type()};
    const struct operand *sides[] = {node->left, node->right};
    if (node->types || has_empty_list(node)) {
        reach.holds = node->types ? *node->types : (struct type_set){0};
        for (size_t i = 0; i < WORDS; i++)
            reach.fails.words[i] = ~reach.holds.words[i];
        return reach;
    }
    if (node->left->field && field_has(node->left->field, FIELD_OF_OPENS) && !node->right &&
        !condition_holds(node, &(struct evaluation){.event = &(struct event){0}}))
        reach.holds = opens;
    for (size_t side = 0; side < COUNT(sides) && sides[side]; side++) {
        struct type_set present, unfed;
        operand_reach(language, sides[side], &present, &unfed);
        for (size_t i = 0; i < WORDS; i++)
            reach.holds.words[i] &= present.words[i] | (fed ? unfed.words[i] : 0);
    }
    return reach;
}

struct reach condition_reach(const struct language *language, const struct node *node, bool fed)
{
    if (node->kind == NODE_COMPARE)
        return comparison_reach(language, node, fed);
    struct reach reach = condition_reach(language, node->children[0], fed);
    for (size_t child = 1; child < node->count; child++) {
        struct reach next = condition_reach(language, node->children[child], fed);
        for (size_t i = 0; i < WORDS; i++) {
            uint64_t *holds = &reach.holds.words[i], *fails = &reach.fails.words[i];
            *holds = node->kind == NODE_AND ? *holds & next.holds.words[i] : *holds | next.holds.words[i];
            *fails = node->kind == NODE_AND ? *fails | next.fails.words[i] : *fails & next.fails.words[i];
        }
    }
    return node->kind == NODE_NOT ? (struct reach){.holds = reach.fails, .fails = reach.holds} : reach;
}

/* Most of a rule comes out the same for each of its types, and is then kept once. */
static const struct node *group_of(struct language *language, enum node_kind kind, struct str children)
{
    uint64_t key = hash_join(kind, hash_text(children));
    struct node *group = map_get(&language->groups, key);
    if (group || !(group = ARENA_NEW(&language->arena, struct node, 1)))
        return group;
    *group = (struct node){.kind = kind,
                           .count = children.len / sizeof(struct node *),
                           .children = (struct node **)arena_copy(&language->arena, children).ptr};
    return group->children && map_put(&language->groups, key, group) == 0 ? group : NULL;
}

const struct node *condition_specialise(struct language *language, const struct node *node, unsigned type)
{
    static const struct node always = {.kind = NODE_AND}, never = {.kind = NODE_OR};
    if (node->kind == NODE_MACRO)
        return condition_specialise(language, node->children[0], type);
    if (node->kind == NODE_COMPARE) {
        struct reach reach = comparison_reach(language, node, false);
        if (!type_set_has(&reach.holds, type))
            return &never;
        return type_set_has(&reach.fails, type) ? node : &always;
    }
    CLEANUP(buf_done) struct buf kept = {0};
    const struct node *child = NULL;
    for (size_t i = 0; i < node->count; i++) {
        child = condition_specialise(language, node->children[i], type);
        if (!child)
            return NULL;
        if (node->kind == NODE_NOT && (child == &always || child == &never))
            return child == &always ? &never : &always;
        if (child == (node->kind == NODE_AND ? &never : &always))
            return child;
        if (child->kind == node->kind && node->kind != NODE_NOT)
            buf_add_bytes(&kept, child->children, child->count * sizeof(struct node *));
        else
            BUF_PUSH(&kept, child);
    }
    size_t count = BUF_COUNT(&kept, struct node *);
    if (count == 0 && !kept.failed)
        return node->kind == NODE_AND ? &always : &never;
    if (count == 1 && node->kind != NODE_NOT && !kept.failed)
        return BUF_ITEMS(&kept, struct node *)[0];
    return kept.failed ? NULL : group_of(language, node->kind, buf_str(&kept));
}

static void add_name(struct buf *names, struct str name)
{
    for (struct str rest = buf_str(names), known; str_split(&rest, ',', &known);)
        if (str_equal(str_trim(known), name))
            return;
    buf_separate(names, ", ");
    buf_add(names, name);
}

static void survey_operand(const struct language *language, const struct operand *operand,
                           const struct type_set *types, bool negated, struct survey *survey)
{
    for (size_t i = 0; i < operand->input_count; i++)
        survey_operand(language, operand->inputs[i], types, negated, survey);
    if (!operand->field)
        return;
    struct type_set present, unfed;
    bool ever_present = false, ever_unfed = false;
    operand_reach(language, operand, &present, &unfed);
    for (size_t i = 0; i < WORDS; i++) {
        ever_present |= (present.words[i] & types->words[i]) != 0;
        ever_unfed |= (unfed.words[i] & types->words[i]) != 0;
    }
    if (ever_unfed && !ever_present)
        add_name(negated ? &survey->unfed_exemptions : &survey->unfed, operand->source);
    if (field_has(operand->field, FIELD_NOT_STORED))
        add_name(&survey->unstored, operand->source);
}

static void survey_node(const struct language *language, const struct node *node,
                        const struct type_set *types, bool negated, struct survey *survey)
{
    for (size_t i = 0; node->kind != NODE_COMPARE && i < node->count; i++)
        survey_node(language, node->children[i], types, negated != (node->kind == NODE_NOT), survey);
    if (node->kind != NODE_COMPARE || has_empty_list(node))
        return;
    survey->wants_entry |= !negated && node->types && !type_set_has(node->types, EVT_OPEN) &&
                           str_is(node->left->source, "evt.dir");
    int count = 0;
    for (size_t i = 0; node->types && i < WORDS; i++)
        count += __builtin_popcountll(node->types->words[i]);
    for (size_t i = 0; node->types && count <= NAMED_TYPES_LIMIT && !negated && i < WORDS; i++)
        survey->named_types.words[i] |= node->types->words[i] & types->words[i];
    survey_operand(language, node->left, types, negated, survey);
    if (node->right)
        survey_operand(language, node->right, types, negated, survey);
}

void condition_survey(const struct language *language, const struct node *node, const struct type_set *types,
                      struct survey *survey)
{
    survey_node(language, node, types, false, survey);
}

void survey_done(struct survey *survey)
{
    buf_done(&survey->unfed);
    buf_done(&survey->unfed_exemptions);
    buf_done(&survey->unstored);
}
