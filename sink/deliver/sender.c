#include "deliver/sender.h"

#include <pthread.h>
#include <sodium.h>
#include <stdio.h>

#include "deliver/backlog.h"
#include "deliver/delivery.h"
#include "deliver/formats.h"
#include "store/history.h"
#include "store/queue.h"

#define FIRST_BACKOFF (250 * MILLISECOND)
#define LONGEST_BACKOFF (15 * SECOND)
#define PAUSED_INTERVAL (30 * SECOND)
#define IDLE_INTERVAL SECOND
#define SCAN_LIMIT 20000
#define RESEND_BATCH 50

struct sender {
    struct senders *all;
    const struct output *output;
    struct output_counters *counters;
    pthread_t thread;
    bool started;
    atomic_bool failing;

    struct client client;
    sqlite3 *db;
    uint32_t generation;
    struct formatted store_id;
    bool prepared;
    struct delivery delivery;
    enum resend resending; /* what the delivery holds */
    struct backlog backlog;
    struct queue_position settled, loaded; /* before and after the delivery */
    int64_t resent_sequence; /* until this is committed, the store does not show what is to be resent */
    int64_t deferred, next_deferred; /* how many there are, and when to try one */
    int64_t backoff, next_heartbeat, scanned;
};

struct senders {
    struct store *store;
    struct counters *counters;
    int64_t heartbeat;
    pthread_cond_t news;
    uint64_t commits;
    bool stopping;
    size_t count;
    struct sender items[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct cell name_cell(const struct sender *sender)
{
    return cell_text(str_of(sender->output->name));
}

static int64_t submit(struct store *store, struct job *job)
{
    job->rank = RANK_GRAVE;
    return store_submit(store, LANE_VITAL, job, NULL);
}

/* Commits the job, so that our next look at the store shows it. */
static int64_t commit(struct sender *sender, struct job *job)
{
    job->urgent = true;
    int64_t sequence = submit(sender->all->store, job);
    store_await(sender->all->store, sequence, clock_steady() + 250 * MILLISECOND);
    return sequence;
}

static int open_store(struct sender *sender, struct error *error)
{
    struct store *store = sender->all->store;
    uint32_t generation = store_generation(store);

    struct job job = {0};
    if (sender->db && sender->generation == generation)
        return 0;
    job_add(&job, ADD_OUTPUT,
            CELLS(name_cell(sender), sender->generation ? cell_int(sender->settled.alert) : cell_nonzero(0)));
    commit(sender, &job);
    backlog_done(&sender->backlog);
    sqlite3_close_v2(STEAL(sender->db));
    DATABASE_AUTO sqlite3 *db = NULL;
    TRY(database_open_reader(store_path(store), &db, error));
    TRY(database_run(db, "PRAGMA cache_size = -256", error));
    int found = queue_read_position(db, sender->output->name, &sender->settled, &sender->store_id, error);
    if (found <= 0)
        return found < 0 ? found : error_set(error, "the store is not being written");
    sender->loaded = sender->settled;
    backlog_start(&sender->backlog, sender->settled.alert);
    sender->generation = generation;
    sender->db = STEAL(db);
    return 0;
}

static int compare_places(const void *first, const void *second)
{
    int64_t a = ((const struct record *)first)->place, b = ((const struct record *)second)->place;
    return (a > b) - (a < b);
}

static int load_new_alerts(struct sender *sender, struct error *error)
{
    struct delivery *delivery = &sender->delivery;
    TRY(backlog_refresh(&sender->backlog, sender->db, sender->output->name, error));
    for (int taken = 0; taken < SCAN_LIMIT && !delivery_is_full(delivery, sender->output); taken++) {
        struct queued_alert queued;
        int found = backlog_take(&sender->backlog, sender->db, &queued, error);
        TRY(found);
        if (!found)
            break;
        JSON_AUTO json_t *alert = queued.alert;
        if (alert && output_wants(sender->output, alert))
            TRY(delivery_add_alert(delivery, sender->output, alert, queued.place));
    }
    if (delivery->records.len)
        qsort(delivery->records.data, BUF_COUNT(&delivery->records, struct record), sizeof(struct record),
              compare_places);
    sender->loaded.alert = backlog_position(&sender->backlog);
    return 0;
}

/* A deferred alert goes alone, and has one try. */
static int load_resent_alerts(struct sender *sender, enum resend why, struct error *error)
{
    JSON_AUTO json_t *rows = NULL;
    struct delivery *delivery = &sender->delivery;
    TRY(queue_read_resent(sender->db, sender->output->name, why, why == RESEND_DEFERRED ? 1 : RESEND_BATCH,
                          &rows, error));
    for (size_t i = 0; i < json_array_size(rows) && !delivery_is_full(delivery, sender->output); i++) {
        const json_t *row = json_array_get(rows, i);
        TRY(delivery_add_alert(delivery, sender->output, json_at(row, "alert"), json_int_at(row, "place")));
        sender->resending = why;
        delivery->doubts = why == RESEND_DEFERRED ? DELIVERY_DOUBT_LIMIT : 0;
    }
    return 0;
}

static int load_alerts(struct sender *sender, struct error *error)
{
    sender->resending = RESEND_NEVER;
    TRY(load_new_alerts(sender, error));
    if (sender->backlog.taken.len || store_committed_sequence(sender->all->store) < sender->resent_sequence)
        return 0;
    TRY(queue_count_deferred(sender->db, sender->output->name, &sender->deferred, error));
    TRY(load_resent_alerts(sender, RESEND_ASKED, error));
    if (!sender->resending && sender->deferred && clock_steady() >= sender->next_deferred)
        TRY(load_resent_alerts(sender, RESEND_DEFERRED, error));
    return 0;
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
                   condition_holds(output->shipped_events,
                                   &(struct evaluation){.event = event, .scratch = &scratch})
               ? "events"
               : NULL;
}

static int load_event(void *context, struct event *event, int64_t sandbox)
{
    struct sender *sender = context;
    const struct output *output = sender->output;
    const char *dataset = dataset_of(output, event);
    char id[64], sandbox_uid[64];
    if (dataset) {
        snprintf(id, sizeof id, "%s-%" PRIu64, sender->store_id.text, event->number);
        snprintf(sandbox_uid, sizeof sandbox_uid, "%s-s%" PRId64, sender->store_id.text, sandbox);
        JSON_AUTO json_t *body = format_event_ecs(event, dataset, output->hostname, id, sandbox_uid);
        struct document document = {.body = body,
                                    .id = str_of(id),
                                    .dataset = dataset,
                                    .time = event->time,
                                    .priority = PRIORITY_INFORMATIONAL};
        if (delivery_add(&sender->delivery, output, &document, 0) < 0)
            return 1;
    }
    sender->loaded.event = (int64_t)event->number;
    return delivery_is_full(&sender->delivery, output) || ++sender->scanned >= SCAN_LIMIT;
}

static void load_heartbeat(struct sender *sender)
{
    const struct counters *counters = sender->all->counters;
    struct error message;
    error_format(&message, "sandwatch is alive, watching %" PRId64 " sandboxes; %" PRId64 " are unwatched%s",
                 (int64_t)counters->watched, (int64_t)counters->unwatched,
                 counters->store_failing ? "; the store is failing" : "");
    JSON_AUTO json_t *alert = alert_of_our_own("heartbeat", PRIORITY_INFORMATIONAL, ACTION_ALERT,
                                               message.text, sender->output->hostname);
    /* The interval starts once it has been sent, or else a slow receiver would get nothing but heartbeats. */
    if (delivery_add_alert(&sender->delivery, sender->output, alert, 0) == 0)
        sender->next_heartbeat = INT64_MAX;
}

static int load(struct sender *sender, struct error *error)
{
    if (sender->all->heartbeat && clock_steady() >= sender->next_heartbeat) {
        load_heartbeat(sender);
        return 0;
    }
    TRY(open_store(sender, error));
    error_format(error, "out of memory");
    TRY(load_alerts(sender, error));
    if (!output_ships_history(sender->output) || sender->resending ||
        delivery_is_full(&sender->delivery, sender->output))
        return 0;
    sender->scanned = 0;
    return history_walk(sender->db, &(struct history_filter){.after = sender->loaded.event},
                        &(struct history_visitor){.event = load_event, .context = sender}, error);
}

static void note_undelivered(const struct sender *sender)
{
    counter_add(&sender->all->counters->gaps[GAP_UNDELIVERED], 1);
    store_host_gap(sender->all->store, GAP_UNDELIVERED, 1, 0);
}

static void settle_record(struct sender *sender, const struct record *record, struct job *job)
{
    bool is_deferred = record->state == RECORD_DEFERRED;
    if (record->state == RECORD_DELIVERED) {
        counter_add(&sender->counters->delivered, 1);
        if (sender->resending && record->place)
            job_add(job, CLEAR_REJECTION, CELLS(name_cell(sender), cell_int(record->place)));
        return;
    }
    if (is_deferred) {
        sender->deferred += sender->resending != RESEND_DEFERRED;
        sender->next_deferred = clock_steady() + MIN(2 * sender->backoff, LONGEST_BACKOFF);
    } else {
        counter_add(&sender->counters->set_aside, 1);
        log_warning("output %s rejected %s (%s)", sender->output->name, record->id.ptr,
                    record->reason ? record->reason : "");
    }
    if (record->place)
        job_add(job, PUT_REJECTION,
                CELLS(name_cell(sender), cell_int(record->place), cell_int(clock_wall()),
                      cell_text(str_of(record->reason)),
                      cell_int(is_deferred ? RESEND_DEFERRED : RESEND_NEVER)));
    else
        note_undelivered(sender);
}

static void settle(struct sender *sender)
{
    struct job job = {0};
    const struct record *record;
    bool changes_resent = sender->resending;
    for (size_t i = 0; (record = delivery_record(&sender->delivery, i)); i++) {
        settle_record(sender, record, &job);
        changes_resent |= record->state != RECORD_DELIVERED && record->place;
    }
    delivery_done(&sender->delivery);
    if (sender->next_heartbeat == INT64_MAX)
        sender->next_heartbeat = clock_steady() + sender->all->heartbeat;
    sender->settled = sender->loaded;
    if (sender->db) {
        backlog_save(&sender->backlog, sender->output->name, &job);
        job_add(&job, PUT_OUTPUT,
                CELLS(name_cell(sender), cell_int(sender->settled.alert), cell_int(sender->settled.event)));
    }
    if (!changes_resent) {
        submit(sender->all->store, &job);
    } else if ((sender->resent_sequence = commit(sender, &job)) < 0) {
        /* The store's position has not passed them, so we go back to it. */
        backlog_done(&sender->backlog);
        sqlite3_close_v2(STEAL(sender->db));
        clock_sleep(FIRST_BACKOFF);
    }
}

/* Returns how long to wait. */
static int64_t note_attempt(struct sender *sender, const struct attempt *attempt)
{
    bool failed = attempt->result != ATTEMPT_PROGRESS, paused = attempt->result == ATTEMPT_PAUSE;
    if (sender->client.cancelled)
        return 0;
    if (failed && (!sender->failing || paused != sender->counters->paused))
        log_warning("output %s is %s: %s; its alerts are kept", sender->output->name,
                    paused ? "paused" : "failing", attempt->problem.text);
    else if (!failed && sender->failing)
        log_info("output %s is working again", sender->output->name);
    sender->failing = failed;
    counter_set(&sender->counters->paused, paused);
    counter_add(&sender->counters->failures, failed);
    pthread_mutex_lock(&lock);
    str_copy(sender->counters->last_error, sizeof sender->counters->last_error,
             str_of(failed ? attempt->problem.text : ""));
    pthread_mutex_unlock(&lock);
    int64_t longest = paused ? PAUSED_INTERVAL : LONGEST_BACKOFF;
    sender->backoff = failed ? MIN(MAX(sender->backoff * 2, FIRST_BACKOFF), longest) : 0;
    int64_t jittered = sender->backoff / 2 +
                       randombytes_uniform((uint32_t)(sender->backoff / 2 / MICROSECOND) + 1) * MICROSECOND;
    return failed ? MAX(jittered, attempt->retry_after) : 0;
}

/* Returns how long to wait, or -1 to wait for news. */
static int64_t work(struct sender *sender)
{
    struct attempt attempt = {.result = ATTEMPT_PROGRESS};
    if (!sender->delivery.records.len && load(sender, &attempt.problem) < 0) {
        delivery_done(&sender->delivery);
        sender->loaded = sender->settled;
        backlog_start(&sender->backlog, sender->settled.alert);
        attempt.result = ATTEMPT_RETRY;
        return MIN(note_attempt(sender, &attempt), IDLE_INTERVAL);
    }
    if (!sender->delivery.records.len) {
        if (sender->failing && !sender->deferred)
            note_attempt(sender, &attempt);
        if (!sender->backlog.taken.len && sender->loaded.alert == sender->settled.alert &&
            sender->loaded.event == sender->settled.event)
            return -1;
        settle(sender);
        return 0;
    }
    if (!sender->prepared)
        receiver_prepare(&sender->client, &attempt);
    sender->prepared = attempt.result == ATTEMPT_PROGRESS;
    if (sender->prepared)
        delivery_send(&sender->delivery, &sender->client, &attempt);
    int64_t wait = note_attempt(sender, &attempt);
    if (!delivery_is_settled(&sender->delivery))
        return wait;
    settle(sender);
    return sender->resending == RESEND_DEFERRED ? 0 : wait; /* its failure must not hold up new alerts */
}

static int64_t count_waiting(const struct sender *sender)
{
    const struct backlog *backlog = &sender->backlog;
    if (!sender->db)
        return 1;
    return store_last_alert_place(sender->all->store) - backlog->scanned + backlog->count +
           (int64_t)BUF_COUNT(&backlog->taken, struct queue_entry) + sender->deferred;
}

static void *deliver_forever(void *context)
{
    struct sender *sender = context;
    struct senders *all = sender->all;
    pthread_mutex_lock(&lock);
    while (!all->stopping) {
        uint64_t commits = all->commits;
        pthread_mutex_unlock(&lock);
        int64_t wait = work(sender),
                idle = all->heartbeat ? MIN(all->heartbeat, IDLE_INTERVAL) : IDLE_INTERVAL;
        int64_t deadline = clock_steady() + (wait < 0 ? idle : wait);
        pthread_mutex_lock(&lock);
        do
            counter_set(&sender->counters->waiting, count_waiting(sender));
        while (!all->stopping && (wait >= 0 || commits == all->commits) && clock_steady() < deadline &&
               pthread_cond_clockwait(&all->news, &lock, CLOCK_MONOTONIC, TIMESPEC(deadline)) == 0);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void on_commit(void *context)
{
    struct senders *senders = context;
    pthread_mutex_lock(&lock);
    senders->commits++;
    pthread_cond_broadcast(&senders->news);
    pthread_mutex_unlock(&lock);
}

static void claim_counters(struct sender *sender)
{
    struct output_counters *counters = sender->counters;
    pthread_mutex_lock(&lock);
    if (strncmp(counters->name, sender->output->name, sizeof counters->name) != 0)
        counters->delivered = counters->failures = counters->set_aside = 0;
    counters->paused = counters->last_error[0] = 0;
    str_copy(counters->name, sizeof counters->name, str_of(sender->output->name));
    pthread_mutex_unlock(&lock);
}

void output_counters_name(const struct output_counters *counters, char *name, size_t size)
{
    pthread_mutex_lock(&lock);
    str_copy(name, size, str_of(counters->name));
    pthread_mutex_unlock(&lock);
}

void senders_register(const struct outputs *outputs, struct store *store)
{
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *names = json_array();
    struct job job = {0};
    for (size_t i = 0; i < outputs->count; i++) {
        json_array_append_new(names, json_text(str_of(outputs->items[i].name)));
        job_add(&job, ADD_OUTPUT, CELLS(cell_text(str_of(outputs->items[i].name)), cell_nonzero(0)));
    }
    json_add(&text, names);
    if (!text.failed)
        job_add(&job, KEEP_OUTPUTS, CELLS(cell_text(buf_str(&text))));
    submit(store, &job);
}

int senders_start(const struct outputs *outputs, int64_t heartbeat, struct store *store,
                  struct counters *counters, struct senders **ret, struct error *error)
{
    struct senders *senders = calloc(1, sizeof *senders + outputs->count * sizeof *senders->items);
    int r = 0;
    if (!senders)
        return error_errno(error, ENOMEM, "cannot start the outputs");
    *senders = (struct senders){
        .store = store, .counters = counters, .heartbeat = heartbeat, .news = PTHREAD_COND_INITIALIZER};

    store_on_commit(store, on_commit, senders);
    for (size_t i = 0; i < outputs->count && r == 0; i++) {
        struct sender *sender = &senders->items[senders->count++];
        *sender =
            (struct sender){.all = senders, .output = &outputs->items[i], .counters = &counters->outputs[i]};
        claim_counters(sender);
        r = client_init(&sender->client, sender->output);
        r = r < 0 ? r : -pthread_create(&sender->thread, NULL, deliver_forever, sender);
        sender->started = r == 0;
    }
    counter_set(&counters->output_count, (int64_t)senders->count);
    if (r < 0) {
        senders_stop(senders, 0);
        return error_errno(error, r, "cannot start the outputs");
    }
    *ret = senders;
    return 0;
}

void senders_stop(struct senders *senders, int64_t grace)
{
    if (!senders)
        return;
    int64_t deadline = clock_steady() + grace;
    struct sender *sender, *end = senders->items + senders->count;
    if (grace) /* so that each has counted what is waiting for it */
        store_await(senders->store, submit(senders->store, &(struct job){.urgent = true}), deadline);
    for (sender = senders->items; grace && sender < end; sender++)
        do
            clock_sleep(10 * MILLISECOND);
        while (sender->counters->waiting && !sender->failing && clock_steady() < deadline);
    store_on_commit(senders->store, NULL, NULL);
    pthread_mutex_lock(&lock);
    senders->stopping = true;
    pthread_cond_broadcast(&senders->news);
    pthread_mutex_unlock(&lock);
    for (sender = senders->items; sender < end; sender++)
        client_cancel(&sender->client);
    for (sender = senders->items; sender < end; sender++) {
        if (sender->started)
            pthread_join(sender->thread, NULL);
        client_done(&sender->client);
        delivery_done(&sender->delivery);
        backlog_done(&sender->backlog);
        sqlite3_close_v2(sender->db);
    }
    free(senders);
}

void senders_resend(struct store *store, struct str output)
{
    struct job job = {.urgent = true};
    job_add(&job, RESEND_REJECTIONS, CELLS(cell_text(output.ptr ? output : STR(""))));
    submit(store, &job);
}
