#include "detect/shortlist.h"

#define SLOT_COUNT 8192
/* A longer path is rare, and could be dear to compare for a rule that would not otherwise look at it. */
#define OUTLINE_PATH_LIMIT 256

struct remembered_outline {
    uint64_t key;
    struct shortlist shortlist;
};

static bool is_in_outline(const struct operand *operand)
{
    for (size_t i = 0; i < operand->input_count; i++)
        if (!is_in_outline(operand->inputs[i]))
            return false;
    return !operand->field || operand->field->flags & (FIELD_IN_OUTLINE | FIELD_BY_TYPE | FIELD_OF_OPENS);
}

/* Whether the outline alone gives the node this value. */
static bool is_certainly(bool value, const struct node *node, const struct evaluation *evaluation)
{
    if (node->kind == NODE_COMPARE)
        return node->comparator != OP_REGEX && is_in_outline(node->left) &&
               (!node->right || is_in_outline(node->right)) && condition_holds(node, evaluation) == value;
    if (node->kind == NODE_MACRO || node->kind == NODE_NOT)
        return is_certainly(value == (node->kind == NODE_MACRO), node->children[0], evaluation);
    bool one_is_enough = value == (node->kind == NODE_OR);
    for (size_t i = 0; i < node->count; i++)
        if (is_certainly(value, node->children[i], evaluation) == one_is_enough)
            return one_is_enough;
    return !one_is_enough;
}

/* It has a budget of its own, so that it never makes an event run out. */
static struct shortlist draw_up(struct trigger_walk walk, struct evaluation evaluation)
{
    struct shortlist shortlist = {.is_empty = true};
    struct budget budget = {0};
    const struct trigger *trigger;
    const struct rule *rule;
    evaluation.budget = &budget;
    for (size_t place = 0; (trigger = trigger_walk_next(&walk, &rule)); place++) {
        if (place < SHORTLIST_TRIGGERS && (!trigger_suits(trigger, evaluation.event) ||
                                           is_certainly(false, trigger->condition, &evaluation)))
            shortlist.ruled_out[place / 64] |= UINT64_C(1) << place % 64;
        else
            shortlist.is_empty = false;
    }
    return budget.refusals ? (struct shortlist){0} : shortlist;
}

/* Covers all that the fields of an outline read. The hash has a secret key, so no sandbox can aim at
 * another's. */
static uint64_t outline_key(const struct ruleset *rules, const struct policy *policy,
                            const struct event *event)
{
    struct str path = event_path(event), name = str_or(event->file->name, event->file->resolved);
    uint64_t outline[] = {
        rules->serial,
        (uintptr_t)policy,
        (uint64_t)event->traits << 32 | event->type << 2 | (event->result < 0) << 1 | event->file->created,
        (uint64_t)event->args[0] << 32 | (uint32_t)event->args[1],
        hash_text(path),
        name.ptr == path.ptr && name.len == path.len ? 0 : hash_text(name),
    };
    return hash_text((struct str){(const char *)outline, sizeof outline});
}

static bool has_outline(const struct event *event)
{
    return event_type_is_open(event->type) && event->file && !file_is_ip(event->file) &&
           !event->listed_path.ptr && event_path(event).len &&
           MAX(event_path(event).len, event->file->name.len) <= OUTLINE_PATH_LIMIT;
}

struct shortlist shortlist_for(struct shortlists *shortlists, const struct ruleset *rules,
                               const struct policy *policy, const struct evaluation *evaluation)
{
    const struct event *event = evaluation->event;
    if (!has_outline(event) ||
        (!shortlists->slots && !(shortlists->slots = calloc(SLOT_COUNT, sizeof *shortlists->slots))))
        return (struct shortlist){0};
    uint64_t key = outline_key(rules, policy, event);
    struct remembered_outline *slot = &shortlists->slots[key % SLOT_COUNT];
    if (slot->key != key)
        *slot = (struct remembered_outline){
            .key = key, .shortlist = draw_up(trigger_walk_of(rules, policy, event->type), *evaluation)};
    return slot->shortlist;
}

void shortlists_done(struct shortlists *shortlists)
{
    free(STEAL(shortlists->slots));
}
