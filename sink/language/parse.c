/* The syntax of conditions, by recursive descent. Names are checked later, in bind.c. */
#include <ctype.h>
#include <sodium.h>

#include "language/condition.h"

const char *const comparator_names[] = {
    "=",         "!=",         "<=",         "<",         ">=",          ">",    "contains",
    "icontains", "startswith", "endswith",   "bcontains", "bstartswith", "glob", "iglob",
    "regex",     "in",         "intersects", "pmatch",    "exists"};
const char *const quantifier_names[] = {"anyof", "allof", "oneof"};

struct parser {
    struct language *language;
    const struct origin *origin;
    struct str rest;
    unsigned depth;
    struct error *error;
};

static char peek(const struct parser *parser)
{
    return (char)(parser->rest.len ? parser->rest.ptr[0] : '\0');
}

static struct str take(struct parser *parser, size_t len)
{
    struct str taken = str_head(parser->rest, len);
    parser->rest = str_skip(parser->rest, len);
    return taken;
}

static void skip_space(struct parser *parser)
{
    while (isspace((unsigned char)peek(parser)))
        take(parser, 1);
}

static struct str since(const struct parser *parser, const char *start)
{
    return str_trim((struct str){start, (size_t)(parser->rest.ptr - start)});
}

static size_t span_until(struct str text, const char *stops)
{
    size_t len = 0;
    while (len < text.len && !isspace((unsigned char)text.ptr[len]) && !strchr(stops, text.ptr[len]))
        len++;
    return len;
}

static int expected(const struct parser *parser, const char *what)
{
    struct str found = str_head(parser->rest, MAX(span_until(parser->rest, "(),"), 1));
    if (!found.len)
        return origin_error(parser->origin, found, parser->error, "expected %s, but the text ends", what);
    return origin_error(parser->origin, found, parser->error, "expected %s, not '%.*s'", what,
                        STR_ARG(str_head(found, 40)));
}

static int too_large(const struct parser *parser)
{
    return origin_error(parser->origin, str_head(parser->rest, 1), parser->error, "the rules are too large");
}

static int descend(struct parser *parser)
{
    if (++parser->depth <= CONDITION_DEPTH_LIMIT)
        return 0;
    return origin_error(parser->origin, str_head(parser->rest, 1), parser->error,
                        "nested deeper than the limit of %d levels", CONDITION_DEPTH_LIMIT);
}

static bool accept_char(struct parser *parser, char c)
{
    skip_space(parser);
    return peek(parser) == c && take(parser, 1).len;
}

static size_t name_length(struct str text)
{
    size_t len = 0;
    while (len < text.len &&
           (isalnum((unsigned char)text.ptr[len]) || text.ptr[len] == '_' ||
            (text.ptr[len] == '.' && len + 1 < text.len && isalpha((unsigned char)text.ptr[len + 1]))))
        len++;
    return len && isalpha((unsigned char)text.ptr[0]) ? len : 0;
}

static bool accept_word(struct parser *parser, const char *word)
{
    skip_space(parser);
    return str_is(str_head(parser->rest, name_length(parser->rest)), word) && take(parser, strlen(word)).len;
}

static bool at_quote(const struct parser *parser)
{
    return peek(parser) == '"' || peek(parser) == '\'';
}

static int unescape(struct parser *parser, struct str raw, char quote, struct str *ret)
{
    static const char escapes[] = "bfnrt\\/ ", meanings[] = "\b\f\n\r\t\\/\\";
    char *out = arena_alloc(&parser->language->arena, raw.len + 1);
    size_t len = 0;
    if (!out)
        return too_large(parser);
    for (size_t i = 0; i < raw.len; i++) {
        char c = raw.ptr[i];
        if (c == '\\' && ++i < raw.len) {
            const char *known = strchr(escapes, raw.ptr[i]);
            c = (char)(known ? meanings[known - escapes] : quote);
            if (raw.ptr[i] == 'x' && i + 2 < raw.len &&
                sodium_hex2bin((unsigned char *)&c, 1, raw.ptr + i + 1, 2, NULL, NULL, NULL) == 0)
                i += 2;
            else if (!known && raw.ptr[i] != quote)
                return origin_error(parser->origin, ((struct str){raw.ptr + i - 1, 2}), parser->error,
                                    "unknown escape '\\%c'; write a backslash as \\\\", raw.ptr[i]);
        }
        out[len++] = c;
    }
    out[len] = '\0';
    *ret = (struct str){out, len};
    return 0;
}

static int parse_quoted(struct parser *parser, struct str *ret)
{
    struct str text = parser->rest;
    size_t end = 1;
    while (end < text.len && (text.ptr[end] != text.ptr[0] || text.ptr[end - 1] == '\\'))
        end++;
    if (end == text.len)
        return origin_error(parser->origin, str_head(text, 1), parser->error, "this quote is never closed");
    take(parser, end + 1);
    return unescape(parser, str_skip(str_head(text, end), 1), text.ptr[0], ret);
}

static int parse_constant(struct parser *parser, struct constant *ret)
{
    skip_space(parser);
    const char *start = parser->rest.ptr;
    *ret = (struct constant){.quoted = at_quote(parser)};
    if (ret->quoted)
        TRY(parse_quoted(parser, &ret->value.text));
    else
        ret->value.text = take(parser, span_until(parser->rest, "(),=\"'"));
    ret->source = since(parser, start);
    return ret->source.len ? 0 : expected(parser, "a value");
}

static int keep(struct parser *parser, const struct buf *items, void *ret)
{
    const void *copy = items->failed ? NULL : arena_copy(&parser->language->arena, buf_str(items)).ptr;
    memcpy(ret, &copy, sizeof copy);
    return copy ? 0 : too_large(parser);
}

static int parse_operand(struct parser *parser, bool nested, struct operand **ret);

static int parse_inputs(struct parser *parser, struct operand *operand)
{
    CLEANUP(buf_done) struct buf inputs = {0};
    TRY(descend(parser));
    take(parser, 1);
    do {
        struct operand *input = NULL;
        skip_space(parser);
        if (operand->input_count++ == TRANSFORMER_INPUT_LIMIT)
            return expected(parser, "no more arguments");
        TRY(parse_operand(parser, true, &input));
        BUF_PUSH(&inputs, input);
    } while (accept_char(parser, ','));
    if (!accept_char(parser, ')'))
        return expected(parser, "')'");
    parser->depth--;
    return keep(parser, &inputs, &operand->inputs);
}

static int parse_bracket(struct parser *parser, struct operand *operand)
{
    take(parser, 1);
    if (at_quote(parser))
        TRY(parse_quoted(parser, &operand->argument.text));
    else
        operand->argument.text = take(parser, span_until(parser->rest, "[]\"'"));
    if (peek(parser) != ']')
        return expected(parser, "']'");
    take(parser, 1);
    return 0;
}

/* Within a transformer's arguments, constants and lists are operands too. */
static int parse_operand(struct parser *parser, bool nested, struct operand **ret)
{
    struct operand *operand = ARENA_NEW(&parser->language->arena, struct operand, 1);
    const char *start = parser->rest.ptr;
    struct str name = str_head(parser->rest, name_length(parser->rest));
    bool is_field = str_contains(name, STR("."));
    if (!operand)
        return too_large(parser);
    operand->is_call = name.len && !is_field && str_starts(str_skip(parser->rest, name.len), STR("("));
    if (is_field || operand->is_call) {
        operand->name = take(parser, name.len);
        if (operand->is_call)
            TRY(parse_inputs(parser, operand));
        if (peek(parser) == '[')
            TRY(parse_bracket(parser, operand));
    } else if (!nested) {
        return expected(parser, "a field");
    } else if (peek(parser) == '(') {
        TRY(parse_inputs(parser, operand));
    } else {
        struct constant constant;
        TRY(parse_constant(parser, &constant));
        operand->argument.text = constant.value.text;
    }
    operand->source = since(parser, start);
    *ret = operand;
    return 0;
}

static int parse_comparator(struct parser *parser, struct node *node)
{
    skip_space(parser);
    struct suggestion suggestion = {.word = str_head(parser->rest, name_length(parser->rest))};
    if (str_starts(parser->rest, STR("==")))
        take(parser, 1);
    for (node->comparator = 0; node->comparator < OP_COUNT; node->comparator++) {
        struct str name = str_of(comparator_names[node->comparator]);
        if (node->comparator < OP_CONTAINS ? str_starts(parser->rest, name)
                                           : str_equal(suggestion.word, name)) {
            take(parser, name.len);
            return 0;
        }
        suggestion_offer(&suggestion, name.ptr);
    }
    if (!suggestion.word.len || !suggestion.best)
        return expected(parser, "an operator");
    return origin_error(parser->origin, suggestion.word, parser->error, "unknown operator '%.*s'%s",
                        STR_ARG(suggestion.word), suggestion_hint(&suggestion));
}

static void parse_quantifier(struct parser *parser, struct node *node)
{
    for (enum quantifier quantifier = 0; quantifier < QUANTIFIER_COUNT; quantifier++) {
        struct parser ahead = *parser;
        if (accept_word(&ahead, quantifier_names[quantifier]) && accept_char(&ahead, '(')) {
            accept_word(parser, quantifier_names[quantifier]);
            node->quantifier = quantifier;
            node->has_quantifier = true;
            return;
        }
    }
}

/* "x => 3" reads as x equal to ">", and then a stray 3. */
static int refuse_swapped_operator(const struct parser *parser, const struct constant *constant)
{
    struct parser ahead = *parser;
    bool is_angle = str_is(constant->source, ">") || str_is(constant->source, "<");
    skip_space(&ahead);
    if (!is_angle || !ahead.rest.len || accept_char(&ahead, ')') || accept_word(&ahead, "and") ||
        accept_word(&ahead, "or"))
        return 0;
    return origin_error(parser->origin, constant->source, parser->error,
                        "unknown operator '=%c'; did you mean '%c='?", constant->source.ptr[0],
                        constant->source.ptr[0]);
}

static int parse_right_side(struct parser *parser, struct node *node)
{
    CLEANUP(buf_done) struct buf constants = {0};
    if (node->comparator < OP_IN)
        parse_quantifier(parser, node);
    skip_space(parser);
    size_t name = name_length(parser->rest);
    if (transformer_find(str_head(parser->rest, name)) && str_starts(str_skip(parser->rest, name), STR("(")))
        return parse_operand(parser, false, &node->right);
    bool list = node->comparator >= OP_IN || node->has_quantifier;
    if (list && !accept_char(parser, '('))
        return expected(parser, "a list in parentheses");
    if (!list || !accept_char(parser, ')')) {
        do {
            struct constant constant;
            TRY(parse_constant(parser, &constant));
            if (!list && node->comparator == OP_EQUAL)
                TRY(refuse_swapped_operator(parser, &constant));
            BUF_PUSH(&constants, constant);
        } while (list && accept_char(parser, ','));
        if (list && !accept_char(parser, ')'))
            return expected(parser, "',' or ')'");
    }
    node->count = BUF_COUNT(&constants, struct constant);
    return keep(parser, &constants, &node->constants);
}

static int parse_chain(struct parser *parser, enum node_kind kind, struct node **ret);

static int finish_node(struct parser *parser, struct node *draft, const char *start,
                       const struct buf *children, struct node **ret)
{
    draft->origin = parser->origin;
    draft->source = since(parser, start);
    if (draft->kind != NODE_COMPARE) {
        draft->count = BUF_COUNT(children, struct node *);
        TRY(keep(parser, children, &draft->children));
    }
    *ret = ARENA_NEW(&parser->language->arena, struct node, 1);
    if (!*ret)
        return too_large(parser);
    **ret = *draft;
    return 0;
}

static int parse_term(struct parser *parser, struct node **ret)
{
    CLEANUP(buf_done) struct buf children = {0};
    struct node node = {.kind = NODE_COMPARE}, *child = NULL;
    TRY(descend(parser));
    if (accept_char(parser, '(')) {
        TRY(parse_chain(parser, NODE_OR, ret));
        parser->depth--;
        return accept_char(parser, ')') ? 0 : expected(parser, "'and', 'or' or ')'");
    }
    const char *start = parser->rest.ptr;
    struct str name = str_head(parser->rest, name_length(parser->rest));
    if (accept_word(parser, "not")) {
        node.kind = NODE_NOT;
        TRY(parse_term(parser, &child));
    } else if (!name.len || str_is(name, "and") || str_is(name, "or")) {
        return expected(parser, "a field or a macro");
    } else if (!str_contains(name, STR(".")) && !str_starts(str_skip(parser->rest, name.len), STR("("))) {
        node.kind = NODE_MACRO; /* its one child is found when it is linked */
        take(parser, name.len);
    } else {
        TRY(parse_operand(parser, false, &node.left));
        TRY(parse_comparator(parser, &node));
        if (node.comparator != OP_EXISTS)
            TRY(parse_right_side(parser, &node));
    }
    BUF_PUSH(&children, child);
    parser->depth--;
    return finish_node(parser, &node, start, &children, ret);
}

/* Terms joined by "and", or such chains joined by "or". */
static int parse_chain(struct parser *parser, enum node_kind kind, struct node **ret)
{
    CLEANUP(buf_done) struct buf children = {0};
    const char *start = parser->rest.ptr;
    do {
        TRY(kind == NODE_OR ? parse_chain(parser, NODE_AND, ret) : parse_term(parser, ret));
        BUF_PUSH(&children, *ret);
    } while (accept_word(parser, kind == NODE_OR ? "or" : "and"));
    if (BUF_COUNT(&children, struct node *) == 1 && !children.failed)
        return 0;
    return finish_node(parser, &(struct node){.kind = kind}, start, &children, ret);
}

int condition_parse(struct language *language, const struct origin *origin, struct node **ret,
                    struct error *error)
{
    struct parser parser = {.language = language, .origin = origin, .rest = origin->text, .error = error};
    TRY(parse_chain(&parser, NODE_OR, ret));
    return parser.rest.len ? expected(&parser, "'and' or 'or'") : 0;
}

int operand_parse(struct language *language, const struct origin *origin, struct str text,
                  struct operand **ret, struct error *error)
{
    return parse_operand(
        &(struct parser){.language = language, .origin = origin, .rest = text, .error = error}, false, ret);
}
