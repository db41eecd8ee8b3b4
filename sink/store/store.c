#include "store/store.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

#include "store/retention.h"

#define LINGER (250 * MILLISECOND)
#define RETRY_INTERVAL (250 * MILLISECOND)
#define AGE_CHECK_INTERVAL SECOND
/* With work waiting and no commit for this long, the disk counts as failing. */
#define STALL (500 * MILLISECOND)
#define FULL_BATCH (2 * MIB)
#define CONGESTED (5 * MIB)
#define LANE_LIMIT (8 * MIB)
#define WAL_LIMIT ((int64_t)(64 * MIB))
#define PAGE_SIZE 8192

struct queue {
    struct job *head, **tail;
    size_t memory; /* including jobs that the writer has taken and not yet committed */
};

struct store {
    char *path;
    bool patient;
    struct vitals *vitals;
    pthread_t thread;
    _Atomic uint32_t generation;
    counter last_sandbox, last_alert, waiting_since;

    pthread_mutex_t lock;
    pthread_cond_t work, committed;
    struct queue lanes[2];
    struct store_limits limits;
    int64_t submitted_ticket, committed_ticket;
    bool urgent, stopping;
    void (*listener)(void *context);
    void *listener_context;

    /* The writer's own. */
    struct connection connection;
    struct job *taken[2];
    int64_t last_event, wal_size, next_age_check;
    bool failing, lost_file;
};

static void wait_until(struct store *store, pthread_cond_t *condition, int64_t deadline)
{
    pthread_cond_clockwait(condition, &store->lock, CLOCK_MONOTONIC, TIMESPEC(deadline));
}

static int note_wal_size(void *context, sqlite3 *db, const char *name, int pages)
{
    ((struct store *)context)->wal_size = (int64_t)pages * PAGE_SIZE;
    return SQLITE_OK;
}

static int connect_once(struct store *store, struct error *error)
{
    int64_t last[4];
    TRY(database_open_writer(store->path, &store->connection.db, error));
    TRY(database_integers(
        store->connection.db, /* The subqueries only probe the busiest tables for damage. */
        "SELECT last_event, last_sandbox, last_alert,"
        " (SELECT max(id) FROM event) + (SELECT max(id) FROM alert)"
        " + (SELECT count(*) FROM sandbox WHERE (alerts > 0) IN (0, 1) AND ended_ns IS NULL) FROM store",
        NO_CELLS, last, COUNT(last), error));
    sqlite3_wal_hook(store->connection.db, note_wal_size, store);
    store->last_event = MAX(store->last_event, last[0]);
    if (!store->generation) {
        store->last_sandbox = last[1];
        store->last_alert = last[2];
    }
    store->generation++;
    return 0;
}

static int abandon_corrupt_file(struct store *store, struct error *error)
{
    connection_done(&store->connection);
    TRY(database_set_aside(store->path, error));
    store->lost_file = true;
    return 0;
}

static int connect_writer(struct store *store, struct error *error)
{
    int r = connect_once(store, error);
    if (r == -EUCLEAN && !store->patient) {
        TRY(abandon_corrupt_file(store, error));
        r = connect_once(store, error);
    }
    if (r < 0)
        connection_done(&store->connection);
    return r;
}

static void set_failing(struct store *store, const char *cause)
{
    if (cause && !store->failing)
        log_error("cannot store events: %s; detection and response go on", cause);
    else if (!cause && store->failing)
        log_info("storing has resumed");
    store->failing = cause != NULL;
    counter_set(&store->vitals->store_failing, store->failing);
}

static int apply_taken(struct store *store, size_t lanes, int64_t *last_event, struct error *error)
{
    struct connection *connection = &store->connection;
    TRY(database_run(connection->db, "BEGIN IMMEDIATE", error));
    if (store->lost_file)
        TRY(connection_run(connection, PUT_GAP,
                           CELLS(cell_int(0), cell_text(str_of(gap_cause_names[GAP_CORRUPT_STORE])),
                                 cell_int(0), cell_int(clock_wall()), cell_int(0)),
                           error));
    for (size_t lane = 0; lane < lanes; lane++)
        for (const struct job *job = store->taken[lane]; job; job = job->next)
            TRY(job_apply(job, connection, last_event, error));
    return database_execute(
        connection->db, "UPDATE store SET last_event = ?, last_sandbox = ?, last_alert = ?; COMMIT",
        CELLS(cell_int(*last_event), cell_int(store->last_sandbox), cell_int(store->last_alert)), error);
}

static void release_taken(struct store *store, size_t lanes, int64_t ticket)
{
    size_t freed[2] = {0};
    for (size_t lane = 0; lane < lanes; lane++)
        for (struct job *job; (job = store->taken[lane]); free(job)) {
            store->taken[lane] = job->next;
            freed[lane] += job_memory(job);
            job_done(job);
        }
    pthread_mutex_lock(&store->lock);
    store->lanes[LANE_VITAL].memory -= freed[LANE_VITAL];
    store->lanes[LANE_EVENTS].memory -= freed[LANE_EVENTS];
    size_t memory = store->lanes[LANE_VITAL].memory + store->lanes[LANE_EVENTS].memory;
    counter_set(&store->vitals->store_queue_bytes, (int64_t)memory);
    if (lanes == 2)
        store->waiting_since = memory ? clock_steady() : 0;
    store->committed_ticket = ticket;
    pthread_cond_broadcast(&store->committed);
    if (freed[LANE_VITAL] && store->listener)
        store->listener(store->listener_context);
    pthread_mutex_unlock(&store->lock);
}

/* Returns how many lanes may be written. */
static int make_room(struct store *store, const struct store_limits *limits, struct error *error)
{
    sqlite3 *db = store->connection.db;
    int64_t wal_limit =
        limits->max_size ? MIN(WAL_LIMIT, MAX(limits->max_size / 8, (int64_t)MIB)) : WAL_LIMIT;
    int64_t checkpoint_at = MIN(wal_limit / 4, (int64_t)(8 * MIB));
    if (store->wal_size > checkpoint_at || store->failing) {
        int frames = 0, copied = 0;
        /* Our own readers hold the WAL only for moments, which are worth waiting out. */
        sqlite3_busy_timeout(db, store->wal_size > 2 * checkpoint_at ? 50 : 0);
        int code = sqlite3_wal_checkpoint_v2(db, NULL,
                                             store->wal_size > 2 * checkpoint_at || store->failing
                                                 ? SQLITE_CHECKPOINT_TRUNCATE
                                                 : SQLITE_CHECKPOINT_RESTART,
                                             &frames, &copied);
        sqlite3_busy_timeout(db, 200);
        store->wal_size = code == SQLITE_OK ? 0 : store->wal_size;
    }
    if (store->wal_size > wal_limit) {
        error_format(error, "a reader has kept a transaction open until the WAL reached its limit");
        return store->wal_size > 2 * wal_limit ? -EBUSY : 1;
    }
    struct retention retention = {&store->connection, *limits, clock_wall(), store->vitals};
    retention.limits.max_size -= limits->max_size ? MIN(wal_limit, limits->max_size / 2) : 0;
    retention.check_age = clock_steady() >= store->next_age_check;
    TRY(retention_step(&retention, error));
    if (retention.check_age && !retention.removed)
        store->next_age_check = clock_steady() + AGE_CHECK_INTERVAL;
    error_format(error, "the store is over its size, and nothing is left to remove");
    return !retention.over_size ? 2 : retention.removed ? 0 : 1;
}

/* Returns how long to wait before the next round, or 0 to wait for work. */
static int64_t write_round(struct store *store, const struct store_limits *limits, int64_t ticket)
{
    struct error error;
    int r = store->connection.db ? 0 : connect_writer(store, &error);
    if (r == 0)
        r = make_room(store, limits, &error);
    bool catching_up = r == 0;
    size_t lanes = r == 2 ? 2 : 1;
    int64_t last_event = store->last_event;
    bool has_work = store->taken[LANE_VITAL] || (lanes == 2 && store->taken[LANE_EVENTS]) || store->lost_file;
    if (r >= 0 && has_work)
        r = apply_taken(store, lanes, &last_event, &error);
    if (r >= 0) {
        counter_add(&store->vitals->store_rows, last_event - store->last_event);
        store->last_event = last_event;
        store->lost_file = false;
        release_taken(store, lanes, ticket);
    } else if (store->connection.db) {
        sqlite3_exec(store->connection.db, "ROLLBACK", NULL, NULL, NULL);
    }
    if (r == -EUCLEAN && !store->patient && abandon_corrupt_file(store, &error) == 0)
        return 1;
    if (r >= 0 && catching_up) {
        store->waiting_since = clock_steady();
        return 1;
    }
    set_failing(store, r < 0 || lanes == 1 ? error.text : NULL);
    return store->failing ? RETRY_INTERVAL : clock_steady() >= store->next_age_check ? 10 * MILLISECOND : 0;
}

static void take_jobs(struct store *store)
{
    for (size_t lane = 0; lane < 2; lane++) {
        struct job **end = &store->taken[lane];
        while (*end)
            end = &(*end)->next;
        *end = STEAL(store->lanes[lane].head);
        store->lanes[lane].tail = &store->lanes[lane].head;
    }
    store->urgent = false;
}

static void *write_forever(void *context)
{
    struct store *store = context;
    bool last_round = false;
    for (int64_t pause = 1; !last_round || pause == 1;) {
        int64_t deadline = clock_steady() + (pause ? pause : LINGER);
        pthread_mutex_lock(&store->lock);
        while (clock_steady() < deadline && !store->stopping && (store->failing || !store->urgent))
            wait_until(store, &store->work, deadline);
        last_round = store->stopping;
        take_jobs(store);
        struct store_limits limits = store->limits;
        int64_t ticket = store->submitted_ticket;
        pthread_mutex_unlock(&store->lock);
        pause = write_round(store, last_round ? &(struct store_limits){0} : &limits, ticket);
    }
    return NULL;
}

int store_open(const char *path, bool patient, struct vitals *vitals, struct store **ret, struct error *error)
{
    int r = database_inspect(path, error);
    if (r < 0 && r != -ENOENT)
        return r;
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return error_errno(error, ENOMEM, "%s", path);
    *store = (struct store){strdup(path),
                            patient,
                            vitals,
                            .lanes = {{.tail = &store->lanes[0].head}, {.tail = &store->lanes[1].head}},
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .work = PTHREAD_COND_INITIALIZER,
                            .committed = PTHREAD_COND_INITIALIZER};
    r = store->path ? connect_writer(store, error) : error_errno(error, ENOMEM, "%s", path);
    if (r == 0 && (r = pthread_create(&store->thread, NULL, write_forever, store)))
        r = error_errno(error, r, "cannot start the store's thread");
    if (r == 0) {
        *ret = store;
        return 0;
    }
    connection_done(&store->connection);
    free(store->path);
    free(store);
    return r;
}

int store_close(struct store *store)
{
    if (!store)
        return 0;
    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    store->listener = NULL;
    pthread_cond_signal(&store->work);
    pthread_mutex_unlock(&store->lock);
    pthread_join(store->thread, NULL);
    int r = store->taken[LANE_VITAL] || store->taken[LANE_EVENTS] ? -EIO : 0;
    release_taken(store, 2, 0);
    if (store->connection.db)
        sqlite3_db_config(store->connection.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    connection_done(&store->connection);
    free(store->path);
    free(store);
    return r;
}

void store_set_limits(struct store *store, const struct store_limits *limits)
{
    pthread_mutex_lock(&store->lock);
    store->limits = *limits;
    pthread_mutex_unlock(&store->lock);
}

void store_on_commit(struct store *store, void (*listener)(void *context), void *context)
{
    pthread_mutex_lock(&store->lock);
    store->listener = listener;
    store->listener_context = context;
    pthread_mutex_unlock(&store->lock);
}

const char *store_path(const struct store *store)
{
    return store->path;
}

uint32_t store_generation(const struct store *store)
{
    return atomic_load_explicit(&store->generation, memory_order_relaxed);
}

int64_t store_new_sandbox_key(struct store *store)
{
    return ++store->last_sandbox;
}

int64_t store_new_alert_place(struct store *store)
{
    return ++store->last_alert;
}

int64_t store_last_alert_place(const struct store *store)
{
    return store->last_alert;
}

int64_t store_submit(struct store *store, enum lane lane, struct job *job)
{
    struct queue *queue = &store->lanes[lane];
    struct job *queued = job->statements.failed || job->rows.failed ? NULL : malloc(sizeof *queued);
    int64_t ticket = -ENOBUFS;
    pthread_mutex_lock(&store->lock);
    while (store->patient && queue->memory > CONGESTED && !store->vitals->store_failing)
        wait_until(store, &store->committed, clock_steady() + LINGER);
    if (queued && queue->memory < LANE_LIMIT) {
        *queued = *job;
        *job = (struct job){0};
        *queue->tail = queued;
        queue->tail = &queued->next;
        queue->memory += job_memory(queued);
        counter_add(&store->vitals->store_queue_bytes, (int64_t)job_memory(queued));
        ticket = ++store->submitted_ticket;
        if (!store->waiting_since)
            store->waiting_since = clock_steady();
        if (!store->urgent && ((queued->urgent && !store->patient) || queue->memory > FULL_BATCH)) {
            store->urgent = true;
            pthread_cond_signal(&store->work);
        }
    }
    pthread_mutex_unlock(&store->lock);
    if (ticket < 0)
        free(queued);
    job_done(job);
    return ticket;
}

enum congestion store_congestion(struct store *store)
{
    size_t queued = (size_t)atomic_load_explicit(&store->vitals->store_queue_bytes, memory_order_relaxed);
    if (queued <= CONGESTED || store->vitals->store_failing || clock_steady() - store->waiting_since > STALL)
        return SLOW_NOBODY;
    return queued > LANE_LIMIT - MIB ? SLOW_EVERYONE : SLOW_HEAVY_SENDERS;
}

void store_await(struct store *store, int64_t ticket, int64_t deadline)
{
    pthread_mutex_lock(&store->lock);
    while (store->committed_ticket < ticket && clock_steady() < deadline)
        wait_until(store, &store->committed, deadline);
    pthread_mutex_unlock(&store->lock);
}

void store_host_gap(struct store *store, enum gap_cause cause, int64_t lost)
{
    struct job job = {0};
    int64_t now = clock_wall();
    counter_add(&store->vitals->gaps[cause], 1);
    job_add(&job, PUT_GAP,
            CELLS(cell_int(0), cell_text(str_of(gap_cause_names[cause])), cell_int(now - now % MINUTE),
                  cell_int(now), cell_int(lost)));
    store_submit(store, LANE_VITAL, &job);
}
