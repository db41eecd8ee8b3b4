#include "store/rows.h"

#include "base/json.h"

/* Every query here has the same parameters. */
#define POSITION "?1"
#define SANDBOX "?2"
#define SINCE "?3"
#define UNTIL "?4"
#define AMONG "?5"
#define CALL "?6"
#define RULE "?7"
#define PRIORITY "?8"
#define POLICY "?9"
#define PROGRAM "?10"
#define LABEL "?11"
#define OUTCOME "?12"
#define UUID "?13"
#define GROUPING_LABEL "?14"

/* clang-format off */
#define IF_PICKED(pick, test) " AND (" pick " IS NULL OR " test ")"
#define IN_RANGE(key) IF_PICKED(AMONG, key " IN (SELECT value FROM json_each(" AMONG "))")
#define HAS_LABEL(labels) "EXISTS (SELECT 1 FROM json_each(" labels ") j WHERE j.key || '=' || j.value = " LABEL ")"
#define GAP_COUNT "(SELECT count(*) FROM gap WHERE gap.sandbox = s.sandbox)"
#define ALERT_POLICY "body ->> '$.sandbox.policy'"
#define IS_POLICY(policy) "coalesce(" policy ", '" NO_POLICY "') = " POLICY
/* An action that a limit held back has the same status, and would not be taken outside audit mode either. */
#define IS_HELD_BACK "(status = 'audit' AND coalesce(body ->> '$.action.detail', '') NOT GLOB '* limit on *s a minute*')"
#define LABEL_IN(labels) "(SELECT value FROM json_each(" labels ") j WHERE j.key = " GROUPING_LABEL ")"
#define ALERT_PROGRAM "body ->> '$.ancestry[0].exe'"

static const struct source {
    const char *position, *columns, *from, *of_one_sandbox, *of_one_call;
} sources[] = {
    [LIST_SANDBOXES] = {
        .position = "sandbox",
        .columns = "*, " GAP_COUNT " AS gaps",
        .from = "sandboxes s WHERE coalesce(ended_ns, " SINCE ") >= " SINCE " AND started_ns <= " UNTIL IN_RANGE("+sandbox")
            IF_PICKED(POLICY, IS_POLICY("policy"))
            IF_PICKED(LABEL, HAS_LABEL("labels"))
            IF_PICKED(OUTCOME, "CASE " OUTCOME " WHEN 'running' THEN ended_ns IS NULL WHEN 'ended' THEN ended_ns"
                               " WHEN 'alerts' THEN alerts WHEN 'gaps' THEN " GAP_COUNT " END"),
        .of_one_sandbox = "sandbox = " SANDBOX,
    },
    [LIST_ALERTS] = {
        .position = "place",
        .columns = "uuid, sandbox, (SELECT id FROM sandbox WHERE key = sandbox) AS id, container_id, time_ns, rule,"
            " priority, output, action, status AS action_status, count, pid, call,"
            " (SELECT event FROM alert_event WHERE alert = a.id) AS event, json_set(body, '$.count', count) AS alert_json",
        .from = "alert a WHERE +time_ns BETWEEN " SINCE " AND " UNTIL IN_RANGE("+sandbox")
            IF_PICKED(CALL, "call = " CALL)
            IF_PICKED(RULE, "rule = " RULE)
            IF_PICKED(PRIORITY, "priority = " PRIORITY " COLLATE NOCASE")
            IF_PICKED(UUID, "uuid = " UUID)
            IF_PICKED(OUTCOME, OUTCOME " IN (action, status, action || ':' || status) OR " OUTCOME " = action || ':held-back' AND " IS_HELD_BACK)
            IF_PICKED(POLICY, IS_POLICY(ALERT_POLICY))
            IF_PICKED(PROGRAM, ALERT_PROGRAM " = " PROGRAM)
            IF_PICKED(LABEL, HAS_LABEL("body, '$.sandbox.labels'") " OR " HAS_LABEL("body, '$.call_labels'")),
        .of_one_sandbox = "sandbox = " SANDBOX,
    },
    /* By the time of their start, so that following sees every sandbox's. */
    [LIST_CALLS] = {
        .position = "l.started_ns",
        .columns = "name AS call, sandbox, s.id, container_id, pid, cmdline, l.labels AS labels_json, l.started_ns,"
            " l.ended_ns, exit_status, verdict, output_status, ended_by, rules AS rules_json,"
            " record AS record_json, iif(length(input) < 8192, json_array(json(input)), NULL) AS input_json,"
            " (SELECT json_object('id', id, 'first_row', first_row, 'last_row', last_row) FROM call_span WHERE id = l.id) AS span_json",
        .from = "call l CROSS JOIN sandboxes s ON sandbox = l.id >> 32 WHERE +name IS NOT NULL"
            " AND coalesce(l.ended_ns, " SINCE ") >= " SINCE " AND l.started_ns <= " UNTIL IN_RANGE("l.id >> 32")

            IF_PICKED(OUTCOME, OUTCOME " IN (verdict, output_status, ended_by)")
            IF_PICKED(RULE, "rules <> '[]' AND " RULE " IN (SELECT value FROM json_each(rules))")
            IF_PICKED(POLICY, IS_POLICY("policy"))
            IF_PICKED(LABEL, HAS_LABEL("l.labels") " OR " HAS_LABEL("s.labels")),
        .of_one_sandbox = "l.id >> 32 = " SANDBOX,
        .of_one_call = "name = " CALL " AND (" SANDBOX " = 0 OR +l.id >> 32 = " SANDBOX ")",
    },
};

/* Beside a lone max(), SQLite takes the bare columns from that same row. */
#define GROUP_COLUMNS \
    "rule, priority, action, count(*) AS alerts, sum(count) AS matches, count(DISTINCT sandbox) AS sandboxes," \
    " count(DISTINCT call) AS calls, max(time_ns) AS last_ns, output, container_id, uuid"
/* clang-format on */

static struct str grouping_label(const struct picks *picks)
{
    struct str by = str_of(picks->by);
    return str_starts(by, STR("label:")) ? str_skip(by, strlen("label:")) : STR_NONE;
}

static int run(sqlite3 *db, const struct row_query *query, const char *columns, const char *ending,
               json_t **ret, struct error *error)
{
    CLEANUP(buf_done) struct buf sql = {0}, among = {0};
    const struct source *source = &sources[query->list];
    const struct history_filter *range = query->range;
    const struct picks *picks = query->picks;
    const void *key;
    if (range->among) {
        MAP_FOREACH (key, range->among)
            buf_printf(&among, "%s%" PRIuPTR, among.len ? "," : "[", (uintptr_t)key);
        buf_puts(&among, "]");
    }
    /* One sandbox's alerts are best found by its own index. */
    const char *unindexed = range->sandbox && query->list == LIST_ALERTS ? "+" : "";
    const char *narrowest = range->sandbox ? source->of_one_sandbox : "true";
    if (picks->call && source->of_one_call)
        narrowest = source->of_one_call;
    buf_printf(&sql, "SELECT %s FROM %s AND %s AND %s%s %s " POSITION " %s", columns, source->from, narrowest,
               unindexed, source->position, query->forward ? ">" : "<", ending);
    if (sql.failed || among.failed)
        return error_errno(error, ENOMEM, "query");
    return database_objects(db, buf_text(&sql),
                            CELLS(cell_int(query->position), cell_int(range->sandbox), cell_int(range->since),
                                  cell_int(range->until ? range->until : INT64_MAX),
                                  cell_text(among.len ? buf_str(&among) : STR_NONE),
                                  cell_text(str_of(picks->call)), cell_text(str_of(picks->rule)),
                                  cell_text(str_of(picks->priority)), cell_text(str_of(picks->policy)),
                                  cell_text(str_of(picks->program)), cell_text(str_of(picks->label)),
                                  cell_text(str_of(picks->outcome)), cell_text(str_of(picks->uuid)),
                                  cell_text(grouping_label(picks))),
                            ret, error);
}

int rows_page(sqlite3 *db, const struct row_query *query, json_t **ret, struct error *error)
{
    CLEANUP(buf_done) struct buf columns = {0};
    buf_printf(&columns, "%s AS position, %s", sources[query->list].position, sources[query->list].columns);
    return run(db, query, buf_text(&columns),
               query->forward ? "ORDER BY 1 LIMIT 256" : "ORDER BY 1 DESC LIMIT 256", ret, error);
}

int rows_count(sqlite3 *db, const struct row_query *query, int64_t *ret, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    TRY(run(db, query, "count(*) AS count", "", &rows, error));
    *ret = json_int_at(json_array_get(rows, 0), "count");
    return 0;
}

int rows_causes(sqlite3 *db, const struct history_filter *range, const struct picks *picks, json_t **ret,
                struct error *error)
{
    return run(db, &(struct row_query){.list = LIST_ALERTS, .range = range, .picks = picks, .forward = true},
               GROUP_COLUMNS ", status AS action_status, " ALERT_PROGRAM
                             " AS program, count(*) OVER () AS groups",
               "GROUP BY rule, program, action, status ORDER BY alerts DESC, rule LIMIT 500", ret, error);
}

/* A call whose output no rule withheld, such as one that had a gap, is under none. */
static int add_held_output(sqlite3 *db, const struct history_filter *range, const struct picks *picks,
                           json_t *groups, struct error *error)
{
    JSON_AUTO json_t *more = NULL;
    TRY(run(
        db, &(struct row_query){.list = LIST_CALLS, .range = range, .picks = picks, .forward = true},
        "coalesce(f.value ->> 'rule', '(no rule)') AS rule, policy, f.value ->> 'priority' AS priority,"
        " iif(output_status = 'withheld', 'withhold', 'redact') AS action, count(DISTINCT sandbox) AS "
        "sandboxes,"
        " count(*) AS calls, sum(f.value ->> 'count') AS matches, max(started_ns) AS last_ns, container_id,"
        " coalesce(f.value ->> 'output', cmdline) AS output, label FROM (SELECT l.*, sandbox, policy, "
        "coalesce(" LABEL_IN("l.labels") ", " LABEL_IN("s.labels") ") AS label",
        "AND record ->> 'in_audit' AND output_status IN ('withheld', 'redacted'))"
        " LEFT JOIN json_each(record, '$.alerts') f ON f.value ->> CASE WHEN output_status = 'redacted' THEN "
        "'redacted'"
        " WHEN record ->> 'was_screened' THEN 'withhold_if_screened' ELSE 'withhold' END"
        " GROUP BY 1, policy, label, action ORDER BY sandboxes DESC, 1, policy",
        &more, error));
    json_array_extend(groups, more);
    return 0;
}

/* Keeps their order otherwise. Returns a new array. */
static json_t *gathered_by(const json_t *groups, const char *member)
{
    JSON_AUTO json_t *by_value = json_object();
    json_t *all = json_array(), *group, *same;
    const char *value;
    size_t i;
    json_array_foreach (groups, i, group) {
        value = str_or(json_str_at(group, member), STR("")).ptr;
        if (!json_object_get(by_value, value))
            json_object_set_new(by_value, value, json_array());
        json_array_append(json_object_get(by_value, value), group);
    }
    json_object_foreach (by_value, value, same)
        json_array_extend(all, same);
    return all;
}

int rows_audit(sqlite3 *db, const struct history_filter *range, const struct picks *picks, json_t **ret,
               struct error *error)
{
    JSON_AUTO json_t *groups = NULL;
    if (picks->by && strcmp(picks->by, "policy") != 0 && !grouping_label(picks).len)
        return error_set(error, "group by policy or label:KEY, not '%s'", picks->by);
    TRY(run(db, &(struct row_query){.list = LIST_ALERTS, .range = range, .picks = picks, .forward = true},
            GROUP_COLUMNS ", " ALERT_POLICY " AS policy, coalesce(" LABEL_IN(
                "body, '$.call_labels'") ", " LABEL_IN("body, '$.sandbox.labels'") ") AS label",
            "AND " IS_HELD_BACK " GROUP BY rule, policy, label, action ORDER BY sandboxes DESC, rule, policy",
            &groups, error));
    TRY(add_held_output(db, range, picks, groups, error));
    *ret = picks->by ? gathered_by(groups, grouping_label(picks).len ? "label" : "policy") : STEAL(groups);
    return 0;
}
