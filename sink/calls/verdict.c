#include "calls/verdict.h"

#define MATCH_LIMIT 24
#define TEXT_LIMIT 400

const char *const verdict_names[] = {"clean", "alerted", "running", "incomplete", "stopped"};

enum verdict verdict_of(const struct call *call)
{
    if (call->stopped_by)
        return VERDICT_STOPPED;
    if (call->gaps)
        return VERDICT_INCOMPLETE;
    if (call->state != CALL_ENDED)
        return VERDICT_RUNNING;
    return json_array_size(call->matches) ? VERDICT_ALERTED : VERDICT_CLEAN;
}

static json_t *find_match(const json_t *matches, struct str rule)
{
    for (size_t i = 0; i < json_array_size(matches); i++)
        if (str_equal(json_str_at(json_array_get(matches, i), "rule"), rule))
            return json_array_get(matches, i);
    return NULL;
}

static struct str name_of(const struct rule *rule)
{
    return str_head(str_of(rule->name), TEXT_LIMIT);
}

static void add_to_count(const json_t *match, int64_t more)
{
    json_integer_set(json_object_get(match, "count"), json_int_at(match, "count") + more);
}

bool verdict_count_match(struct call *call, const struct rule *rule, enum action action)
{
    const json_t *match = find_match(call->matches, name_of(rule));
    bool is_graver = (rule->withhold && !call->withheld) || (action && !call->stopped_by);
    call->changed = true;
    call->withheld |= rule->withhold;
    call->stopped_by = call->stopped_by ? call->stopped_by : action;
    if (match)
        add_to_count(match, 1);
    return !match && (is_graver || json_array_size(call->matches) < MATCH_LIMIT);
}

void verdict_describe_match(struct call *call, const struct rule *rule, const json_t *alert)
{
    struct str message = json_str_at(alert, "output"), word;
    str_split(&message, ' ', &word); /* the time and priority */
    str_split(&message, ' ', &word);
    if (!call->matches)
        call->matches = json_array();
    json_array_append_new(call->matches,
                          json_pack("{so,so,ss,sO?,sb,si,so}", "rule", json_text(name_of(rule)), "desc",
                                    json_text(str_head(str_of(rule->description), TEXT_LIMIT)), "priority",
                                    priority_names[rule->priority], "action", json_at(alert, "action.type"),
                                    "withhold", rule->withhold, "count", 1, "output",
                                    json_text(str_head(message, TEXT_LIMIT))));
}

static const struct {
    const char *name;
    size_t offset;
} flags[] = {
    {.name = "stop_is_certain", .offset = offsetof(struct call, stop_is_certain)},
    {.name = "withheld", .offset = offsetof(struct call, withheld)},
    {.name = "knows_secret", .offset = offsetof(struct call, knows_secret)},
    {.name = "is_audited", .offset = offsetof(struct call, is_audited)},
    {.name = "doomed", .offset = offsetof(struct call, doomed)},
    {.name = "has_strays", .offset = offsetof(struct call, has_strays)},
};

json_t *verdict_record(const struct call *call)
{
    json_t *record = json_pack("{ss}", "verdict", verdict_names[verdict_of(call)]);
    json_put(record, "alerts", json_incref(call->matches));
    json_put(record, "stopped_by", call->stopped_by ? json_string(action_names[call->stopped_by]) : NULL);
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++) {
        if (!(call->gaps & 1u << cause))
            continue;
        if (!json_at(record, "gaps"))
            json_put(record, "gaps", json_array());
        json_array_append_new(json_at(record, "gaps"), json_pack("{ss}", "cause", gap_cause_names[cause]));
    }
    for (size_t i = 0; i < COUNT(flags); i++)
        if (*((const bool *)call + flags[i].offset))
            json_put(record, flags[i].name, json_true());
    return record;
}

void verdict_restore(struct call *call, const json_t *record)
{
    const json_t *gap;
    size_t i;
    json_decref(call->matches);
    call->matches = json_incref(json_at(record, "alerts"));
    call->stopped_by =
        MAX(str_index(json_str_at(record, "stopped_by"), action_names, ACTION_COUNT), ACTION_ALERT);
    json_array_foreach (json_at(record, "gaps"), i, gap)
        call->gaps |= 1u << MAX(str_index(json_str_at(gap, "cause"), gap_cause_names, GAP_CAUSE_COUNT), 0);
    for (i = 0; i < COUNT(flags); i++)
        *((bool *)call + flags[i].offset) = json_is_true(json_at(record, flags[i].name));
}

static bool is_grave(const json_t *match)
{
    return json_is_true(json_at(match, "withhold")) ||
           !str_is(json_str_at(match, "action"), action_names[ACTION_ALERT]);
}

static void merge_lists(json_t *verdict, const json_t *record)
{
    json_t *matches = json_at(verdict, "alerts"), *gaps = json_at(verdict, "gaps"), *item;
    size_t i;
    json_array_foreach (json_at(record, "alerts"), i, item) {
        const json_t *known = find_match(matches, json_str_at(item, "rule"));
        if (known)
            add_to_count(known, json_int_at(item, "count"));
        else if (json_array_size(matches) < MATCH_LIMIT + (is_grave(item) ? 2u : 0u))
            json_array_append_new(matches, json_deep_copy(item));
    }
    json_array_foreach (json_at(record, "gaps"), i, item) {
        size_t at = 0;
        while (at < json_array_size(gaps) && !json_equal(json_array_get(gaps, at), item))
            at++;
        if (at == json_array_size(gaps))
            json_array_append(gaps, item);
    }
}

/* A model will read this, so it quotes only the operator's words: a rule's output could hold the secret. */
static void add_reason(struct buf *out, const json_t *verdict, enum verdict worst)
{
    static const char *const openings[VERDICT_COUNT] = {
        [VERDICT_ALERTED] = "The call ran, but its output is withheld because it broke a rule.",
        [VERDICT_RUNNING] = "The call is still running.",
        [VERDICT_INCOMPLETE] =
            "The monitor did not see all of this call, so its output is withheld. It may have run.",
        [VERDICT_STOPPED] = "The call was stopped.",
    };
    const json_t *item;
    size_t i, rules = 0;
    buf_puts(out, openings[worst]);
    json_array_foreach (json_at(verdict, "alerts"), i, item)
        if (is_grave(item)) {
            buf_printf(out, " Rule %.*s: %.*s", STR_ARG(json_str_at(item, "rule")),
                       STR_ARG(json_str_at(item, "desc")));
            buf_puts(out, str_ends(buf_str(out), STR(".")) ? "" : ".");
            rules++;
        }
    if (rules)
        buf_puts(out, " Do not repeat this; do the task without it.");
    else if (worst == VERDICT_STOPPED)
        buf_puts(out, " It broke no rule itself: it ran out of time, or its sandbox was stopped.");
    else if (worst == VERDICT_INCOMPLETE)
        buf_puts(
            out,
            " Try it again if that is safe, with no huge arguments, and no file names that are not UTF-8.");
}

json_t *verdict_combine(const json_t *records, bool audit)
{
    CLEANUP(buf_done) struct buf reason = {0};
    json_t *verdict = json_pack("{sn,sn,s[],s[]}", "verdict", "release", "alerts", "gaps");
    enum verdict worst = json_array_size(records) ? VERDICT_CLEAN : VERDICT_INCOMPLETE;
    const json_t *record;
    bool release = json_array_size(records) || audit;
    size_t i;
    json_array_foreach (records, i, record) {
        int one = str_index(json_str_at(record, "verdict"), verdict_names, VERDICT_COUNT);
        one = one < 0 ? VERDICT_INCOMPLETE : one;
        worst = MAX(worst, (enum verdict)one);
        if (audit || json_is_true(json_at(record, "is_audited")))
            release &= one != VERDICT_RUNNING;
        else
            release &= one <= VERDICT_ALERTED && !json_is_true(json_at(record, "withheld"));
        merge_lists(verdict, record);
    }
    json_put(verdict, "verdict", json_string(verdict_names[worst]));
    json_put(verdict, "release", json_boolean(release));
    if (!json_array_size(records))
        buf_puts(&reason, "The monitor knows of no such call or sandbox.");
    else if (!release)
        add_reason(&reason, verdict, MAX(worst, VERDICT_ALERTED));
    json_put(verdict, "reason", reason.len ? json_text(buf_str(&reason)) : NULL);
    return verdict;
}
