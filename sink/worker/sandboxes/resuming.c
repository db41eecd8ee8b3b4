#include "worker/sandboxes/resuming.h"

#include "store/resume.h"
#include "worker/alerts/offenders.h"
#include "worker/alerts/outcomes.h"
#include "worker/calls/recent.h"
#include "worker/clock.h"
#include "worker/sandboxes/legacies.h"
#include "worker/sandboxes/sandboxes.h"

static int resume_one(struct worker *worker, sqlite3 *db, int64_t key, int64_t token, struct error *error)
{
    JSON_AUTO json_t *alerts = NULL;
    /* A replay that was cut short leaves sandboxes with no token. Real ones are positive. */
    struct worker_sandbox *sandbox =
        sandboxes_add(worker, token && !map_get(&worker->sandboxes, (uint64_t)token) ? token : -key);
    if (!sandbox)
        return error_errno(error, ENOMEM, "sandboxes");
    sandbox->piped.begun = true;
    worker_sandbox_enter(sandbox);
    int r = resume_sandbox(db, key, &sandbox->piped.recorder, sandbox->token != worker->counters->suspect,
                           &alerts, error);
    sandbox->events_counted = sandbox->piped.tracked.events;
    for (size_t i = 0; sandbox_call_at(&sandbox->piped.tracked, i); i++)
        (void)recent_add(sandbox, sandbox_call_at(&sandbox->piped.tracked, i));
    /* The clock may have been set back since. */
    sandbox->last_stored = sandbox->piped.tracked.now = MIN(sandbox->piped.tracked.now, worker_now(worker));
    for (size_t i = 0; i < json_array_size(alerts); i++)
        outcomes_inherit(sandbox, json_incref(json_at(json_array_get(alerts, i), "alert")), ALREADY_STORED);
    worker_sandbox_leave(sandbox);
    return r;
}

static int reconcile(struct worker *worker, sqlite3 *db, struct ledger_entry *entry, struct error *error)
{
    struct worker_sandbox *sandbox = map_get(&worker->sandboxes, (uint64_t)entry->token);
    int64_t accounted;
    TRY(resume_count_packets(db, entry->key, &accounted, error));
    int64_t lost = MAX(entry->taken - accounted, 0);
    if (!sandbox && !entry->closing_sequence && lost) { /* the store has yet to hear of it */
        sandbox = sandboxes_add(worker, entry->token);
        if (sandbox)
            sandbox->piped.recorder.key = entry->key;
    }
    if (sandbox && sandbox->piped.recorder.key == entry->key) {
        sandbox->ledger_entry = entry;
        sandbox->lost_packets = lost;
        entry->closing_sequence = 0;
        return 0;
    }
    if (lost) {
        counter_add(&worker->counters->gaps[GAP_WORKER_RESTART], 1);
        store_host_gap(worker->pipeline.store, GAP_WORKER_RESTART, lost, 0);
    }
    entry->token = 0;
    return 0;
}

/* `db` is NULL if the store cannot be read. */
static void recover_alert(struct worker *worker, sqlite3 *db, const json_t *record)
{
    json_t *alert = json_at(record, "alert");
    int64_t token = json_int_at(record, "token");
    if (db && resume_has_alert(db, json_str_at(alert, "uuid")))
        return;
    struct worker_sandbox *sandbox = map_get(&worker->sandboxes, (uint64_t)token);
    if (!sandbox && !(sandbox = sandboxes_add(worker, token)))
        return;
    struct sandbox *tracked = &sandbox->piped.tracked;
    if (!sandbox->piped.recorder.key)
        sandbox->piped.recorder.key = json_int_at(record, "key");
    if (!tracked->id[0]) {
        str_copy(tracked->id, sizeof tracked->id, json_str_at(alert, "sandbox.id"));
        tracked->verified = json_is_true(json_at(alert, "sandbox.verified"));
    }
    outcomes_inherit(sandbox, json_incref(alert), (uint64_t)json_int_at(record, "row"));
}

static void recover_alerts(struct worker *worker)
{
    JSON_AUTO json_t *records = ledger_take_records(worker->ledger);
    DATABASE_AUTO sqlite3 *db = NULL;
    if (json_array_size(records) && store_was_reached(worker->pipeline.store))
        (void)database_open_reader(store_path(worker->pipeline.store), &db, &(struct error){0});
    for (size_t i = 0; i < json_array_size(records); i++)
        recover_alert(worker, db, json_array_get(records, i));
}

static int resume_all(struct worker *worker, struct error *error)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    JSON_AUTO json_t *open = NULL;
    struct ledger_entry *entry;
    struct worker_sandbox *sandbox;
    const json_t *row;
    size_t i;
    if (!store_was_reached(worker->pipeline.store))
        return error_set(error, "it cannot be opened yet");
    TRY(database_open_reader(store_path(worker->pipeline.store), &db, error));
    TRY(resume_list(db, &open, error));
    TRY(offenders_restore(worker, db, error));
    TRY(legacies_restore(worker, db, error));
    json_array_foreach (open, i, row)
        TRY(resume_one(worker, db, json_int_at(row, "key"), json_int_at(row, "token"), error));
    for (size_t cursor = 0; (entry = ledger_next(worker->ledger, &cursor));)
        TRY(reconcile(worker, db, entry, error));
    MAP_FOREACH (sandbox, &worker->sandboxes) {
        int64_t key = sandbox->piped.recorder.key, accounted;
        if (sandbox->ledger_entry)
            continue;
        TRY(resume_count_packets(db, key, &accounted, error));
        sandbox->ledger_entry = ledger_add(worker->ledger, sandbox->token, key, accounted);
    }
    return 0;
}

int resuming_run(struct worker *worker, struct error *error)
{
    struct ledger_entry *entry;
    struct worker_sandbox *sandbox;
    for (size_t cursor = 0; (entry = ledger_next(worker->ledger, &cursor));)
        if (entry->judged != entry->taken)
            (void)map_put_number(&worker->interrupted, (uint64_t)entry->token, 1);
    int r = resume_all(worker, error);
    recover_alerts(worker);
    if (r == 0)
        return 0;
    /* With nothing to set it against, the ledger starts afresh. */
    for (size_t cursor = 0; (entry = ledger_next(worker->ledger, &cursor));)
        entry->token = 0;
    MAP_FOREACH (sandbox, &worker->sandboxes)
        sandbox->ledger_entry = NULL;
    return r;
}
