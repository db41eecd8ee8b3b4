#include "store/calls.h"

#include "calls/verdict.h"

#include "store/row.h"

void calls_add_row(struct job *job, int64_t sandbox, const struct call *call)
{
    CLEANUP(buf_done) struct buf labels = {0}, text = {0}, rules = {0}, input = {0};
    JSON_AUTO json_t *record = call_to_record(call), *names = json_array();
    for (size_t i = 0; i < json_array_size(call->findings); i++)
        json_array_append(names, json_at(json_array_get(call->findings, i), "rule"));
    json_add(&rules, names);
    if (call->input)
        json_add(&input, call->input);
    if (call->labels)
        json_add(&labels, call->labels);
    json_add(&text, record);
    job->statements.failed |= !record || text.failed || labels.failed;
    struct cell status =
        call->exit_status == NO_EXIT_STATUS ? cell_text(STR_NONE) : cell_int(call->exit_status);
    job_add(job, PUT_CALL,
            CELLS(cell_int(object_id(sandbox, call->stored_as)),
                  cell_text(call->id[0] ? str_of(call->id) : STR_NONE), cell_int(call->key),
                  cell_text(json_str(call->container)), cell_nonzero(call->pid),
                  cell_text(json_str(call->cmdline)), cell_text(labels.len ? buf_str(&labels) : STR("{}")),
                  cell_int(call->started), cell_nonzero(call->ended), status,
                  cell_text(str_of(verdict_names[verdict_kind_of(call)])), cell_text(buf_str(&text)),
                  cell_text(json_str_at(record, "output_status")), cell_text(json_str_at(record, "ended_by")),
                  cell_text(buf_str(&rules)), cell_text(input.len ? buf_str(&input) : STR_NONE)));
}

int64_t calls_stored_size(const struct call *call)
{
    const size_t flags = JSON_COMPACT | JSON_ENCODE_ANY, record_and_indexes = 300;
    return (int64_t)(record_and_indexes + 2 * strlen(call->id) + json_string_length(call->cmdline) +
                     json_dumpb(call->labels, NULL, 0, flags) + json_dumpb(call->input, NULL, 0, flags));
}

int calls_span(sqlite3 *db, int64_t sandbox, const char *id, struct call_span *ret, struct error *error)
{
    int64_t row[4];
    TRY(database_integers(
        db,
        "SELECT coalesce(min(first_row), 2), coalesce(max(last_row), 1), min(id) & 4294967295,"
        " max(last_object) FROM call CROSS JOIN call_span USING (id) WHERE name = ? AND +id >> 32 = ?",
        CELLS(cell_text(str_of(id)), cell_int(sandbox)), row, COUNT(row), error));
    *ret = (struct call_span){
        .first_row = row[0], .last_row = row[1], .first_object = row[2], .last_object = row[3]};
    return 0;
}

int calls_load(sqlite3 *db, sqlite3_stmt **statement, int64_t sandbox, uint32_t number, struct call **ret,
               struct error *error)
{
    enum { NAME, KEY, CONTAINER, PID, CMDLINE, LABELS, STARTED, ENDED, EXIT_STATUS, RECORD, INPUT };
    TRY(statement_start(
        db, statement,
        "SELECT name, key, container_id, pid, cmdline, labels, started_ns, ended_ns,"
        " coalesce(exit_status, ?2), record, iif(pid IS NULL, input ->> '$', NULL) FROM call WHERE id = ?1",
        CELLS(cell_int(object_id(sandbox, number)), cell_int(NO_EXIT_STATUS)), error));
    sqlite3_stmt *row = *statement;
    int found = statement_step(row, error);
    struct call *call = *ret = NULL;
    if (found > 0) {
        JSON_AUTO json_t *record = json_parse(column_text(row, RECORD)),
                         *container = column_json(row, CONTAINER), *cmdline = column_json(row, CMDLINE),
                         *labels = json_parse(column_text(row, LABELS)), *input = column_json(row, INPUT);
        int32_t pid = sqlite3_column_int(row, PID);
        int64_t ended = sqlite3_column_int64(row, ENDED);
        enum call_state unended = pid ? CALL_RUNNING : CALL_OVERDUE;
        call = *ret = call_new(column_text(row, NAME),
                               &(struct call){.key = sqlite3_column_int64(row, KEY),
                                              .container = container,
                                              .cmdline = cmdline,
                                              .input = json_is_string(input) ? input : NULL,
                                              .labels = labels,
                                              .stored_as = number,
                                              .state = ended || !number ? CALL_ENDED : unended,
                                              .pid = pid,
                                              .started = sqlite3_column_int64(row, STARTED),
                                              .ended = ended,
                                              .exit_status = sqlite3_column_int(row, EXIT_STATUS)});
        if (call)
            call_read_record(call, record);
    }
    sqlite3_reset(row);
    return found > 0 && !call ? error_errno(error, ENOMEM, "calls") : MIN(found, 0);
}

/* Clean calls with the same record say no more than one does, and what is in memory can only add to them. */
int calls_records_named(sqlite3 *db, struct str id, json_t **ret, struct error *error)
{
    return database_objects(
        db,
        "SELECT sandbox, key, record AS record_json FROM (SELECT * FROM (SELECT DISTINCT id >> 32 AS sandbox,"
        " iif(verdict = 'clean', -1, key) AS key, record, verdict FROM call WHERE name = ?) ORDER BY"
        " verdict = 'stopped' DESC, verdict = 'incomplete' DESC, verdict = 'running' DESC,"
        " coalesce(record ->> 'withheld', record ->> 'exposed', record ->> 'over_limit') DESC,"
        " record ->> 'needs_screening' DESC, verdict = 'alerted' DESC, sandbox DESC LIMIT 1000) ORDER BY 1 "
        "DESC",
        CELLS(cell_text(id)), ret, error);
}

/* One with no such record has had no match and no gap, unless it is from a replay or an older release. */
int calls_record_of_sandbox(sqlite3 *db, int64_t key, json_t **ret, struct error *error)
{
    return database_objects(
        db,
        "SELECT s.key AS sandbox, 0 AS key, coalesce(record, json_object('verdict', iif(alerts"
        " OR EXISTS (SELECT 1 FROM gap WHERE sandbox = s.key), 'incomplete', 'clean')))"
        " AS record_json FROM sandbox s LEFT JOIN call l ON l.id = s.key << 32 WHERE s.key = ?",
        CELLS(cell_int(key)), ret, error);
}

int calls_sandboxes(sqlite3 *db, const char *id, json_t **ret, struct error *error)
{
    return database_objects(db, "SELECT DISTINCT id >> 32 AS key FROM call WHERE name = ? ORDER BY 1",
                            CELLS(cell_text(str_of(id))), ret, error);
}
