#include <ctype.h>

#include "base/glob.h"
#include "fields/host_names.h"
#include "language/condition.h"

/* Bytes times patterns. A comparison of no more than this is made whatever has been spent. */
#define CHEAP_WORK (16 * KIB)

static bool contains_folded(struct str text, struct str part)
{
    for (size_t at = 0; at + part.len <= text.len; at++) {
        size_t same = 0;
        while (same < part.len &&
               tolower((unsigned char)text.ptr[at + same]) == tolower((unsigned char)part.ptr[same]))
            same++;
        if (same == part.len)
            return true;
    }
    return false;
}

static bool next_part(struct str *path, struct str *ret)
{
    while (str_split(path, '/', ret))
        if (ret->len)
            return true;
    return false;
}

static bool has_path_prefix(struct str path, struct str prefix)
{
    for (struct str wanted, part; next_part(&prefix, &wanted);)
        if (!next_part(&path, &part) || !(str_equal(wanted, part) || glob_match(wanted, part, false)))
            return false;
    return true;
}

static bool order_holds(enum comparator comparator, int order)
{
    switch (comparator) {
    case OP_NOT_EQUAL:
        return order != 0;
    case OP_LESS:
        return order < 0;
    case OP_LESS_OR_EQUAL:
        return order <= 0;
    case OP_GREATER:
        return order > 0;
    case OP_GREATER_OR_EQUAL:
        return order >= 0;
    default:
        return order == 0;
    }
}

/* Most texts that differ do so in their last byte, which is cheaper to look at than memcmp is to call. */
static inline bool same_bytes(const char *a, const char *b, size_t len)
{
    return !len || (a[len - 1] == b[len - 1] && memcmp(a, b, len) == 0);
}

static inline bool text_holds(enum comparator comparator, struct str text, const struct constant *constant)
{
    struct str other = constant->value.text;
    size_t head = constant->plain_head, tail = constant->plain_tail;
    switch (comparator) {
    case OP_EQUAL:
    case OP_NOT_EQUAL:
        return (text.len == other.len && same_bytes(text.ptr, other.ptr, text.len)) ==
               (comparator == OP_EQUAL);
    case OP_CONTAINS:
    case OP_BCONTAINS:
        return str_contains(text, other);
    case OP_ICONTAINS:
        return contains_folded(text, other);
    case OP_STARTSWITH:
    case OP_BSTARTSWITH:
        return text.len >= other.len && same_bytes(text.ptr, other.ptr, other.len);
    case OP_ENDSWITH:
        return text.len >= other.len && same_bytes(text.ptr + text.len - other.len, other.ptr, other.len);
    case OP_GLOB:
        return text.len >= MAX(head, tail) && same_bytes(text.ptr, other.ptr, head) &&
               same_bytes(text.ptr + text.len - tail, other.ptr + other.len - tail, tail) &&
               glob_match(other, text, false);
    case OP_IGLOB:
        return glob_match(other, text, true);
    case OP_PMATCH:
        return has_path_prefix(text, other);
    default:
        return order_holds(comparator, str_compare(text, other));
    }
}

static bool regex_holds(struct regex *regex, struct str text, const struct evaluation *evaluation)
{
    int matched = regex_match(regex, text, evaluation->budget ? evaluation->budget : &(struct budget){0});
    if (matched < 0 && evaluation->budget)
        evaluation->budget->refusals++;
    return matched > 0;
}

/* An address has the names that trusted answers gave it, and those of the rules' own that resolve to it. */
static bool host_holds(const struct node *node, const struct ip *address, const struct constant *constant,
                       const struct evaluation *evaluation)
{
    bool negates = node->comparator == OP_NOT_EQUAL;
    struct str rest = field_has(node->left->field, FIELD_PEER_NAME) ? event_peer_names(evaluation->event)
                                                                    : STR_NONE,
               name;
    const struct host_name *host = host_names_find(evaluation->names, constant->value.text);
    bool is_known = rest.len || host;
    if (host && host_name_has(host, address))
        return !negates;
    while (str_split(&rest, ' ', &name))
        if (constant->regex ? regex_holds(constant->regex, name, evaluation)
                            : text_holds(negates ? OP_EQUAL : node->comparator, name, constant))
            return !negates;
    return negates && is_known;
}

static inline bool pair_holds(const struct node *node, const union scalar *value,
                              const struct constant *constant, const struct evaluation *evaluation)
{
    const union scalar *other = &constant->value;
    enum value_type type = node->left->type;
    if (node->flags & FIELD_HOST_NAME)
        return host_holds(node, &value->ip, constant, evaluation);
    if (constant->regex)
        return regex_holds(constant->regex, value->text, evaluation);
    if (type == VALUE_TEXT || type == VALUE_BYTES)
        return text_holds(node->comparator, value->text, constant);
    if (type == VALUE_IP || type == VALUE_NET)
        return order_holds(node->comparator, !ip_within(&value->ip, &other->ip));
    return order_holds(node->comparator, (value->number > other->number) - (value->number < other->number));
}

int constant_order(const void *a, const void *b)
{
    struct str first = ((const union scalar *)a)->text, second = ((const union scalar *)b)->text;
    if (first.len == second.len)
        return str_compare(first, second);
    return first.len < second.len ? -1 : 1;
}

/* Whether one more pattern may be tried on the text. */
static inline bool can_afford(const struct node *node, struct str text, const struct evaluation *evaluation)
{
    if (text.len * node->count <= CHEAP_WORK || budget_allows(evaluation->budget, text.len))
        return true;
    evaluation->budget->refusals++;
    return false;
}

static bool any_pattern_holds(const struct node *node, struct str text, const struct evaluation *evaluation)
{
    uint64_t absent = ~glob_bytes_in(text);
    for (size_t i = 0; i < node->count; i++) {
        if (node->needed_bytes[i] & absent)
            continue;
        if (!can_afford(node, text, evaluation))
            return false;
        if (text_holds(node->comparator, text, &node->constants[i]))
            return true;
    }
    return false;
}

/* Compares one value from the left with all that is on the right. */
static bool item_holds(const struct node *node, const union scalar *value, const struct value *right,
                       const struct evaluation *evaluation)
{
    if (node->lengths && !(node->flags & FIELD_HOST_NAME))
        return node->lengths >> value->text.len % 64 & 1 &&
               bsearch(value, node->constants, node->count, sizeof *node->constants, constant_order);
    if (node->needed_bytes)
        return any_pattern_holds(node, value->text, evaluation);
    size_t count = right ? right->count : node->count, held = 0;
    bool scans =
        node->comparator >= OP_CONTAINS && node->left->type == VALUE_TEXT && !(node->flags & FIELD_HOST_NAME);
    for (size_t i = 0; i < count && !(held && node->quantifier == ANY_OF) &&
                       (!scans || can_afford(node, value->text, evaluation));
         i++)
        held += pair_holds(node, value,
                           right ? &(struct constant){.value = right->items[i]} : &node->constants[i],
                           evaluation);
    return node->quantifier == ALL_OF ? held && held == count : held == 1;
}

static bool comparison_holds(const struct node *node, const struct evaluation *evaluation)
{
    struct value left, right;
    if (!operand_evaluate(node->left, evaluation, &left) ||
        (node->right && !operand_evaluate(node->right, evaluation, &right)))
        return false;
    if (node->comparator == OP_EXISTS)
        return !(node->flags & FIELD_HOST_NAME) ||
               operand_host_name(node->left, evaluation, &left.items[0].ip).ptr;
    bool for_all = (node->left->shape == SHAPE_LIST && node->comparator == OP_IN) ||
                   (node->left->shape == SHAPE_ENDS && node->comparator == OP_NOT_EQUAL);
    for (size_t i = 0; i < left.count; i++)
        if (item_holds(node, &left.items[i], node->right ? &right : NULL, evaluation) != for_all)
            return !for_all;
    return for_all;
}

static bool number_holds(const struct node *node, const struct evaluation *evaluation)
{
    int64_t number, other = node->constants[0].value.number;
    return operand_number(node->left, evaluation, &number) &&
           order_holds(node->comparator, (number > other) - (number < other));
}

static inline bool comparison_holds_once(const struct node *node, const struct evaluation *evaluation)
{
    uint8_t *result =
        evaluation->memo && node->memo_slot ? &evaluation->memo->results[node->memo_slot] : NULL;
    if (result && *result != MEMO_UNKNOWN)
        return *result == MEMO_HOLDS;
    bool holds = node->is_plain_number ? number_holds(node, evaluation) : comparison_holds(node, evaluation);
    if (result && !(evaluation->budget && evaluation->budget->refusals))
        *result = holds ? MEMO_HOLDS : MEMO_FAILS;
    return holds;
}

static bool group_holds(const struct node *node, const struct evaluation *evaluation);

static inline bool node_holds(const struct node *node, const struct evaluation *evaluation)
{
    if (node->kind != NODE_COMPARE)
        return group_holds(node, evaluation);
    return node->types ? type_set_has(node->types, evaluation->event->type)
                       : comparison_holds_once(node, evaluation);
}

static bool group_holds(const struct node *node, const struct evaluation *evaluation)
{
    if (node->kind == NODE_MACRO || node->kind == NODE_NOT)
        return node_holds(node->children[0], evaluation) == (node->kind == NODE_MACRO);
    bool decisive = node->kind == NODE_OR;
    for (size_t i = 0; i < node->count; i++)
        if (node_holds(node->children[i], evaluation) == decisive)
            return decisive;
    return !decisive;
}

bool condition_holds(const struct node *node, const struct evaluation *evaluation)
{
    return node_holds(node, evaluation);
}

enum truth { IS_FALSE, IS_UNKNOWN, IS_TRUE };

static bool may_be_forgotten(const struct node *node, const struct evaluation *evaluation)
{
    struct value value;
    if (!(node->flags & FIELD_REMEMBERED))
        return false;
    return !node->left->field || !operand_evaluate(node->left, evaluation, &value) ||
           (node->left->field->type == VALUE_BOOL && !value.items[0].number);
}

/* Kleene's logic: `and` is the least of its parts, and `or` the greatest. */
static enum truth truth_of(const struct node *node, const struct evaluation *evaluation)
{
    if (node->kind == NODE_COMPARE && may_be_forgotten(node, evaluation))
        return IS_UNKNOWN;
    if (node->kind == NODE_COMPARE || !(node->flags & FIELD_REMEMBERED))
        return node_holds(node, evaluation) ? IS_TRUE : IS_FALSE;
    enum truth truth = truth_of(node->children[0], evaluation);
    for (size_t i = 1; i < node->count; i++) {
        enum truth next = truth_of(node->children[i], evaluation);
        truth = node->kind == NODE_OR ? MAX(truth, next) : MIN(truth, next);
    }
    return node->kind == NODE_NOT ? IS_TRUE - truth : truth;
}

bool condition_holds_whatever_was_lost(const struct node *node, const struct evaluation *evaluation)
{
    return truth_of(node, evaluation) == IS_TRUE;
}
