#include "language/operand.h"

#include "fields/host_names.h"

#define LIST_LIMIT 256

static const struct process *session_leader(const struct process *process)
{
    while (process->pid != process->sid && process->parent && process->parent->sid == process->sid)
        process = process->parent;
    return process;
}

static bool find_subject(const struct operand *operand, struct lookup *lookup)
{
    const struct process *process = lookup->process;
    switch (operand->field->subject) {
    case OF_EVENT:
        return true;
    case OF_FILE:
        return lookup->event->file != NULL;
    case OF_PARENT:
        process = process ? process->parent : NULL;
        break;
    case OF_ANCESTOR:
        for (int64_t up = operand->shape == SHAPE_ANY ? 1 : operand->argument.index; process && up > 0; up--)
            process = process->parent;
        break;
    case OF_SESSION_LEADER:
        process = process ? session_leader(process) : NULL;
        break;
    case OF_PROCESS:
        break;
    }
    lookup->process = process;
    return process != NULL;
}

static bool collect(const struct operand *operand, struct lookup *lookup, struct value *ret)
{
    static const size_t limits[] = {
        [SHAPE_LIST] = LIST_LIMIT, [SHAPE_ANY] = ANCESTRY_LIMIT, [SHAPE_ENDS] = 2};
    size_t most = limits[operand->shape];
    ret->count = 0;
    ret->items = arena_alloc(lookup->scratch, most * sizeof *ret->items);
    for (; ret->items && lookup->item < most; lookup->item++) {
        bool found = operand->field->get(lookup);
        if (found)
            ret->items[ret->count++] = lookup->result;
        if (operand->shape == SHAPE_ANY)
            lookup->process = lookup->process->parent;
        if (operand->shape == SHAPE_ANY ? !lookup->process : operand->shape == SHAPE_LIST && !found)
            break;
    }
    return ret->count > 0;
}

struct str operand_host_name(const struct operand *operand, const struct evaluation *evaluation,
                             const struct ip *address)
{
    if (field_has(operand->field, FIELD_PEER_NAME) && event_peer_names(evaluation->event).ptr)
        return event_host(evaluation->event);
    return host_names_name_of(evaluation->names, address);
}

static bool make_presentable(const struct operand *operand, const struct evaluation *evaluation,
                             union scalar *item)
{
    CLEANUP(buf_done) struct buf masked = {0};
    if (operand->flags & FIELD_HOST_NAME) {
        item->text = operand_host_name(operand, evaluation, &item->ip);
    } else {
        privacy_mask_value(evaluation->privacy, evaluation->event->process, item->text, &masked);
        item->text = arena_copy(evaluation->scratch, buf_str(&masked));
    }
    return item->text.ptr != NULL;
}

static bool evaluate_field(const struct operand *operand, const struct evaluation *evaluation,
                           struct value *ret)
{
    const struct field *field = operand->field;
    struct lookup lookup = {.event = evaluation->event,
                            .process = evaluation->event->process,
                            .argument = &operand->argument,
                            .scratch = evaluation->scratch,
                            .which = field->which,
                            .is_for_show = evaluation->privacy != NULL};
    if (!field->get || !find_subject(operand, &lookup))
        return false;
    if (evaluation->privacy && field->flags & FIELD_ENVIRONMENT &&
        !privacy_keeps(evaluation->privacy, operand->argument.text)) {
        *ret = (struct value){.count = 1, .items = &ret->only, .only = {.text = STR(WITHHELD)}};
    } else if (operand->shape == SHAPE_ONE) {
        if (!field->get(&lookup))
            return false;
        *ret = (struct value){.count = 1, .items = &ret->only, .only = lookup.result};
    } else if (!collect(operand, &lookup, ret)) {
        return false;
    }
    if (evaluation->privacy && field->flags & (FIELD_MASKED | FIELD_HOST_NAME))
        for (size_t i = 0; i < ret->count; i++)
            if (!make_presentable(operand, evaluation, &ret->items[i]))
                return false;
    return true;
}

/* A transformer call, or a list of operands in parentheses. */
static bool evaluate_compound(const struct operand *operand, const struct evaluation *evaluation,
                              struct value *ret)
{
    const struct transformer *transformer = operand->transformer;
    if (transformer && transformer->map) {
        bool found = operand_evaluate(operand->inputs[0], evaluation, ret);
        for (size_t i = 0; found && i < ret->count; i++) {
            ret->items[i].text = transformer->map(ret->items[i].text, evaluation->scratch);
            found = ret->items[i].text.ptr != NULL;
        }
        return found;
    }
    struct value inputs[TRANSFORMER_INPUT_LIMIT];
    for (size_t i = 0; i < operand->input_count; i++)
        if (!operand_evaluate(operand->inputs[i], evaluation, &inputs[i]))
            return false;
    *ret = (struct value){.count = 1, .items = &ret->only};
    if (transformer)
        return transformer->combine(operand, inputs, evaluation->scratch, ret);
    ret->count = operand->input_count;
    ret->items = ARENA_NEW(evaluation->scratch, union scalar, ret->count);
    for (size_t i = 0; ret->items && i < ret->count; i++)
        ret->items[i] = inputs[i].items[0];
    return ret->items != NULL;
}

bool operand_evaluate(const struct operand *operand, const struct evaluation *evaluation, struct value *ret)
{
    if (operand->field)
        return evaluate_field(operand, evaluation, ret);
    if (operand->inputs)
        return evaluate_compound(operand, evaluation, ret);
    *ret = (struct value){.count = 1, .items = &ret->only, .only = {.text = operand->argument.text}};
    return true;
}

static void add_scalar(enum value_type type, const union scalar *item, struct buf *out)
{
    if (type == VALUE_TEXT || type == VALUE_BYTES)
        buf_add(out, item->text);
    else if (type == VALUE_BOOL)
        buf_puts(out, item->number ? "true" : "false");
    else if (type == VALUE_IP || type == VALUE_NET)
        buf_puts(out, ip_format(&item->ip).text);
    else
        buf_printf(out, "%" PRId64, item->number);
}

void operand_add_text(const struct operand *operand, const struct evaluation *evaluation, struct buf *out)
{
    struct value value;
    bool list = operand->shape == SHAPE_LIST;
    if (!operand_evaluate(operand, evaluation, &value)) {
        buf_puts(out, "<NA>");
        return;
    }
    buf_puts(out, list ? "(" : "");
    for (size_t i = 0; i < value.count; i++) {
        if (i)
            buf_puts(out, list ? "," : " ");
        add_scalar(operand->flags & FIELD_HOST_NAME && !evaluation->privacy ? VALUE_IP : operand->type,
                   &value.items[i], out);
    }
    buf_puts(out, list ? ")" : "");
}

json_t *operand_json(const struct operand *operand, const struct evaluation *evaluation)
{
    struct value value;
    CLEANUP(buf_done) struct buf text = {0};
    if (!operand_evaluate(operand, evaluation, &value))
        return json_null();
    if (operand->shape == SHAPE_LIST) {
        json_t *list = json_array();
        for (size_t i = 0; i < value.count; i++) {
            buf_clear(&text);
            add_scalar(operand->type, &value.items[i], &text);
            json_array_append_new(list, json_text(buf_str(&text)));
        }
        return list;
    }
    if (value.count == 1 && operand->type == VALUE_BOOL)
        return json_boolean(value.items[0].number);
    if (value.count == 1 && (operand->type == VALUE_NUMBER || operand->type == VALUE_PORT))
        return json_integer(value.items[0].number);
    operand_add_text(operand, evaluation, &text);
    return json_text(buf_str(&text));
}

uint64_t operand_hash(const struct operand *operand, const struct evaluation *evaluation)
{
    CLEANUP(buf_done) struct buf text = {0};
    operand_add_text(operand, evaluation, &text);
    return hash_text(buf_str(&text));
}
