#include "store/store.h"

#include <pthread.h>

#include "base/units.h"
#include "store/writer.h"

#define LINGER (250 * MILLISECOND)
/* With work waiting and no progress for this long, sandboxes are no longer slowed for the disk's sake. */
#define STALL (500 * MILLISECOND)
/* And after this long, it counts as failing. */
#define LONG_STALL (5 * SECOND)
#define OPEN_TIMEOUT SECOND
#define FULL_BATCH (2 * MIB)
#define CONGESTED (5 * MIB)
#define LANE_LIMIT (8 * MIB)
/* Each rank has this much room beyond the one below; so have quiet sandboxes' events, twice, beyond a
 * flood's. */
#define EXTRA_ROOM (2 * MIB)

struct queue {
    struct job *head, **tail;
    size_t memory; /* including jobs that the writer has taken and not yet committed */
    int64_t committed_sequence;
};

struct store {
    char *path;
    struct counters *counters;
    pthread_t thread;
    struct writer writer;
    counter waiting_since;

    pthread_mutex_t lock;
    pthread_cond_t work, committed;
    struct queue lanes[LANE_COUNT];
    struct host_gap gaps[GAP_CAUSE_COUNT];
    struct store_limits limits;
    int64_t submitted_sequence;
    bool has_limits, urgent, stopping;
    void (*listener)(void *context);
    void *listener_context;
};

static void wait_until(struct store *store, pthread_cond_t *condition, int64_t deadline)
{
    pthread_cond_clockwait(condition, &store->lock, CLOCK_MONOTONIC, TIMESPEC(deadline));
}

/* Returns the memory that they held. */
static size_t free_jobs(struct job **list)
{
    size_t freed = 0;
    for (struct job *job; (job = *list); free(job)) {
        *list = job->next;
        freed += job_memory(job);
        job_done(job);
    }
    return freed;
}

/* `taken` is the last commit sequence that the writer has been given. */
static void release_committed(struct store *store, int64_t taken)
{
    struct writer *writer = &store->writer;
    size_t freed[LANE_COUNT], memory = 0;
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        freed[lane] = free_jobs(&writer->committed[lane]);
    pthread_mutex_lock(&store->lock);
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        struct queue *queue = &store->lanes[lane];
        assert(queue->memory >= freed[lane]);
        queue->memory -= freed[lane];
        queue->committed_sequence = writer->waiting[lane] ? writer->waiting[lane]->sequence - 1 : taken;
        memory += queue->memory;
    }
    counter_set(&store->counters->store_queue_bytes, (int64_t)memory);
    if (!memory || writer->made_progress)
        store->waiting_since = memory ? clock_steady() : 0;
    pthread_cond_broadcast(&store->committed);
    if (freed[LANE_VITAL] && store->listener)
        store->listener(store->listener_context);
    pthread_mutex_unlock(&store->lock);
}

static void take_work(struct store *store)
{
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        struct job **end = &store->writer.waiting[lane];
        while (*end)
            end = &(*end)->next;
        *end = STEAL(store->lanes[lane].head);
        store->lanes[lane].tail = &store->lanes[lane].head;
    }
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        host_gap_merge(&store->writer.gaps[cause], &store->gaps[cause]);
    memset(store->gaps, 0, sizeof store->gaps);
    store->urgent = false;
}

static void *write_forever(void *context)
{
    struct store *store = context;
    bool last_round = false;
    for (int64_t pause = 1; !last_round || pause == 1;) {
        int64_t deadline = clock_steady() + (pause ? pause : LINGER);
        pthread_mutex_lock(&store->lock);
        while (clock_steady() < deadline && !store->stopping && (store->writer.failing || !store->urgent))
            wait_until(store, &store->work, deadline);
        last_round = store->stopping;
        take_work(store);
        struct store_limits limits = store->limits;
        bool keeps_limits = (store->has_limits || store->writer.blocking) && !last_round;
        int64_t taken = store->submitted_sequence;
        pthread_mutex_unlock(&store->lock);
        pause = writer_round(&store->writer, keeps_limits ? &limits : NULL);
        release_committed(store, taken);
    }
    return NULL;
}

static int start_writer(struct store *store, struct error *error)
{
    bool is_known = store->counters->store_known && !store->writer.blocking;
    int r = is_known ? 0 : store_file_inspect(store->path, error);
    if (r < 0 && r != -ENOENT)
        return r;
    if (!is_known)
        TRY(writer_connect(&store->writer, error));
    if ((r = pthread_create(&store->thread, NULL, write_forever, store)))
        return error_errno(error, r, "cannot start the store's thread");
    int64_t deadline = clock_steady() + OPEN_TIMEOUT;
    pthread_mutex_lock(&store->lock);
    while (!store_was_reached(store) && clock_steady() < deadline)
        wait_until(store, &store->committed, deadline);
    pthread_mutex_unlock(&store->lock);
    return 0;
}

static void store_free(struct store *store)
{
    writer_done(&store->writer);
    free(store->path);
    free(store);
}

int store_open(const char *path, bool blocking, struct counters *counters, struct store **ret,
               struct error *error)
{
    CLEANUP(freep) char *copy = strdup(path);
    struct store *store = copy ? malloc(sizeof *store) : NULL;
    if (!store)
        return error_errno(error, ENOMEM, "%s", path);
    *store = (struct store){.counters = counters,
                            .writer = {.path = copy, .blocking = blocking, .counters = counters},
                            .lanes = {{.tail = &store->lanes[0].head}, {.tail = &store->lanes[1].head}},
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .work = PTHREAD_COND_INITIALIZER,
                            .committed = PTHREAD_COND_INITIALIZER};
    store->path = STEAL(copy);
    writer_init(&store->writer);
    int r = start_writer(store, error);
    if (r < 0)
        store_free(store);
    else
        *ret = store;
    return r;
}

int store_close(struct store *store)
{
    size_t abandoned = 0;
    if (!store)
        return 0;
    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    store->listener = NULL;
    pthread_cond_signal(&store->work);
    pthread_mutex_unlock(&store->lock);
    pthread_join(store->thread, NULL);
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        abandoned += free_jobs(&store->writer.waiting[lane]);
    store_free(store);
    return abandoned ? -EIO : 0;
}

void store_set_limits(struct store *store, const struct store_limits *limits)
{
    pthread_mutex_lock(&store->lock);
    store->limits = *limits;
    store->has_limits = true;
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

bool store_was_reached(const struct store *store)
{
    return store->writer.connections > 0;
}

uint32_t store_generation(const struct store *store)
{
    return atomic_load_explicit(&store->writer.generation, memory_order_relaxed);
}

int64_t store_new_sandbox_key(struct store *store)
{
    int64_t key = ++store->writer.last_sandbox;
    counter_set(&store->counters->last_sandbox_key, key);
    return key;
}

int64_t store_last_alert_place(const struct store *store)
{
    return store->writer.last_alert;
}

static int64_t stalled_for(const struct store *store)
{
    int64_t since = store->waiting_since;
    return since ? clock_steady() - since : 0;
}

static bool is_stalled(const struct store *store)
{
    return store->counters->store_failing || stalled_for(store) > STALL;
}

static bool has_room(const struct store *store, enum lane lane, enum rank rank, size_t own)
{
    size_t queued = store->lanes[lane].memory;
    size_t limit = LANE_LIMIT + (lane == LANE_VITAL ? rank : 2) * EXTRA_ROOM;
    size_t free_for_all = lane == LANE_VITAL || !is_stalled(store) ? LANE_LIMIT : CONGESTED;
    return queued < free_for_all || (queued < limit && own < (limit - queued) / 2);
}

static int64_t enqueue(struct store *store, enum lane lane, struct job *job)
{
    struct queue *queue = &store->lanes[lane];
    job->sequence = ++store->submitted_sequence;
    *queue->tail = job;
    queue->tail = &job->next;
    queue->memory += job_memory(job);
    counter_add(&store->counters->store_queue_bytes, (int64_t)job_memory(job));
    if (!store->waiting_since)
        store->waiting_since = clock_steady();
    if (!store->urgent && ((job->urgent && !store->writer.blocking) || queue->memory > FULL_BATCH)) {
        store->urgent = true;
        pthread_cond_signal(&store->work);
    }
    return job->sequence;
}

int64_t store_submit(struct store *store, enum lane lane, struct job *job, struct share *share)
{
    struct queue *queue = &store->lanes[lane];
    struct job *queued = job->statements.failed || job->rows.failed ? NULL : malloc(sizeof *queued);
    int64_t sequence = -ENOBUFS;
    share = share ? share : &(struct share){0};
    pthread_mutex_lock(&store->lock);
    while (store->writer.blocking && queue->memory > CONGESTED - MIB && !store->counters->store_failing)
        wait_until(store, &store->committed, clock_steady() + LINGER);
    if (share->sequence <= queue->committed_sequence)
        share->memory = 0;
    if (queued && has_room(store, lane, job->rank, MIN(share->memory, queue->memory))) {
        *queued = *job;
        *job = (struct job){0};
        share->memory += job_memory(queued);
        share->sequence = sequence = enqueue(store, lane, STEAL(queued));
    }
    pthread_mutex_unlock(&store->lock);
    free(queued);
    job_done(job);
    return sequence;
}

void store_check_progress(struct store *store)
{
    if (stalled_for(store) > LONG_STALL)
        counter_set(&store->counters->store_failing, true);
}

enum congestion store_congestion(struct store *store)
{
    size_t queued = (size_t)atomic_load_explicit(&store->counters->store_queue_bytes, memory_order_relaxed);
    if (queued <= CONGESTED || is_stalled(store))
        return SLOW_NOBODY;
    return queued > LANE_LIMIT - MIB ? SLOW_EVERYONE : SLOW_HEAVY_SENDERS;
}

void store_await(struct store *store, int64_t sequence, int64_t deadline)
{
    pthread_mutex_lock(&store->lock);
    while (store->lanes[LANE_VITAL].committed_sequence < sequence && clock_steady() < deadline)
        wait_until(store, &store->committed, deadline);
    pthread_mutex_unlock(&store->lock);
}

int64_t store_last_sequence(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    int64_t sequence = store->submitted_sequence;
    pthread_mutex_unlock(&store->lock);
    return sequence;
}

int64_t store_committed_sequence(struct store *store)
{

    pthread_mutex_lock(&store->lock);
    int64_t sequence =
        MIN(store->lanes[LANE_VITAL].committed_sequence, store->lanes[LANE_EVENTS].committed_sequence);
    pthread_mutex_unlock(&store->lock);
    return sequence;
}

void store_host_gap(struct store *store, enum gap_cause cause, int64_t lost, int64_t alerts)
{
    int64_t now = clock_wall();
    pthread_mutex_lock(&store->lock);
    host_gap_merge(&store->gaps[cause],
                   &(struct host_gap){.from = now, .to = now, .lost = lost, .alerts = alerts});
    pthread_mutex_unlock(&store->lock);
}
