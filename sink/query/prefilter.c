#include "query/prefilter.h"

#include "calls/call.h"
#include "language/reach.h"

#define CALL_BIT (UINT64_C(1) << PREFILTER_TEST_LIMIT)

static enum field_source source_of(const struct node *node)
{
    return node->kind == NODE_COMPARE && !node->right && node->left->field ? node->left->field->source
                                                                           : FROM_EVENT;
}

static bool is_about_process(const struct node *node)
{
    for (size_t i = 0; node->kind != NODE_COMPARE && i < node->count; i++)
        if (!is_about_process(node->children[i]))
            return false;
    return node->kind != NODE_COMPARE || source_of(node) == FROM_PROCESS;
}

static bool needs_ip_socket(const struct node *node)
{
    const struct field *field = node->kind == NODE_COMPARE ? node->left->field : NULL;
    return field && field->subject == OF_FILE &&
           (field->type == VALUE_IP || field->type == VALUE_NET || field->type == VALUE_PORT ||
            field_has(field, FIELD_HOST_NAME));
}

static bool could_be_in_socket_name(struct str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (!strchr("0123456789abcdef.:->", text.ptr[i]))
            return false;
    return true;
}

static bool may_fit_ip_socket(const struct node *node)
{
    static const bool takes_text_as_it_is[OP_COUNT] = {[OP_EQUAL] = true,
                                                       [OP_IN] = true,
                                                       [OP_CONTAINS] = true,
                                                       [OP_STARTSWITH] = true,
                                                       [OP_ENDSWITH] = true};
    if (source_of(node) != FROM_PATH_OR_ENDS)
        return false;
    if (!takes_text_as_it_is[node->comparator] && node->comparator != OP_GLOB)
        return true;
    for (const struct constant *constant = node->constants; constant < node->constants + node->count;
         constant++) {
        struct str text = constant->value.text;
        if (could_be_in_socket_name(node->comparator == OP_GLOB ? str_head(text, constant->plain_head)
                                                                : text))
            return true;
    }
    return false;
}

/* 0 if it is not one of the tests. */
static uint64_t bit_of(const struct prefilter *prefilter, const struct node *node)
{
    for (size_t i = 0; i < prefilter->count; i++)
        if (prefilter->nodes[i] == node)
            return UINT64_C(1) << i;
    return 0;
}

/* Under a `not`, that a test may pass says nothing. */
static void gather_tests(struct prefilter *prefilter, const struct node *node)
{
    struct history_prefilter *tests = &prefilter->tests;
    uint64_t bit = UINT64_C(1) << prefilter->count;
    if (prefilter->count == PREFILTER_TEST_LIMIT || bit_of(prefilter, node))
        return;
    if (is_about_process(node)) {
        tests->process_tests |= bit;
    } else if (source_of(node) == FROM_PATH || source_of(node) == FROM_PATH_OR_ENDS) {
        tests->string_tests |= bit;
        tests->of_ip_sockets |= may_fit_ip_socket(node) ? bit : 0;
    } else if (needs_ip_socket(node)) {
        tests->of_ip_sockets |= bit;
    } else {
        for (size_t i = 0; node->kind != NODE_COMPARE && node->kind != NODE_NOT && i < node->count; i++)
            gather_tests(prefilter, node->children[i]);
        return;
    }
    prefilter->nodes[prefilter->count++] = node;
}

static uint64_t run_tests(struct prefilter *prefilter, uint64_t wanted, const struct event *event)
{
    uint64_t passed = 0;
    arena_reset(&prefilter->scratch);
    for (size_t i = 0; i < prefilter->count; i++)
        if (wanted >> i & 1 &&
            condition_holds(prefilter->nodes[i],
                            &(struct evaluation){.event = event, .scratch = &prefilter->scratch}))
            passed |= UINT64_C(1) << i;
    return passed;
}

static uint64_t of_string(void *context, struct str text)
{
    struct prefilter *prefilter = context;
    struct file file = {.kind = FILE_REGULAR, .name = text};
    return run_tests(prefilter, prefilter->tests.string_tests,
                     &(struct event){.type = EVT_OPEN, .traits = EVENT_READS_FILE, .file = &file});
}

static uint64_t of_process(void *context, const struct event *event)
{
    struct prefilter *prefilter = context;
    bool is_in_call =
        prefilter->call && event_call(event) && strcmp(event_call(event)->id, prefilter->call) == 0;
    return run_tests(prefilter, prefilter->tests.process_tests, event) | (is_in_call ? CALL_BIT : 0);
}

static bool may_hold(const struct prefilter *prefilter, const struct node *node, uint64_t bits)
{
    uint64_t bit = bit_of(prefilter, node);
    if (bit || node->kind == NODE_COMPARE || node->kind == NODE_NOT)
        return !bit || bits & bit;
    bool decisive = node->kind == NODE_OR;
    for (size_t i = 0; i < node->count; i++)
        if (may_hold(prefilter, node->children[i], bits) == decisive)
            return decisive;
    return !decisive;
}

static bool admits(void *context, uint64_t bits)
{
    struct prefilter *prefilter = context;
    for (size_t i = 0; i < COUNT(prefilter->verdicts); i++)
        if (prefilter->verdicts[i].is_known && prefilter->verdicts[i].bits == bits)
            return prefilter->verdicts[i].admits;
    prefilter->verdicts[1] = prefilter->verdicts[0];
    prefilter->verdicts[0].bits = bits;
    prefilter->verdicts[0].is_known = true;
    return prefilter->verdicts[0].admits =
               (!prefilter->call || bits & CALL_BIT) &&
               (!prefilter->condition || may_hold(prefilter, prefilter->condition, bits));
}

void prefilter_init(struct prefilter *prefilter, const struct language *language,
                    const struct node *condition, const char *call)
{
    *prefilter = (struct prefilter){.tests = {.process_tests = call ? CALL_BIT : 0,
                                              .of_string = of_string,
                                              .of_process = of_process,
                                              .admits = admits,
                                              .context = prefilter},
                                    .condition = condition,
                                    .call = call};
    memset(&prefilter->tests.types, 0xff, sizeof prefilter->tests.types);
    if (!condition)
        return;
    prefilter->tests.types = condition_reach(language, condition, true).holds;
    gather_tests(prefilter, condition);
    prefilter->tests.of_every_row = of_string(prefilter, STR(""));
}

void prefilter_done(struct prefilter *prefilter)
{
    arena_done(&prefilter->scratch);
}
