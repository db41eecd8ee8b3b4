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
    return call &&
           yield_text(lookup, json_str(json_object_getn(
                                  call->given_labels ? call->given_labels : call->labels, key.ptr, key.len)));
}

static bool get_is_first_process(struct lookup *lookup)
{
    const struct call *call = event_call(lookup->event);
    return call && yield_number(lookup, !call->is_declared && lookup->event->process &&
                                            lookup->event->process->pid == call->pid);
}

static bool get_is_secret_copy(struct lookup *lookup)
{
    return yield_number(lookup, (lookup->event->traits & EVENT_SECRET_COPY) != 0);
}

static bool get_input(struct lookup *lookup)
{
    const struct event *event = lookup->event;
    return event->type == EVT_CALL && event->call &&
           yield_text(lookup, str_or(event->input, json_str(event->call->input)));
}

static bool get_has_marker(struct lookup *lookup)
{
    const struct call *call = event_call(lookup->event);
    return call && yield_number(lookup, call->charges & CHARGE_HAS_MARKER && call_awaits_pid(call));
}

static bool get_hidden(struct lookup *lookup)
{
    return lookup->event->type == EVT_SCREEN && yield_text(lookup, lookup->event->path);
}

static bool get_is_made_outside_calls(struct lookup *lookup)
{
    return yield_number(lookup, (lookup->event->traits & EVENT_MADE_OUTSIDE_CALLS) != 0);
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
    {.name = "call.input", .type = VALUE_TEXT, .get = get_input, .flags = FIELD_MASKED,
     .help = "on call: the code or request that a server is about to send"},
    {.name = "call.has_marker", .type = VALUE_BOOL, .get = get_has_marker,
     .help = "as a call begins: it has the text that screening put in the place of a secret"},
    {.name = "screen.hidden", .type = VALUE_TEXT, .get = get_hidden,
     .help = "on screen: the names of the values that were hidden"},
    {.name = "file.is_made_outside_calls", .type = VALUE_BOOL, .get = get_is_made_outside_calls,
     .help = "the file read is in screened_paths, and something in no call has written it"},
    {0},
};
/* clang-format on */
