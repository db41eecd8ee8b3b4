#include "query/call_row.h"

#include "query/command.h"

static const struct {
    const char *flag, *words;
} causes[] = {
    {.flag = "exposed", .words = "a process that had read a secret was running"},
    {.flag = "over_limit", .words = "it read more secrets than can be screened"},
    {.flag = "expired", .words = "it was not ended in time"},
};

static void add_why(struct buf *out, const json_t *record)
{
    const json_t *item;
    size_t i;
    json_array_foreach (json_at(record, "alerts"), i, item) {
        buf_separate(out, "; ");
        buf_add(out, json_str_at(item, "rule"));
    }
    json_array_foreach (json_at(record, "gaps"), i, item) {
        buf_separate(out, "; ");
        buf_printf(out, "a gap (%.*s)", STR_ARG(json_str_at(item, "cause")));
    }
    for (i = 0; i < COUNT(causes); i++)
        if (json_at(record, causes[i].flag)) {
            buf_separate(out, "; ");
            buf_puts(out, causes[i].words);
        }
}

static const char *ending_in_words(struct str ended_by)
{
    static const char *const endings[][2] = {{"timeout", "timed out"},
                                             {"deny", "denied"},
                                             {"kill-call", "killed"},
                                             {"sandbox", "ended with its sandbox"}};
    for (size_t i = 0; i < COUNT(endings); i++)
        if (str_is(ended_by, endings[i][0]))
            return endings[i][1];
    return NULL;
}

/* Audit mode stops nothing; with `true`, it holds no output back either. */
static void add_outcome(struct buf *out, const json_t *row, const json_t *record)
{
    struct str output = json_str_at(row, "output_status"), ended_by = json_str_at(row, "ended_by");
    bool was_spared =
        json_at(record, "spared") && json_at(record, "stopped_by") && !str_is(ended_by, "timeout");
    if (was_spared)
        buf_puts(out, "would have been stopped");
    else if (ending_in_words(ended_by))
        buf_puts(out, ending_in_words(ended_by));
    if (str_is(ended_by, "deny") && !was_spared)
        return;
    buf_separate(out, ", ");
    if (json_at(record, "in_audit") && output.len && !str_is(output, "released"))
        buf_puts(out, was_spared ? "and " : "would have been ");
    buf_add(out, str_or(output, STR("running")));
}

void call_row_finish(json_t *row)
{
    CLEANUP(buf_done) struct buf outcome = {0}, why = {0};
    const json_t *record = json_at(row, "record"), *input = json_array_get(json_at(row, "input"), 0);
    const char *audit = json_at(record, "spared") ? "actions" : NULL;
    add_outcome(&outcome, row, record);
    add_why(&why, record);
    json_object_update_new(
        row, json_pack("{so,ss?,so,so}", "command",
                       json_is_array(input) || json_is_string(input) ? command_of_input(input)
                                                                     : json_copy(json_at(row, "cmdline")),
                       "audit", json_at(record, "in_audit") ? "true" : audit, "outcome",
                       json_text(buf_str(&outcome)), "why", json_text(why.len ? buf_str(&why) : STR_NONE)));
    json_object_del(row, "record");
    json_object_del(row, "input");
}
