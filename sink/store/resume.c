#include "store/resume.h"

#include "secrets/copies.h"
#include "store/calls.h"
#include "store/objects.h"
#include "track/descriptors.h"
#include "track/groups.h"
#include "track/marks.h"
#include "track/pairing.h"
#include "track/process.h"

int resume_list(sqlite3 *db, json_t **ret, struct error *error)
{
    return database_objects(
        db,
        "SELECT key, token FROM sandbox WHERE (alerts > 0) IN (0, 1) AND ended_ns IS NULL ORDER BY +key DESC",
        NO_CELLS, ret, error);
}

/* It was stored before it had a pid. A call's row and its processes' can be a commit apart. */
static void restore_first_process(struct sandbox *sandbox, struct process *process)
{
    if (call_awaits_pid(process->call)) {
        (void)pairing_await(sandbox, process);
    } else if (!call_has_ended(process->call)) {
        process->pid = process->sid = process->call->pid;
        process->refs++;
        group_add(sandbox, process, descriptors_new(sandbox, NULL));
    }
}

static int restore_processes(struct object_reader *reader, struct stored_objects *objects,
                             struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *live = NULL;
    struct sandbox *sandbox = objects->sandbox;
    int more;
    TRY(statement_start(reader->db, &live,
                        "SELECT id FROM process WHERE id BETWEEN ?1 AND ?1 + 4294967295 AND ended_ns IS NULL",
                        CELLS(cell_int(object_id(objects->key, 0))), error));
    while ((more = statement_step(live, error)) > 0 && sandbox->memory < SANDBOX_MEMORY_LIMIT / 2) {
        struct process *process = NULL;
        TRY(objects_load_process(reader, objects, (uint32_t)sqlite3_column_int64(live, 0), &process, error));
        if (process && process->call && !process->pid) {
            restore_first_process(sandbox, process);
        } else if (process) {
            process->refs++;
            group_add(sandbox, process, descriptors_new(sandbox, NULL));
        }
    }
    return MIN(more, 0);
}

static int restore_calls(struct object_reader *reader, struct stored_objects *objects, struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *open = NULL;
    struct sandbox *sandbox = objects->sandbox;
    struct call *call;
    int more;
    TRY(statement_start(reader->db, &open, "SELECT id FROM call WHERE " IN_SANDBOX " AND ended_ns IS NULL",
                        CELLS(cell_int(objects->key)), error));
    while ((more = statement_step(open, error)) > 0)
        TRY(objects_load_call(reader, objects, (uint32_t)sqlite3_column_int64(open, 0), &call, error));
    TRY(more);
    MAP_FOREACH (call, &objects->calls) {
        if (!call->stored_as) {
            call_unref(sandbox->whole);
            sandbox->whole = call_ref(call);
        } else if (sandbox_add_call(sandbox, call) < 0) {
            return error_errno(error, ENOMEM, "calls");
        } else if (call_awaits_pid(call) && !pairing_first_process(sandbox, call)) {
            (void)pairing_announce(sandbox, call, &(struct point){.container = json_str(call->container)});
        }
    }
    return 0;
}

/* Format 2 kept marks and copies of secrets here, and a sandbox of that time has no journal. */
static int restore_format_2(sqlite3 *db, int64_t key, struct sandbox *sandbox, struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *rows = NULL;
    int more;
    TRY(statement_start(db, &rows,
                        "SELECT name, key FROM mark WHERE sandbox = ?1 UNION ALL SELECT NULL, mark FROM "
                        "secret_file WHERE sandbox = ?1",
                        CELLS(cell_int(key)), error));
    while ((more = statement_step(rows, error)) > 0)
        if (sqlite3_column_type(rows, 0) == SQLITE_NULL)
            copies_add(sandbox, (uint64_t)sqlite3_column_int64(rows, 1), WITHHOLD_ALL);
        else
            marks_restore(sandbox, (uint64_t)sqlite3_column_int64(rows, 0),
                          (uint64_t)sqlite3_column_int64(rows, 1), INT64_MAX);
    return more;
}

static int restore_names(sqlite3 *db, int64_t key, struct sandbox *sandbox, struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *rows = NULL;
    int more;
    TRY(statement_start(db, &rows,
                        "SELECT address, name, expires_ns, from_loopback, slot FROM address_name WHERE "
                        "sandbox = ? ORDER BY slot",
                        CELLS(cell_int(key)), error));
    for (int slot = 0; (more = statement_step(rows, error)) > 0; slot++) {
        struct address_name model = {.expires = sqlite3_column_int64(rows, 2),
                                     .from_loopback = sqlite3_column_int(rows, 3),
                                     .changed = sqlite3_column_int(rows, 4) != slot};
        if (ip_parse(column_text(rows, 0), &model.address) == 0)
            names_put(&sandbox->network.names, &model, column_text(rows, 1), sandbox->now);
    }
    return more;
}

int resume_sandbox(sqlite3 *db, int64_t key, struct recorder *recorder, bool whole, json_t **ret_alerts,
                   struct error *error)
{
    struct sandbox *sandbox = recorder->sandbox;
    CLEANUP(object_reader_done) struct object_reader reader = {.db = db};
    CLEANUP(stored_objects_done) struct stored_objects objects = {.sandbox = sandbox, .key = key};
    int64_t row[8];
    TRY(database_integers(db,
                          "SELECT started_ns, seen_ns, dropped, drop_counter, last_row, last_object,"
                          " last_phrase, bytes_sent FROM sandbox WHERE key = ?",
                          CELLS(cell_int(key)), row, COUNT(row), error));
    recorder->key = key;
    recorder->facts_stored = true;
    sandbox->started = recorder->started = row[0];
    sandbox->network.bytes_sent = row[7];
    sandbox->now = row[1];
    sandbox->dropped = (uint64_t)row[2];
    sandbox->drop_counter = (uint32_t)row[3];
    sandbox->events = recorder->last_row = (uint64_t)row[4];
    recorder->last_object = (uint32_t)row[5];
    recorder->last_string = (uint32_t)row[6];
    recorder->string_floor = recorder->last_string + 1;
    if (whole) {
        TRY(objects_load_sandbox(&reader, &objects, error));
        TRY(restore_processes(&reader, &objects, error));
        TRY(restore_names(db, key, sandbox, error));
    }
    TRY(restore_calls(&reader, &objects, error));
    TRY(restore_format_2(db, key, sandbox, error));
    return database_objects(
        db, "SELECT body AS alert_json FROM alert WHERE sandbox = ? AND place IS NULL ORDER BY id",
        CELLS(cell_int(key)), ret_alerts, error);
}

int resume_count_packets(sqlite3 *db, int64_t key, int64_t *ret, struct error *error)
{
    TRY(database_integers(
        db,
        "SELECT stored + folded + consumed + rejected + (SELECT coalesce(sum(lost), 0) FROM gap"
        " WHERE sandbox = key AND cause = ?2) FROM sandbox WHERE key = ?1",
        CELLS(cell_int(key), cell_text(str_of(gap_cause_names[GAP_WORKER_RESTART]))), ret, 1, error));
    return 0;
}

bool resume_has_alert(sqlite3 *db, struct str uuid)
{
    int64_t count;
    return database_integers(db, "SELECT count(*) FROM alert WHERE uuid = ?", CELLS(cell_text(uuid)), &count,
                             1, &(struct error){0}) >= 0 &&
           count;
}

int resume_list_kills(sqlite3 *db, int64_t since, int64_t limit, json_t **ret, struct error *error)
{
    return database_objects(
        db,
        "SELECT coalesce(json_extract(facts, '$.pod_uid'), s.id) AS offender, count(DISTINCT key) AS kills,"
        " max(time_ns) AS last_ns FROM alert JOIN sandbox s ON key = sandbox"
        " WHERE time_ns > ? AND action = 'kill' AND status = 'done' GROUP BY 1 ORDER BY 3 DESC LIMIT ?",
        CELLS(cell_int(since), cell_int(limit)), ret, error);
}
