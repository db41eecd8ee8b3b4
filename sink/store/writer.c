#include "store/writer.h"

#include "base/units.h"

#define AT_ONCE 1
#define AGE_CHECK_INTERVAL SECOND
#define PAGE_SIZE 8192
#define WAL_LIMIT ((int64_t)(64 * MIB))
#define RESERVE ((int64_t)(4 * MIB))
/* Free room within the file that events leave for alerts. */
#define HEADROOM ((int64_t)(512 * KIB))
/* A full disk never makes us shrink the store below this. */
#define SMALLEST_STORE ((int64_t)(2 * MIB))
/* Of jobs in one transaction. On a full disk the WAL cannot grow, so it takes fewer. */
#define BATCH ((int64_t)(4 * MIB))
#define SMALL_BATCH ((int64_t)(128 * KIB))

/* How many bytes of jobs this round may write, and why no more. */
struct allowance {
    int64_t events, minor_alerts, essentials;
    const char *cause;
};

void host_gap_merge(struct host_gap *into, const struct host_gap *gap)
{
    into->from = into->to ? into->from : gap->from;
    into->to = MAX(into->to, gap->to);
    into->lost += gap->lost;
    into->alerts += gap->alerts;
}

static void note_host_gap(struct writer *writer, enum gap_cause cause, struct host_gap gap)
{
    gap.to = clock_wall();
    counter_add(&writer->counters->gaps[cause], 1);
    host_gap_merge(&writer->gaps[cause], &gap);
}

void writer_init(struct writer *writer)
{
    struct counters *counters = writer->counters;
    writer->generation = 1;
    writer->last_sandbox = counters->last_sandbox_key;
    writer->space = SPACE_NONE;
    writer->retention = (struct retention){.statements = &writer->statements, .counters = counters};
    if (counters->unstored_alerts > 0) /* they went with the worker before us */
        note_host_gap(writer, GAP_UNDELIVERED,
                      (struct host_gap){.from = clock_wall(),
                                        .lost = counters->unstored_alerts,
                                        .alerts = counters->unstored_alerts});
}

static int note_wal_size(void *context, sqlite3 *db, const char *name, int pages)
{
    ((struct writer *)context)->wal_size = (int64_t)pages * PAGE_SIZE;
    return SQLITE_OK;
}

static void raise_to(counter *number, int64_t least)
{
    for (int64_t seen = *number; seen < least && !atomic_compare_exchange_weak(number, &seen, least);)
        ;
}

static int connect_once(struct writer *writer, struct error *error)
{
    int64_t last[4];
    statements_done(&writer->statements);
    if (!writer->blocking)
        space_open(&writer->space, writer->path);
    TRY(database_open_writer(writer->path, &writer->counters->worker_beat, &writer->statements.db, error));
    /* The subqueries only probe the busiest tables for damage. */
    TRY(database_integers(
        writer->statements.db,
        "SELECT last_event, last_sandbox, last_alert,"
        " (SELECT max(id) FROM event) + (SELECT max(id) FROM alert)"
        " + (SELECT count(*) FROM sandbox WHERE (alerts > 0) IN (0, 1) AND ended_ns IS NULL) FROM store",
        NO_CELLS, last, COUNT(last), error));
    sqlite3_wal_hook(writer->statements.db, note_wal_size, writer);
    writer->last_event = MAX(writer->last_event, last[0]);
    raise_to(&writer->last_sandbox, last[1]);
    raise_to(&writer->last_alert, last[2]);
    return 0;
}

static int abandon_corrupt_file(struct writer *writer, struct error *error)
{
    statements_done(&writer->statements);
    retention_done(&writer->retention);
    closep(&writer->space.file);
    TRY(database_set_aside(writer->path, error));
    note_host_gap(writer, GAP_CORRUPT_STORE, (struct host_gap){.from = 0});
    writer->generation += writer->connections > 0;
    return 0;
}

int writer_connect(struct writer *writer, struct error *error)
{
    int r = connect_once(writer, error);
    if (r == -EUCLEAN && !writer->blocking) {
        TRY(abandon_corrupt_file(writer, error));
        r = connect_once(writer, error);
    }
    while (r == -ENOSPC && space_release(&writer->space))
        r = connect_once(writer, error);
    if (r < 0) {
        statements_done(&writer->statements);
        return r;
    }
    if (!writer->counters->store_known && !writer->blocking) /* the disk may fill before the first round */
        space_fill_reserve(&writer->space, RESERVE);
    /* Within one run of the daemon, the counters have the same count. */
    if (!writer->counters->store_known && writer->space.tallied) {
        counter_add(&writer->counters->unstored_alerts, writer->space.tallied);
        log_warning("%" PRId64 " alerts could not be stored before the last stop", writer->space.tallied);
        note_host_gap(writer, GAP_UNDELIVERED,
                      (struct host_gap){.from = clock_wall(),
                                        .lost = writer->space.tallied,
                                        .alerts = writer->space.tallied});
    }
    raise_to(&writer->counters->last_sandbox_key, writer->last_sandbox);
    counter_set(&writer->counters->store_known, true);
    writer->connections++;
    return 0;
}

static void checkpoint(struct writer *writer, int64_t wal_limit)
{
    sqlite3 *db = writer->statements.db;
    int64_t threshold = MIN(wal_limit / 4, (int64_t)(8 * MIB));
    bool is_late = writer->wal_size > 2 * threshold;
    if (writer->wal_size <= threshold && !(writer->wal_size && (writer->failing || writer->disk_is_full)))
        return;
    /* Our own readers hold the WAL only for moments, which are worth waiting out. */
    sqlite3_busy_timeout(db, is_late || writer->disk_is_full ? 50 : 0);
    /* On a full disk, the blocks that the WAL has are all that it can get. */
    int mode = is_late && !writer->disk_is_full ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_RESTART;
    int code = sqlite3_wal_checkpoint_v2(db, NULL, mode, NULL, NULL);
    if (code == SQLITE_OK)
        writer->wal_size = 0;
    else if (code == SQLITE_FULL)
        space_release(&writer->space);
}

static int64_t waiting_size(const struct writer *writer)
{
    int64_t size = 0;
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        for (const struct job *job = writer->waiting[lane]; job && size < BATCH; job = job->next)
            size += job_stored_size(job);
    return size;
}

/* Estimates of a job's size can be low by half. */
static void probe_disk(struct writer *writer, struct store_usage usage, int64_t reserve)
{
    if (writer->blocking || writer->essentials_only)
        return;
    int64_t wanted = usage.used + 2 * waiting_size(writer) + HEADROOM;
    writer->disk_is_full = !space_allocate(&writer->space, usage.total) ||
                           !space_fill_reserve(&writer->space, reserve) ||
                           !space_allocate(&writer->space, wanted);
}

static int run_retention(struct writer *writer, struct store_limits limits, struct error *error)
{
    struct retention *retention = &writer->retention;
    retention->limits = limits;
    retention->now = clock_wall();
    retention->check_age = clock_steady() >= writer->next_age_check;
    TRY(retention_step(retention, error));
    if (retention->check_age && !retention->removed)
        writer->next_age_check = clock_steady() + AGE_CHECK_INTERVAL;
    writer->made_progress = retention->removed;
    return 0;
}

/* A file from an earlier release cannot give pages back until it has been rebuilt, once. */
static int rebuild_file(struct writer *writer, struct error *error)
{
    sqlite3 *db = writer->statements.db;
    struct error cause;
    if (clock_steady() < writer->next_rebuild)
        return 0;
    writer->next_rebuild = clock_steady() + HOUR;
    if (database_run(db, "PRAGMA temp_store = FILE; PRAGMA auto_vacuum = INCREMENTAL; VACUUM", &cause) < 0)
        log_warning("cannot shrink the store to max_size: %s", cause.text);
    return database_run(db, "PRAGMA temp_store = MEMORY", error);
}

/* For when max_size has been lowered. It gives back a slice at a time. */
static int shrink_file(struct writer *writer, struct store_usage usage, int64_t ceiling, struct error *error)
{
    sqlite3 *db = writer->statements.db;
    int64_t can_give_back;
    if (usage.used > ceiling || usage.total - ceiling < ceiling / 64 || writer->disk_is_full)
        return 0;
    TRY(database_integers(db, "PRAGMA auto_vacuum", NO_CELLS, &can_give_back, 1, error));
    TRY(can_give_back ? database_run(db, "PRAGMA incremental_vacuum(128)", error)
                      : rebuild_file(writer, error));
    if (sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) == SQLITE_OK)
        writer->wal_size = 0;
    writer->retention.removed |= can_give_back;
    return 0;
}

/* Retention aims a little below the size at which events must wait, so that they seldom do. */
static int make_room(struct writer *writer, const struct store_limits *limits, struct allowance *ret,
                     struct error *error)
{
    int64_t most = limits->max_size;
    int64_t wal_limit = most ? MIN(WAL_LIMIT, MAX(most / 8, (int64_t)MIB)) : WAL_LIMIT;
    int64_t reserve = most ? MIN(RESERVE, most / 16) : RESERVE;
    int64_t ceiling = most ? most - MIN(wal_limit, most / 2) - reserve : INT64_MAX;
    struct store_limits aim = *limits;
    struct store_usage usage;
    checkpoint(writer, wal_limit);
    sqlite3_busy_timeout(writer->statements.db, 200);
    if (writer->wal_size > wal_limit) {
        *ret = (struct allowance){.minor_alerts = writer->wal_size > 2 * wal_limit ? 0 : BATCH,
                                  .essentials = writer->wal_size > 3 * wal_limit ? 0 : BATCH,
                                  .cause =
                                      "a reader has kept a transaction open until the WAL reached its limit"};
        return 0;
    }
    TRY(store_measure(writer->statements.db, &usage, error));
    probe_disk(writer, usage, reserve);
    aim.max_size = ceiling - ceiling / 16;
    if (writer->disk_is_full)
        aim.max_size =
            MIN(aim.max_size, MAX(usage.total - MAX(usage.total / 32, 2 * HEADROOM), SMALLEST_STORE));
    if (!writer->essentials_only)
        TRY(run_retention(writer, aim, error));
    TRY(store_measure(writer->statements.db, &usage, error));
    counter_set(&writer->counters->store_bytes, usage.used);
    TRY(shrink_file(writer, usage, ceiling, error));
    *ret = (struct allowance){.events = MIN(ceiling - usage.used, MIN(BATCH, wal_limit / 4)),
                              .minor_alerts = BATCH,
                              .essentials = BATCH,
                              .cause = "the store is over its size, and nothing is left to remove"};
    if (writer->disk_is_full) {
        int64_t spare =
            writer->essentials_only ? 0 : MIN((usage.total - usage.used - HEADROOM) / 2, SMALL_BATCH);
        *ret = (struct allowance){.events = MIN(ret->events, spare),
                                  .minor_alerts = spare,
                                  .essentials = SMALL_BATCH,
                                  .cause = "the disk is full"};
    }
    return 0;
}

static bool has_host_gaps(const struct writer *writer)
{
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        if (writer->gaps[cause].to)
            return true;
    return false;
}

/* Jobs of one kind keep their order, and the last of them may overdraw the allowance. */
static bool fits(struct allowance *left, enum lane lane, const struct job *job)
{
    int64_t *bytes = job->rank >= RANK_GRAVE ? &left->essentials : &left->minor_alerts;
    if (lane == LANE_EVENTS)
        bytes = &left->events;
    if (*bytes <= 0)
        return false;
    *bytes -= job_stored_size(job);
    return true;
}

static bool has_work(const struct writer *writer, struct allowance left)
{
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        for (const struct job *job = writer->waiting[lane]; job; job = job->next)
            if (fits(&left, lane, job))
                return true;
    return left.essentials > 0 && has_host_gaps(writer);
}

static int apply_host_gaps(struct writer *writer, struct error *error)
{
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++) {
        const struct host_gap *gap = &writer->gaps[cause];
        if (gap->to)
            TRY(statements_run(&writer->statements, PUT_GAP,
                               CELLS(cell_int(0), cell_text(str_of(gap_cause_names[cause])),
                                     cell_int(gap->from - gap->from % MINUTE), cell_int(gap->to),
                                     cell_int(gap->lost)),
                               error));
    }
    return 0;
}

static void retire_jobs(struct writer *writer, struct allowance left)
{
    int64_t alerts = 0;
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        for (struct job **link = &writer->waiting[lane], *job; (job = *link);) {
            if (!fits(&left, lane, job)) {
                link = &job->next;
                continue;
            }
            *link = job->next;
            job->next = writer->committed[lane];
            writer->committed[lane] = job;
            alerts += job->alerts;
        }
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        alerts += writer->gaps[cause].alerts;
    memset(writer->gaps, 0, sizeof writer->gaps);
    counter_add(&writer->counters->unstored_alerts, -alerts);
}

static int commit_jobs(struct writer *writer, struct allowance allowance, struct error *error)
{
    sqlite3 *db = writer->statements.db;
    struct allowance left = allowance;
    int64_t last_event = writer->last_event, last_alert;
    /* After a corrupt file, the places go on from where they were. */
    TRY(database_execute(db, "BEGIN IMMEDIATE; UPDATE store SET last_alert = max(last_alert, ?)",
                         CELLS(cell_int(writer->last_alert)), error));
    TRY(apply_host_gaps(writer, error));
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        for (const struct job *job = writer->waiting[lane]; job; job = job->next)
            if (fits(&left, lane, job))
                TRY(job_apply(job, &writer->statements, &last_event, error));
    TRY(database_integers(db, "SELECT last_alert FROM store", NO_CELLS, &last_alert, 1, error));
    TRY(database_execute(db, "UPDATE store SET last_event = ?, last_sandbox = ?; COMMIT",
                         CELLS(cell_int(last_event), cell_int(writer->last_sandbox)), error));
    counter_add(&writer->counters->store_rows, last_event - writer->last_event);
    writer->last_event = last_event;
    writer->last_alert = last_alert;
    writer->made_progress = true;
    retire_jobs(writer, allowance);
    return 0;
}

static int write_once(struct writer *writer, const struct store_limits *limits, struct error *error)
{
    struct allowance allowance = {.events = BATCH, .minor_alerts = BATCH, .essentials = BATCH, .cause = ""};
    if (!writer->statements.db)
        TRY(writer_connect(writer, error));
    if (limits)
        TRY(make_room(writer, limits, &allowance, error));
    else if (writer->disk_is_full)
        allowance = (struct allowance){.essentials = SMALL_BATCH, .cause = "the disk is full"};
    if (has_work(writer, allowance))
        TRY(commit_jobs(writer, allowance, error));
    error_format(error, "%s", allowance.cause);
    return 0;
}

static void set_failing(struct writer *writer, const char *cause)
{
    if (cause && !writer->failing)
        log_error("cannot store events: %s; detection and response go on", cause);
    else if (!cause && writer->failing)
        log_info("storing has resumed");
    writer->failing = cause != NULL;
    counter_set(&writer->counters->store_failing, writer->failing);
}

/* First the rest is left out, and only then is the reserve spent. Returns false if nothing is left to try. */
static bool adapt_to_full_disk(struct writer *writer)
{
    bool was_all_in = !writer->essentials_only;
    writer->disk_is_full = writer->essentials_only = true;
    return was_all_in || space_release(&writer->space);
}

int64_t writer_round(struct writer *writer, const struct store_limits *limits)
{
    struct error error;
    writer->made_progress = false;
    int r = write_once(writer, limits, &error);
    if (r < 0 && writer->statements.db)
        sqlite3_exec(writer->statements.db, "ROLLBACK", NULL, NULL, NULL);
    if (r == -ENXIO)
        statements_done(&writer->statements);
    if (r == -EUCLEAN && !writer->blocking && abandon_corrupt_file(writer, &error) == 0)
        return AT_ONCE;
    if (r == -ENOSPC && !writer->blocking && adapt_to_full_disk(writer))
        return AT_ONCE;
    writer->essentials_only = false;
    bool is_behind = writer->waiting[LANE_VITAL] || writer->waiting[LANE_EVENTS];
    if (is_behind || writer->space.tallied)
        space_set_tally(&writer->space, MAX(writer->counters->unstored_alerts, 0));
    if (r == 0 && is_behind && writer->made_progress)
        return AT_ONCE;
    set_failing(writer, r < 0 || is_behind ? error.text : NULL);
    if (writer->failing)
        return WRITER_RETRY_INTERVAL;
    return limits && writer->retention.removed ? MILLISECOND : 0;
}

void writer_done(struct writer *writer)
{
    if (writer->connections)
        space_set_tally(&writer->space, MAX(writer->counters->unstored_alerts, 0));
    if (writer->statements.db)
        sqlite3_db_config(writer->statements.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    statements_done(&writer->statements);
    retention_done(&writer->retention);
    space_done(&writer->space);
}
