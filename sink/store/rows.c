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

/* clang-format off */
#define IF_PICKED(pick, test) " AND (" pick " IS NULL OR " test ")"
#define IN_RANGE(key) IF_PICKED(AMONG, key " IN (SELECT value FROM json_each(" AMONG "))")
#define HAS_LABEL(labels) "EXISTS (SELECT 1 FROM json_each(" labels ") j WHERE j.key || '=' || j.value = " LABEL ")"
#define GAP_COUNT "(SELECT count(*) FROM gap WHERE gap.sandbox = s.sandbox)"
#define ALERT_POLICY "body ->> '$.sandbox.policy'"
#define ALERT_PROGRAM "body ->> '$.ancestry[0].exe'"

static const struct source {
    const char *position, *columns, *from, *of_one_sandbox, *of_one_call;
} sources[] = {
    [LIST_SANDBOXES] = {
        .position = "sandbox",
        .columns = "*, " GAP_COUNT " AS gaps",
        .from = "sandboxes s WHERE coalesce(ended_ns, " SINCE ") >= " SINCE " AND started_ns <= " UNTIL IN_RANGE("+sandbox")
            IF_PICKED(POLICY, "policy = " POLICY)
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
            IF_PICKED(OUTCOME, OUTCOME " IN (action, status, action || ':' || status)")
            IF_PICKED(POLICY, ALERT_POLICY " = " POLICY)
            IF_PICKED(PROGRAM, ALERT_PROGRAM " = " PROGRAM)
            IF_PICKED(LABEL, HAS_LABEL("body, '$.sandbox.labels'") " OR " HAS_LABEL("body, '$.call_labels'")),
        .of_one_sandbox = "sandbox = " SANDBOX,
    },
    /* By the time of their start, so that following sees every sandbox's. */
    [LIST_CALLS] = {
        .position = "l.started_ns",
        .columns = "name AS call, sandbox, s.id, container_id, pid, cmdline, l.labels AS labels_json, l.started_ns,"
            " l.ended_ns, exit_status, verdict, output_status, ended_by, rules AS rules_json,"
            " (SELECT json_object('id', id, 'first_row', first_row, 'last_row', last_row) FROM call_span WHERE id = l.id) AS span_json",
        .from = "call l CROSS JOIN sandboxes s ON sandbox = l.id >> 32 WHERE +name IS NOT NULL"
            " AND coalesce(l.ended_ns, " SINCE ") >= " SINCE " AND l.started_ns <= " UNTIL IN_RANGE("l.id >> 32")

            IF_PICKED(OUTCOME, OUTCOME " IN (verdict, output_status, ended_by)")
            IF_PICKED(POLICY, "policy = " POLICY)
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
                                  cell_text(str_of(picks->outcome))),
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
        " coalesce(f.value ->> 'output', cmdline) AS output FROM (SELECT l.*, sandbox, policy",
        "AND record ->> 'in_audit' AND output_status IN ('withheld', 'redacted'))"
        " LEFT JOIN json_each(record, '$.alerts') f ON f.value ->> CASE WHEN output_status = 'redacted' THEN "
        "'redacted'"
        " WHEN record ->> 'was_screened' THEN 'withhold_if_screened' ELSE 'withhold' END"
        " GROUP BY 1, policy, action ORDER BY sandboxes DESC, 1, policy",
        &more, error));
    json_array_extend(groups, more);
    return 0;
}

/* An action that a limit held back has the same status, and would not be taken outside audit mode either. */
int rows_audit(sqlite3 *db, const struct history_filter *range, const struct picks *picks, json_t **ret,
               struct error *error)
{
    JSON_AUTO json_t *groups = NULL;
    TRY(run(
        db, &(struct row_query){.list = LIST_ALERTS, .range = range, .picks = picks, .forward = true},
        GROUP_COLUMNS ", " ALERT_POLICY " AS policy",
        "AND status = 'audit' AND coalesce(body ->> '$.action.detail', '') NOT GLOB '* limit on *s a minute*'"
        " GROUP BY rule, policy, action ORDER BY sandboxes DESC, rule, policy",
        &groups, error));
    TRY(add_held_output(db, range, picks, groups, error));
    *ret = STEAL(groups);
    return 0;
}
