#include "secrets/holdings.h"

#include "secrets/finding.h"

#define ADDED_NAME_LIMIT 1024

void holdings_init(struct holdings *holdings, struct sandbox *sandbox)
{
    *holdings = (struct holdings){.sandbox = sandbox, .values = values_new()};
    holdings->has_overflowed = !holdings->values;
    sandbox->holdings = holdings;
}

void holdings_done(struct holdings *holdings)
{
    struct secret_file *file;
    MAP_FOREACH (file, &holdings->files) {
        holdings_settle_readers(file);
        buf_done(&file->aliases);
    }
    map_free_values(&holdings->files);
    map_done(&holdings->surveys);
    buf_done(&holdings->memory.lines);
    buf_done(&holdings->stale);
    buf_done(&holdings->wanted);
    buf_done(&holdings->asked);
    buf_done(&holdings->folders);
    json_decref(holdings->added);
    screener_free(holdings->screener);
    values_unref(holdings->values);
}

static int add_value(struct holdings *holdings, const struct secret *value)
{
    int r = holdings->values ? values_add(holdings->values, value) : -ENOMEM;
    if (r > 0 && holdings->memory.is_kept)
        line_add_value(&holdings->memory.lines, value);
    return r;
}

void holdings_add_value(void *context, const struct secret *value)
{
    struct holdings *holdings = context;
    if (add_value(holdings, value) >= 0 || holdings->has_overflowed)
        return;
    holdings->has_overflowed = true;
    JOURNAL_ADD(&holdings->memory, "%s", "overflowed");
}

struct variable_context {
    struct holdings *holdings;
    struct str container;
};

static void on_variables_value(void *context, const struct secret *value)
{
    holdings_add_value(((struct variable_context *)context)->holdings, value);
}

static void on_key_file(void *given, struct str path)
{
    const struct variable_context *context = given;
    struct secret_file *file = holdings_file(context->holdings, context->container, path);
    if (file && file->standing == STANDING_UNREAD)
        holdings_want(context->holdings, file);
}

void holdings_take_variable(struct holdings *holdings, struct str container, struct str entry)
{
    struct finder finder = {.reserved = holdings->sandbox->reserved,
                            .source = STR("environment"),
                            .on_value = on_variables_value,
                            .on_key_file = on_key_file,
                            .context =
                                &(struct variable_context){.holdings = holdings, .container = container}};
    finding_in_variable(&finder, entry);
}

struct addition {
    struct holdings *holdings;
    int status;
};

static void on_added_value(void *context, const struct secret *value)
{
    struct addition *addition = context;
    int r = add_value(addition->holdings, value);
    addition->status = MIN(addition->status, r);
}

int holdings_add(struct holdings *holdings, struct str name, struct str text)
{
    struct addition addition = {.holdings = holdings};
    struct finder finder = {.reserved = holdings->sandbox->reserved,
                            .source = STR("server"),
                            .on_value = on_added_value,
                            .context = &addition};
    if (!holdings->added)
        holdings->added = json_object();
    if (json_object_size(holdings->added) >= ADDED_NAME_LIMIT &&
        !json_object_getn(holdings->added, name.ptr, name.len))
        return -E2BIG;
    finding_in_text(&finder, name, text, true);
    /* The server's word is that all of it is secret; but a key's or a document's boilerplate is in others
     * too. */
    if (!finder.found || !(str_starts(text, STR("{")) || str_contains(text, STR("-----BEGIN "))))
        finding_add(&finder, name, text);
    if (!finder.found) /* it only looks like a placeholder */
        finding_add_value(&finder, (struct secret){.name = name, .text = text, .secret_end = text.len});
    TRY(addition.status);
    if (json_is_true(json_object_getn(holdings->added, name.ptr, name.len)))
        return 0;
    if (holdings->memory.is_kept)
        line_add(&holdings->memory.lines, LINE_WORDS(name), "added");
    if (holdings->sandbox->journal.is_kept)
        line_add(&holdings->sandbox->journal.lines, LINE_WORDS(name), "owed");
    return json_object_setn(holdings->added, name.ptr, name.len, json_true()) < 0 ? -ENOMEM : 0;
}

const struct screener *holdings_screener(struct holdings *holdings)
{
    struct value_list values =
        holdings && holdings->values ? values_list(holdings->values) : (struct value_list){0};
    if (!values.count)
        return NULL;
    struct screener *fresh = holdings->screened < values.count ? screener_new(values, SCREEN_RECORDS) : NULL;
    if (fresh) {
        screener_free(holdings->screener);
        holdings->screener = fresh;
        holdings->screened = values.count;
    }
    return holdings->screener;
}

struct str holdings_hide(struct holdings *holdings, struct str text, struct buf *room)
{
    return screener_hide(holdings_screener(holdings), text, room);
}

void holdings_hide_in_json(struct holdings *holdings, json_t *json)
{
    CLEANUP(buf_done) struct buf room = {0};
    const char *key;
    json_t *member;
    if (!holdings_screener(holdings))
        return;
    struct str hidden = holdings_hide(holdings, json_str(json), &room);
    JSON_AUTO json_t *clean = hidden.ptr != json_str(json).ptr ? json_text(hidden) : NULL;
    if (clean)
        json_string_setn_nocheck(json, json_string_value(clean), json_string_length(clean));
    for (size_t i = 0; i < json_array_size(json); i++)
        holdings_hide_in_json(holdings, json_array_get(json, i));
    json_object_foreach (json, key, member)
        holdings_hide_in_json(holdings, member);
}

bool holdings_are_surveyed(const struct holdings *holdings)
{
    const void *survey;
    MAP_FOREACH (survey, &holdings->surveys)
        if ((uintptr_t)survey != SURVEY_DONE)
            return false;
    return holdings->surveys.count && !holdings->has_failed_to_read && !holdings->wanted.len &&
           !holdings->asked.len;
}

bool holdings_are_owed(const struct holdings *holdings)
{
    const char *name;
    json_t *is_held;
    json_object_foreach (holdings->added, name, is_held)
        if (!json_is_true(is_held))
            return true;
    return false;
}
