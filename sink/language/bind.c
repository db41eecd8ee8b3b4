/* Gives a parsed condition its meaning: finds fields and macros, checks types, and converts constants. */
#include <idn2.h>
#include <netdb.h>
#include <sodium.h>

#include "base/glob.h"

#include "language/condition.h"
#include "track/marks.h"

/* Patterns in a list from which it pays to rule most out by their bytes. */
#define LONG_LIST 8
#define WARNINGS_LIMIT (64 * KIB)

struct binder {
    struct language *language;
    const struct origin *origin;
    struct error *error;
};

#define FAIL(binder, culprit, ...) origin_error((binder)->origin, (culprit), (binder)->error, __VA_ARGS__)

void language_done(struct language *language)
{
    struct regex *regex;
    MAP_FOREACH (regex, &language->regexes)
        regex_free(regex);
    map_done(&language->regexes);
    language->regex_bytes = 0;
    buf_done(&language->host_names);
    map_done(&language->groups);
    arena_done(&language->arena);
}

static int compile_regex(struct binder *binder, struct str pattern, bool whole, struct str culprit,
                         struct regex **ret)
{
    struct language *language = binder->language;
    uint64_t key = hash_join(hash_text(pattern), whole);
    if ((*ret = map_get(&language->regexes, key)))
        return 0;
    if (language->regexes.count == REGEX_COUNT_LIMIT || language->regex_bytes > REGEX_BYTES_LIMIT)
        return FAIL(binder, culprit, "more than the limit of %d regular expressions, or %zu MiB of them",
                    REGEX_COUNT_LIMIT, REGEX_BYTES_LIMIT / MIB);
    if (regex_compile(pattern, whole, ret, binder->error) < 0)
        return FAIL(binder, culprit, "%s", binder->error->text);
    language->regex_bytes += regex_size(*ret);
    if (map_put(&language->regexes, key, *ret) == 0)
        return 0;
    regex_free(*ret);
    return FAIL(binder, culprit, "out of memory");
}

static int find_field(struct binder *binder, struct operand *operand)
{
    /* evt.arg.flags and k8s.pod.label.app carry their argument after a dot. */
    for (size_t len = operand->name.len; len > 0 && !operand->field; len--) {
        if (len < operand->name.len && (operand->name.ptr[len] != '.' || operand->argument.text.ptr))
            continue;
        const struct field *field = field_find(str_head(operand->name, len));
        if (field && len < operand->name.len) {
            if (!field_has(field, FIELD_NEEDS_ARG) && !field_has(field, FIELD_DOTTED_ARG))
                break;
            operand->argument.text = str_skip(operand->name, len + 1);
        }
        operand->field = field;
    }
    if (operand->field)
        return 0;
    struct suggestion suggestion = {.word = operand->name};
    const struct field *field;
    for (size_t i = 0; (field = field_at(i)); i++)
        suggestion_offer(&suggestion, field->name);
    binder->language->met_unknown_name = true;
    return FAIL(binder, operand->name, "unknown field '%.*s'%s", STR_ARG(operand->name),
                suggestion_hint(&suggestion));
}

static int bind_field(struct binder *binder, struct operand *operand)
{
    TRY(find_field(binder, operand));
    const struct field *field = operand->field;
    bool numbered =
        str_to_int(operand->argument.text, &operand->argument.index) == 0 && operand->argument.index >= 0;
    if (operand->argument.text.ptr ? !field_has(field, FIELD_TAKES_ARG) : field_has(field, FIELD_NEEDS_ARG))
        return FAIL(binder, operand->source, "%s %s", field->name,
                    operand->argument.text.ptr ? "takes no argument" : "needs an argument in brackets");
    if (operand->argument.text.ptr && field_has(field, FIELD_INDEXED) && !numbered)
        return FAIL(binder, operand->source, "the index of %s must be a number", field->name);
    if (field_has(field, FIELD_MARK))
        operand->argument.index = (int64_t)lasting_hash(operand->argument.text);
    if (field_has(field, FIELD_EVENT_ARG) && !binder->language->binds_output &&
        !argument_is_known(operand->argument.text))
        return FAIL(binder, operand->source, "no event has an argument '%.*s'",
                    STR_ARG(operand->argument.text));
    if (field_has(field, FIELD_REGEX_ARG) && !numbered)
        TRY(compile_regex(binder, operand->argument.text, false, operand->source, &operand->argument.regex));
    operand->type = field->type;
    operand->flags =
        field->flags |
        (field_has(field, FIELD_EVENT_ARG) && str_is(operand->argument.text, "res") ? FIELD_RESULT : 0);
    if (field->subject == OF_ANCESTOR && !(numbered && field_has(field, FIELD_INDEXED)))
        operand->shape = SHAPE_ANY;
    else if (field_has(field, FIELD_LIST))
        operand->shape = SHAPE_LIST;
    else
        operand->shape = field_has(field, FIELD_ENDS) ? SHAPE_ENDS : SHAPE_ONE;
    return 0;
}

static bool is_text(const struct operand *operand)
{
    return operand->type == VALUE_TEXT || operand->type == VALUE_BYTES;
}

static int bind_call(struct binder *binder, struct operand *operand)
{
    struct suggestion suggestion = {.word = operand->name};
    const struct transformer *transformer = operand->transformer = transformer_find(operand->name);
    transformer_suggest(&suggestion);
    if (!transformer)
        return FAIL(binder, operand->name, "unknown transformer '%.*s'%s", STR_ARG(operand->name),
                    suggestion_hint(&suggestion));
    if (!operand->inputs || operand->input_count < transformer->least_inputs ||
        operand->input_count > transformer->most_inputs)
        return FAIL(binder, operand->name, "wrong number of arguments for %s", transformer->name);
    bool picks_options = str_is(operand->name, "getopt");
    if (operand->argument.text.ptr && (!picks_options || operand->argument.text.len != 1))
        return FAIL(binder, operand->source, "only getopt takes a suffix, of one letter");
    operand->type = transformer->map ? operand->inputs[0]->type : transformer->type;
    if (transformer->map)
        operand->shape = operand->inputs[0]->shape;
    else
        operand->shape = picks_options && !operand->argument.text.ptr ? SHAPE_LIST : SHAPE_ONE;
    return 0;
}

static int bind_operand(struct binder *binder, struct operand *operand)
{
    if (!operand->is_call && operand->name.ptr)
        return bind_field(binder, operand);
    for (size_t i = 0; i < operand->input_count; i++) {
        struct operand *input = operand->inputs[i];
        TRY(bind_operand(binder, input));
        if (!is_text(input) || input->flags & FIELD_HOST_NAME)
            return FAIL(binder, input->source, "a transformer needs text, and this is not");
        if (!operand->is_call && input->shape == SHAPE_LIST)
            return FAIL(binder, input->source, "a list cannot hold a list");
        operand->flags |= input->flags;
    }
    operand->shape = operand->inputs ? SHAPE_LIST : SHAPE_ONE;
    return operand->is_call ? bind_call(binder, operand) : 0;
}

int operand_bind(struct language *language, const struct origin *origin, struct operand *operand,
                 struct error *error)
{
    return bind_operand(&(struct binder){.language = language, .origin = origin, .error = error}, operand);
}

static bool comparator_suits(const struct node *node)
{
    const struct operand *left = node->left;
    enum comparator comparator = node->comparator;
    bool on_sets = comparator == OP_IN || comparator == OP_INTERSECTS || comparator == OP_EXISTS;
    bool orders = comparator >= OP_LESS_OR_EQUAL && comparator <= OP_GREATER;
    bool takes_any_item = left->field && field_has(left->field, FIELD_ANY_ITEM);
    if (on_sets || (left->shape == SHAPE_LIST && !takes_any_item) || (orders && node->has_quantifier))
        return on_sets;
    if (comparator == OP_BCONTAINS || comparator == OP_BSTARTSWITH)
        return left->type == VALUE_BYTES;
    if (comparator <= OP_NOT_EQUAL ||
        (left->flags & FIELD_HOST_NAME && (orders || !field_has(left->field, FIELD_PEER_NAME))))
        return comparator <= OP_NOT_EQUAL;
    return is_text(left) || (orders && (left->type == VALUE_NUMBER || left->type == VALUE_PORT));
}

static bool compares_whole_values(const struct node *node)
{
    return node->comparator <= OP_NOT_EQUAL || node->comparator == OP_IN || node->comparator == OP_INTERSECTS;
}

/* Once for each value, however many conditions its list is in. */
static void doubt_domain(struct binder *binder, const struct constant *constant)
{
    struct buf *warnings = binder->language->warnings;
    struct str text = constant->value.text, port = text, host = STR_NONE;
    struct error advice, placed;
    struct endpoint end;
    str_split(&port, ':', &host);
    if (ip_parse(text, &end.ip) == 0 || endpoint_parse(text, &end) == 0)
        error_format(&advice,
                     "'%.*s' is an address, and no name is ever that; put '\"%s\"' in allowed_networks, or "
                     "compare it with fd.sip",
                     STR_ARG(text), ip_format(&end.ip).text);
    else if (port.len)
        error_format(&advice,
                     "'%.*s' has a port, and no name ever does; write %.*s, and test fd.sport for the port",
                     STR_ARG(text), STR_ARG(host));
    else
        return;
    if (!warnings || warnings->len > WARNINGS_LIMIT || str_contains(buf_str(warnings), str_of(advice.text)))
        return;
    origin_format_error(binder->origin, constant->source, &placed, "%s", advice.text);
    buf_printf(warnings, "%.*s\n", (int)strcspn(placed.text, "\n"), placed.text);
}

/* As it is asked of a resolver. The text is kept if it has no such form. */
static struct str in_ascii(struct str name, struct arena *arena)
{
    const char *given = arena_copy(arena, name).ptr;
    CLEANUP(freep) char *ascii = NULL;
    return given && idn2_to_ascii_8z(given, &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) == IDN2_OK
               ? arena_copy(arena, str_of(ascii))
               : name;
}

static int tidy_domain(struct binder *binder, const struct node *node, struct constant *constant)
{
    struct str text = constant->value.text;
    bool goes_to_the_end =
        compares_whole_values(node) || node->comparator == OP_GLOB || node->comparator == OP_ENDSWITH;
    if (goes_to_the_end && str_contains(text, STR("/")))
        return FAIL(binder, constant->source, "give a host name alone, with no scheme or path");
    if (goes_to_the_end)
        doubt_domain(binder, constant);
    text.len -= goes_to_the_end && text.len > 1 && str_ends(text, STR("."));
    if (node->comparator == OP_GLOB && text.len > 1 && str_starts(text, STR("."))) /* as no_proxy has it */
        text = arena_printf(&binder->language->arena, "*%.*s", STR_ARG(text));
    if (text_width(text) != text.len)
        text = in_ascii(text, &binder->language->arena);
    constant->value.text = transformer_find(STR("tolower"))->map(text, &binder->language->arena);
    return constant->value.text.ptr ? 0 : FAIL(binder, constant->source, "the rules are too large");
}

static int convert_text(struct binder *binder, const struct node *node, struct constant *constant)
{
    if (node->left->field && field_has(node->left->field, FIELD_DOMAIN) && node->comparator != OP_REGEX)
        TRY(tidy_domain(binder, node, constant));
    struct str text = constant->value.text;
    int64_t number;
    if (text.len > CONSTANT_LIMIT || (str_contains(text, STR("\0")) && node->left->type == VALUE_TEXT))
        return FAIL(binder, constant->source, "a value may have at most %d bytes, and no NUL",
                    CONSTANT_LIMIT);
    if (node->comparator >= OP_LESS_OR_EQUAL && node->comparator <= OP_GREATER &&
        str_to_int(text, &number) < 0)
        return FAIL(binder, constant->source, "'%s' needs a number", comparator_names[node->comparator]);
    if (node->comparator == OP_BCONTAINS || node->comparator == OP_BSTARTSWITH) {
        unsigned char *bytes = arena_alloc(&binder->language->arena, text.len + 1);
        constant->value.text.ptr = (const char *)bytes;
        if (!bytes ||
            sodium_hex2bin(bytes, text.len, text.ptr, text.len, NULL, &constant->value.text.len, NULL) < 0)
            return FAIL(binder, constant->source, "expected pairs of hex digits");
    }
    if (node->left->flags & FIELD_HOST_NAME && compares_whole_values(node))
        BUF_PUSH(&binder->language->host_names, text);
    constant->plain_head = (uint16_t)glob_plain_head(text);
    constant->plain_tail = (uint16_t)glob_plain_tail(text);
    return node->comparator == OP_REGEX
               ? compile_regex(binder, text, true, constant->source, &constant->regex)
               : 0;
}

static int parse_port(struct str text, int64_t *ret)
{
    char name[64], room[1024];
    struct servent service, *found = NULL;
    if (str_to_int(text, ret) == 0)
        return *ret >= 0 && *ret <= UINT16_MAX ? 0 : -ERANGE;
    str_copy(name, sizeof name, text);
    getservbyname_r(name, NULL, &service, room, sizeof room, &found);
    *ret = found ? ntohs((uint16_t)found->s_port) : 0;
    return found ? 0 : -ENOENT;
}

static int convert_constant(struct binder *binder, const struct node *node, struct constant *constant)
{
    struct str text = constant->value.text;
    enum value_type type = node->left->type;
    int r = 0;
    if (constant->quoted && node->comparator >= OP_LESS_OR_EQUAL && node->comparator <= OP_GREATER)
        return FAIL(binder, constant->source, "'%s' needs an unquoted number",
                    comparator_names[node->comparator]);
    if (is_text(node->left))
        return convert_text(binder, node, constant);
    if (type == VALUE_BOOL) {
        constant->value.number = str_is(text, "true");
        r = constant->value.number || str_is(text, "false") ? 0 : -EINVAL;
    } else if (type == VALUE_IP || type == VALUE_NET) {
        r = type == VALUE_IP && str_contains(text, STR("/")) ? -EINVAL : ip_parse(text, &constant->value.ip);
    } else {
        r = type == VALUE_PORT ? parse_port(text, &constant->value.number)
                               : str_to_int(text, &constant->value.number);
    }
    if (r < 0)
        return FAIL(binder, constant->source, "'%.*s' is not a valid %s, which %.*s needs%s", STR_ARG(text),
                    value_type_names[type], STR_ARG(node->left->source),
                    type == VALUE_IP && str_contains(text, STR("/")) ? "; fd.snet and its kin take networks"
                                                                     : "");
    return 0;
}

/* Where a field has a fixed set of values, any other is a mistake. Letter case is forgiven. */
static int check_choices(struct binder *binder, const struct node *node)
{
    const struct field *field = node->left->field;
    if (!field || !field->choices.count || !compares_whole_values(node))
        return 0;
    const struct choices *choices = &field->choices;
    for (size_t i = 0; i < node->count; i++) {
        struct suggestion suggestion = {.word = node->constants[i].value.text};
        int found = str_index(suggestion.word, choices->names, choices->count);
        for (size_t n = 0; found < 0 && n < choices->count; n++)
            suggestion_offer(&suggestion, choices->names[n]);
        if (found < 0)
            return FAIL(binder, node->constants[i].source, "%s is never '%.*s'%s", field->name,
                        STR_ARG(suggestion.word), suggestion_hint(&suggestion));
        node->constants[i].value.text = str_of(choices->names[found]);
    }
    return 0;
}

static int check_event_types(struct binder *binder, const struct node *node)
{
    for (size_t i = 0; compares_whole_values(node) && i < node->count; i++) {
        struct suggestion suggestion = {.word = node->constants[i].value.text};
        if (event_type_find(suggestion.word) >= 0)
            continue;
        event_type_suggest(&suggestion);
        binder->language->met_unknown_name = true;
        return FAIL(binder, node->constants[i].source, "unknown event type '%.*s'%s",
                    STR_ARG(suggestion.word), suggestion_hint(&suggestion));
    }
    return 0;
}

/* Whether the comparison comes out the same for all events of one type. Falco's rules say "never" with
 * evt.num=0, and tell containers from the host by an id that here no sandbox may claim. */
static bool is_decided_by_type(const struct node *node)
{
    const struct operand *left = node->left;
    if (!left->field || node->right)
        return false;
    if (field_has(left->field, FIELD_BY_TYPE))
        return true;
    if (node->count != 1 || node->comparator > OP_NOT_EQUAL)
        return false;
    return (str_is(left->name, "evt.num") && node->constants[0].value.number == 0) ||
           (str_is(left->name, "container.id") && str_is(node->constants[0].value.text, "host"));
}

static int precompute_types(struct binder *binder, struct node *node)
{
    CLEANUP(arena_done) struct arena scratch = {0};
    struct type_set *types = ARENA_NEW(&binder->language->arena, struct type_set, 1);
    struct sandbox sandbox = {0};
    if (!types)
        return FAIL(binder, node->source, "the rules are too large");
    for (unsigned type = 0; type < event_type_count(); type++)
        if (condition_holds(
                node,
                &(struct evaluation){.event = &(struct event){.type = type, .number = 1, .sandbox = &sandbox},
                                     .scratch = &scratch}))
            type_set_add(types, type);
    node->types = types;
    return 0;
}

static int bind_right_side(struct binder *binder, struct node *node)
{
    /* val() only marks a field as a field, and so takes any type. */
    if (str_is(node->right->name, "val") && node->right->input_count == 1)
        node->right = node->right->inputs[0];
    const struct operand *left = node->left, *right = node->right;
    TRY(bind_operand(binder, node->right));
    node->flags |= right->flags;
    if (left->type != right->type && !(is_text(left) && is_text(right)))
        return FAIL(binder, right->source, "cannot compare %s with %s", value_type_names[left->type],
                    value_type_names[right->type]);
    if (node->comparator == OP_REGEX || node->comparator == OP_PMATCH || left->type == VALUE_NET ||
        node->flags & FIELD_HOST_NAME)
        return FAIL(binder, right->source, "this comparison needs a constant, not a field");
    return 0;
}

static void note_needed_bytes(struct arena *arena, struct node *node)
{
    bool is_glob = node->comparator == OP_GLOB;
    bool seeks_part = node->comparator == OP_CONTAINS || node->comparator == OP_STARTSWITH ||
                      node->comparator == OP_ENDSWITH;
    if (node->count < LONG_LIST || node->quantifier != ANY_OF || !(is_glob || seeks_part) ||
        node->flags & FIELD_HOST_NAME)
        return;
    node->needed_bytes = ARENA_NEW(arena, uint64_t, node->count);
    for (size_t i = 0; node->needed_bytes && i < node->count; i++)
        node->needed_bytes[i] = (is_glob ? glob_bytes_needed : glob_bytes_in)(node->constants[i].value.text);
}

static bool is_plain_number(const struct node *node)
{
    const struct operand *left = node->left;
    return left->field && left->field->get &&
           (left->field->subject == OF_EVENT || left->field->subject == OF_FILE) &&
           left->shape == SHAPE_ONE && (left->type == VALUE_BOOL || left->type == VALUE_NUMBER) &&
           node->count == 1 && !(left->flags & FIELD_ENVIRONMENT);
}

static int bind_comparison(struct binder *binder, struct node *node)
{
    if (str_is(node->left->name, "val"))
        return FAIL(binder, node->left->name, "val() belongs on the right of a comparison");
    TRY(bind_operand(binder, node->left));
    node->flags = node->left->flags;
    if (!comparator_suits(node))
        return FAIL(binder, node->source, "'%s' does not apply to %.*s, which is %s%s",
                    comparator_names[node->comparator], STR_ARG(node->left->source),
                    node->left->shape == SHAPE_LIST ? "a list of " : "of type ",
                    value_type_names[node->left->type]);
    if (node->right)
        return bind_right_side(binder, node);
    if (str_is(node->left->name, "evt.type"))
        TRY(check_event_types(binder, node));
    TRY(check_choices(binder, node));
    for (size_t i = 0; i < node->count; i++)
        TRY(convert_constant(binder, node, &node->constants[i]));
    if (is_text(node->left) && (node->comparator == OP_IN || node->comparator == OP_INTERSECTS)) {
        qsort(node->constants, node->count, sizeof *node->constants, constant_order);
        for (size_t i = 0; i < node->count; i++)
            node->lengths |= UINT64_C(1) << node->constants[i].value.text.len % 64;
    }
    if (is_text(node->left))
        note_needed_bytes(&binder->language->arena, node);
    node->is_plain_number = is_plain_number(node);
    return is_decided_by_type(node) ? precompute_types(binder, node) : 0;
}

int condition_bind(struct language *language, struct node *node, struct error *error)
{
    if (node->bound)
        return 0;
    if (node->kind == NODE_COMPARE)
        TRY(bind_comparison(&(struct binder){language, node->origin, error}, node));
    for (size_t i = 0; node->kind != NODE_COMPARE && i < node->count; i++) {
        TRY(condition_bind(language, node->children[i], error));
        node->flags |= node->children[i]->flags;
    }
    node->bound = true;
    return 0;
}

int condition_link(struct node *node, macro_finder *find, void *context, struct error *error)
{
    if (node->kind == NODE_MACRO) {
        struct suggestion suggestion = {.word = node->source};
        struct node *macro = node->children[0] = find(context, node->source, &suggestion);
        if (!macro && suggestion.best && str_is(node->source, suggestion.best))
            return -EINVAL; /* it exists, and the finder has said what is wrong with it */
        if (!macro)
            return origin_error(node->origin, node->source, error, "unknown macro '%.*s'%s",
                                STR_ARG(node->source), suggestion_hint(&suggestion));
    }
    node->weight = 1;
    for (size_t i = 0; node->kind != NODE_COMPARE && i < node->count; i++) {
        if (node->kind != NODE_MACRO)
            TRY(condition_link(node->children[i], find, context, error));
        node->weight += node->children[i]->weight;
        node->depth = MAX(node->depth, node->children[i]->depth + 1);
        if (node->weight > CONDITION_WEIGHT_LIMIT || node->depth > CONDITION_DEPTH_LIMIT)
            return origin_error(node->origin, node->source, error,
                                "macros expand past the limit of %d terms or %d levels",
                                CONDITION_WEIGHT_LIMIT, CONDITION_DEPTH_LIMIT);
    }
    return 0;
}
