/* call.*: the tool call that a process belongs to. */
#include "fields/field.h"

static bool get_id(struct lookup *lookup)
{
    const struct call *call = event_call(lookup->event);
    return call && yield_text(lookup, str_of(call->id));
}

static bool get_label(struct lookup *lookup)
{
    const struct call *call = event_call(lookup->event);
    struct str key = lookup->argument->text;
    return call && yield_text(lookup, json_str(json_object_getn(call->labels, key.ptr, key.len)));
}

static bool get_is_first_process(struct lookup *lookup)
{
    const struct call *call = event_call(lookup->event);
    return call && yield_number(lookup, lookup->event->process->pid == call->pid);
}

static bool get_is_secret_copy(struct lookup *lookup)
{
    return yield_number(lookup, (lookup->event->traits & EVENT_SECRET_COPY) != 0);
}

/* clang-format off */
const struct field call_fields[] = {
    {.name = "call.id", .type = VALUE_TEXT, .get = get_id,
     .source = FROM_PROCESS,
     .help = "the tool call that the process belongs to"},
    {.name = "call.label", .type = VALUE_TEXT, .get = get_label, .flags = FIELD_NEEDS_ARG,
     .source = FROM_PROCESS,
     .help = "one of that call's labels"},
    {.name = "call.is_first_process", .type = VALUE_BOOL, .get = get_is_first_process,
     .help = "the process is the one that the call started"},
    {.name = "file.is_secret_copy", .type = VALUE_BOOL, .get = get_is_secret_copy, .flags = FIELD_NOT_STORED,
     .help = "the file read or run was written by a call that had read a secret"},
    {0},
};
/* clang-format on */
