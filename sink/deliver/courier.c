#include "deliver/courier.h"

#include <pthread.h>
#include <sodium.h>
#include <stdio.h>

#include "deliver/formats.h"
#include "deliver/parcel.h"
#include "store/history.h"

#define FIRST_BACKOFF (250 * MILLISECOND)
#define LONGEST_BACKOFF (15 * SECOND)
#define PAUSED_INTERVAL (30 * SECOND)
#define IDLE_INTERVAL SECOND
#define SCAN_LIMIT 20000

struct place {
    int64_t alert, event;
};

struct courier {
    struct couriers *all;
    const struct output *output;
    struct output_vitals *vitals;
    pthread_t thread;
    bool started;
    atomic_bool failing;

    struct client client;
    sqlite3 *db;
    uint32_t generation;
    char store_id[32];
    bool prepared;
    struct parcel parcel;
    struct place settled, loaded; /* before and after the parcel */
    int64_t backoff, next_heartbeat, scanned;
};

struct couriers {
    struct store *store;
    struct vitals *vitals;
    int64_t heartbeat;
    pthread_cond_t news;
    uint64_t commits;
    bool stopping;
    size_t count;
    struct courier items[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct cell name_cell(const struct courier *courier)
{
    return cell_text(str_of(courier->output->name));
}

/* Commits the job, so that our next look at the store shows it. */
static void commit(struct courier *courier, struct job *job)
{
    job->urgent = true;
    int64_t ticket = store_submit(courier->all->store, LANE_VITAL, job);
    store_await(courier->all->store, ticket, clock_steady() + 250 * MILLISECOND);
}

static int open_store(struct courier *courier, struct error *error)
{
    struct store *store = courier->all->store;
    uint32_t generation = store_generation(store);
    STATEMENT_AUTO sqlite3_stmt *row = NULL;
    struct job job = {0};
    if (courier->db && courier->generation == generation)
        return 0;
    job_add(&job, ADD_OUTPUT, CELLS(name_cell(courier), cell_int(courier->settled.alert)));
    commit(courier, &job);
    sqlite3_close_v2(STEAL(courier->db));
    DATABASE_AUTO sqlite3 *db = NULL;
    TRY(database_open_reader(store_path(store), &db, error));
    TRY(database_run(db, "PRAGMA cache_size = -256", error));
    TRY(statement_start(db, &row, "SELECT alert, event, id FROM output, store WHERE name = ?",
                        CELLS(name_cell(courier)), error));
    int found = statement_step(row, error);
    if (found <= 0)
        return found < 0 ? found : error_set(error, "the store is not being written");
    courier->settled = courier->loaded =
        (struct place){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
    str_copy(courier->store_id, sizeof courier->store_id, column_text(row, 2));
    courier->generation = generation;
    courier->db = STEAL(db);
    return 0;
}

static int load_alerts(struct courier *courier, struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *rows = NULL;
    int more = 0;
    TRY(statement_start(courier->db, &rows,
                        "SELECT place, json_set(body, '$.count', count) FROM rejection"
                        " JOIN alert USING (place) WHERE rejection.output = ?1 AND resend"
                        " UNION ALL SELECT * FROM (SELECT place, json_set(body, '$.count', count)"
                        " FROM alert WHERE place > ?2 ORDER BY place LIMIT 1000)",
                        CELLS(name_cell(courier), cell_int(courier->loaded.alert)), error));
    while (!parcel_is_full(&courier->parcel, courier->output) && (more = statement_step(rows, error)) > 0) {
        JSON_AUTO json_t *alert = json_parse(column_text(rows, 1));
        int64_t place = sqlite3_column_int64(rows, 0);
        if (alert && output_wants(courier->output, alert) &&
            parcel_add_alert(&courier->parcel, courier->output, alert, place) < 0)
            return error_errno(error, ENOMEM, "cannot load alerts");
        courier->loaded.alert = MAX(courier->loaded.alert, place);
    }
    return MIN(more, 0);
}

static const char *dataset_of(const struct output *output, const struct event *event)
{
    CLEANUP(arena_done) struct arena scratch = {0};
    unsigned type = event->type;
    if (output->ships_processes && (event_type_is_exec(type) || type == EVT_CLONE || type == EVT_PROCEXIT))
        return "processes";
    if (output->ships_sandboxes &&
        (type == EVT_SANDBOX_START || type == EVT_SANDBOX_END || type == EVT_CONTAINER || type == EVT_GAP))
        return "sandboxes";
    return output->shipped_events &&
                   condition_holds(output->shipped_events, &(struct evaluation){event, &scratch})
               ? "events"
               : NULL;
}

static int load_event(void *context, struct event *event, int64_t sandbox)
{
    struct courier *courier = context;
    const struct output *output = courier->output;
    const char *dataset = dataset_of(output, event);
    char id[64], sandbox_uid[64];
    if (dataset) {
        snprintf(id, sizeof id, "%s-%" PRIu64, courier->store_id, event->number);
        snprintf(sandbox_uid, sizeof sandbox_uid, "%s-s%" PRId64, courier->store_id, sandbox);
        if (parcel_add(&courier->parcel, output,
                       format_event_ecs(event, dataset, output->hostname, id, sandbox_uid), str_of(id),
                       dataset, event->time, 0) < 0)
            return 1;
    }
    courier->loaded.event = (int64_t)event->number;
    return parcel_is_full(&courier->parcel, output) || ++courier->scanned >= SCAN_LIMIT;
}

static void load_heartbeat(struct courier *courier)
{
    const struct vitals *vitals = courier->all->vitals;
    struct error message;
    error_format(&message, "sandwatch is alive, watching %" PRId64 " sandboxes; %" PRId64 " are unwatched%s",
                 (int64_t)vitals->watched, (int64_t)vitals->unwatched,
                 vitals->store_failing ? "; the store is failing" : "");
    JSON_AUTO json_t *alert = alert_of_our_own("heartbeat", PRIORITY_INFORMATIONAL, ACTION_ALERT,
                                               message.text, courier->output->hostname);
    /* The interval starts once it has been sent, or else a slow receiver would get nothing but heartbeats. */
    if (parcel_add_alert(&courier->parcel, courier->output, alert, 0) == 0)
        courier->next_heartbeat = INT64_MAX;
}

static int load(struct courier *courier, struct error *error)
{
    if (courier->all->heartbeat && clock_steady() >= courier->next_heartbeat) {
        load_heartbeat(courier);
        return 0;
    }
    TRY(open_store(courier, error));
    TRY(load_alerts(courier, error));
    if (!output_ships_history(courier->output) || parcel_is_full(&courier->parcel, courier->output))
        return 0;
    courier->scanned = 0;
    return history_walk(courier->db, &(struct history_filter){.after = courier->loaded.event},
                        &(struct history_visitor){load_event, .context = courier}, error);
}

static void settle(struct courier *courier)
{
    struct job job = {0};
    const struct record *record;
    bool resent = false;
    for (size_t i = 0; (record = parcel_record(&courier->parcel, i)); i++) {
        bool rejected = record->state == RECORD_REJECTED;
        counter_add(rejected ? &courier->vitals->set_aside : &courier->vitals->delivered, 1);
        resent |= record->place && record->place <= courier->settled.alert;
        if (rejected)
            log_warning("output %s rejected %s (%s)", courier->output->name, record->id.ptr,
                        record->reason ? record->reason : "");
        if (rejected && record->place)
            job_add(&job, PUT_REJECTION,
                    CELLS(name_cell(courier), cell_int(record->place), cell_int(clock_wall()),
                          cell_text(str_of(record->reason))));
        else if (rejected)
            store_host_gap(courier->all->store, GAP_UNDELIVERED, 1);
        else if (record->place && record->place <= courier->settled.alert)
            job_add(&job, CLEAR_REJECTION, CELLS(name_cell(courier), cell_int(record->place)));
    }
    parcel_done(&courier->parcel);
    if (courier->next_heartbeat == INT64_MAX)
        courier->next_heartbeat = clock_steady() + courier->all->heartbeat;
    courier->settled = courier->loaded;
    if (courier->db)
        job_add(
            &job, PUT_OUTPUT,
            CELLS(name_cell(courier), cell_int(courier->settled.alert), cell_int(courier->settled.event)));
    if (resent)
        commit(courier, &job);
    else
        store_submit(courier->all->store, LANE_VITAL, &job);
}

/* Returns how long to wait. */
static int64_t note_attempt(struct courier *courier, const struct attempt *attempt)
{
    bool failed = attempt->verdict != VERDICT_PROGRESS, paused = attempt->verdict == VERDICT_PAUSE;
    if (courier->client.cancelled)
        return 0;
    if (failed && (!courier->failing || paused != courier->vitals->paused))
        log_warning("output %s is %s: %s; its alerts are kept", courier->output->name,
                    paused ? "paused" : "failing", attempt->problem.text);
    else if (!failed && courier->failing)
        log_info("output %s is working again", courier->output->name);
    courier->failing = failed;
    counter_set(&courier->vitals->paused, paused);
    counter_add(&courier->vitals->failures, failed);
    pthread_mutex_lock(&lock);
    str_copy(courier->vitals->last_error, sizeof courier->vitals->last_error,
             str_of(failed ? attempt->problem.text : ""));
    pthread_mutex_unlock(&lock);
    courier->backoff =
        failed ? MIN(MAX(courier->backoff * 2, FIRST_BACKOFF), paused ? PAUSED_INTERVAL : LONGEST_BACKOFF)
               : 0;
    int64_t jittered = courier->backoff / 2 +
                       randombytes_uniform((uint32_t)(courier->backoff / 2 / MICROSECOND) + 1) * MICROSECOND;
    return failed ? MAX(jittered, attempt->retry_after) : 0;
}

/* Returns how long to wait, or -1 to wait for news. */
static int64_t work(struct courier *courier)
{
    struct attempt attempt = {VERDICT_PROGRESS};
    if (!courier->parcel.records.len && load(courier, &attempt.problem) < 0) {
        parcel_done(&courier->parcel);
        courier->loaded = courier->settled;
        attempt.verdict = VERDICT_RETRY;
        return MIN(note_attempt(courier, &attempt), IDLE_INTERVAL);
    }
    if (!courier->parcel.records.len) {
        if (courier->failing)
            note_attempt(courier, &attempt);
        if (courier->loaded.alert == courier->settled.alert &&
            courier->loaded.event == courier->settled.event)
            return -1;
        settle(courier);
        return 0;
    }
    if (!courier->prepared)
        receiver_prepare(&courier->client, &attempt);
    courier->prepared = attempt.verdict == VERDICT_PROGRESS;
    if (courier->prepared)
        parcel_send(&courier->parcel, &courier->client, &attempt);
    if (parcel_is_settled(&courier->parcel))
        settle(courier);
    return note_attempt(courier, &attempt);
}

static void *deliver_forever(void *context)
{
    struct courier *courier = context;
    struct couriers *all = courier->all;
    pthread_mutex_lock(&lock);
    while (!all->stopping) {
        uint64_t commits = all->commits;
        pthread_mutex_unlock(&lock);
        int64_t wait = work(courier),
                idle = all->heartbeat ? MIN(all->heartbeat, IDLE_INTERVAL) : IDLE_INTERVAL;
        int64_t deadline = clock_steady() + (wait < 0 ? idle : wait);
        pthread_mutex_lock(&lock);
        do
            counter_set(&courier->vitals->waiting,
                        courier->generation ? store_last_alert_place(all->store) - courier->settled.alert
                                            : 1);
        while (!all->stopping && (wait >= 0 || commits == all->commits) && clock_steady() < deadline &&
               pthread_cond_clockwait(&all->news, &lock, CLOCK_MONOTONIC, TIMESPEC(deadline)) == 0);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void on_commit(void *context)
{
    struct couriers *couriers = context;
    pthread_mutex_lock(&lock);
    couriers->commits++;
    pthread_cond_broadcast(&couriers->news);
    pthread_mutex_unlock(&lock);
}

static void claim_vitals(struct courier *courier)
{
    struct output_vitals *vitals = courier->vitals;
    pthread_mutex_lock(&lock);
    if (strncmp(vitals->name, courier->output->name, sizeof vitals->name) != 0)
        vitals->delivered = vitals->failures = vitals->set_aside = 0;
    vitals->paused = vitals->last_error[0] = 0;
    str_copy(vitals->name, sizeof vitals->name, str_of(courier->output->name));
    pthread_mutex_unlock(&lock);
}

void output_vitals_name(const struct output_vitals *vitals, char *name, size_t size)
{
    pthread_mutex_lock(&lock);
    str_copy(name, size, str_of(vitals->name));
    pthread_mutex_unlock(&lock);
}

/* A new output starts with the next alert. One that is no longer configured stops holding back retention. */
static void register_outputs(const struct outputs *outputs, struct store *store)
{
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *names = json_array();
    struct job job = {0};
    for (size_t i = 0; i < outputs->count; i++) {
        json_array_append_new(names, json_text(str_of(outputs->items[i].name)));
        job_add(&job, ADD_OUTPUT,
                CELLS(cell_text(str_of(outputs->items[i].name)), cell_int(store_last_alert_place(store))));
    }
    json_add(&text, names);
    if (!text.failed)
        job_add(&job, KEEP_OUTPUTS, CELLS(cell_text(buf_str(&text))));
    store_submit(store, LANE_VITAL, &job);
}

int couriers_start(const struct outputs *outputs, int64_t heartbeat, struct store *store,
                   struct vitals *vitals, struct couriers **ret, struct error *error)
{
    struct couriers *couriers = calloc(1, sizeof *couriers + outputs->count * sizeof *couriers->items);
    int r = 0;
    if (!couriers)
        return error_errno(error, ENOMEM, "cannot start the outputs");
    *couriers = (struct couriers){store, vitals, heartbeat, .news = PTHREAD_COND_INITIALIZER};
    register_outputs(outputs, store);
    store_on_commit(store, on_commit, couriers);
    for (size_t i = 0; i < outputs->count && r == 0; i++) {
        struct courier *courier = &couriers->items[couriers->count++];
        *courier = (struct courier){couriers, &outputs->items[i], &vitals->outputs[i],
                                    .settled.alert = store_last_alert_place(store)};
        courier->loaded = courier->settled;
        claim_vitals(courier);
        r = client_init(&courier->client, courier->output);
        r = r < 0 ? r : -pthread_create(&courier->thread, NULL, deliver_forever, courier);
        courier->started = r == 0;
    }
    counter_set(&vitals->output_count, (int64_t)couriers->count);
    if (r < 0) {
        couriers_stop(couriers, 0);
        return error_errno(error, r, "cannot start the outputs");
    }
    *ret = couriers;
    return 0;
}

void couriers_stop(struct couriers *couriers, int64_t grace)
{
    if (!couriers)
        return;
    int64_t deadline = clock_steady() + grace;
    struct courier *courier, *end = couriers->items + couriers->count;
    if (grace) /* so that each has counted what is waiting for it */
        store_await(couriers->store, store_submit(couriers->store, LANE_VITAL, &(struct job){.urgent = true}),
                    deadline);
    for (courier = couriers->items; grace && courier < end; courier++)
        do
            clock_sleep(10 * MILLISECOND);
        while (courier->vitals->waiting && !courier->failing && clock_steady() < deadline);
    store_on_commit(couriers->store, NULL, NULL);
    pthread_mutex_lock(&lock);
    couriers->stopping = true;
    pthread_cond_broadcast(&couriers->news);
    pthread_mutex_unlock(&lock);
    for (courier = couriers->items; courier < end; courier++)
        client_cancel(&courier->client);
    for (courier = couriers->items; courier < end; courier++) {
        if (courier->started)
            pthread_join(courier->thread, NULL);
        client_done(&courier->client);
        parcel_done(&courier->parcel);
        sqlite3_close_v2(courier->db);
    }
    free(couriers);
}

void couriers_resend(struct couriers *couriers, struct str output)
{
    struct job job = {.urgent = true};
    job_add(&job, RESEND_REJECTIONS, CELLS(cell_text(output.ptr ? output : STR(""))));
    store_submit(couriers->store, LANE_VITAL, &job);
}
