#include "query/backtest.h"

#include <pthread.h>
#include <uv.h>

/* The lock guards all that follows it, and changes to each thread's `sandbox`. */
struct backtest_queue {
    struct backtest *backtest;
    const struct filter *filter;
    struct error *error;
    struct buf keys; /* of sandboxes, rising */
    int64_t event_count;
    pthread_mutex_t lock;
    pthread_cond_t moved_on;
    size_t taken;
    int64_t events_done;
    int percent, status;
};

/* Of one sandbox. */
struct trial {
    struct backtest_thread *thread;
    struct filter filter;
    struct pipeline_sandbox piped;
    int64_t uncounted_events;
};

static bool is_found_afresh(const struct event *event, const struct judges *judges)
{
    return event->type == EVT_ANOMALY &&
           (event->args[0] < PROFILE_KIND_COUNT ? judges->profiles->count > 0 : judges->baselines != NULL);
}

static int try_event(void *context, struct event *event, int64_t sandbox)
{
    struct trial *trial = context;
    trial->uncounted_events++;
    if (is_found_afresh(event, &trial->thread->pipeline->detector.judges) ||
        !filter_admits_event(&trial->filter, event))
        return 0;
    event->sandbox->handler = trial->piped.tracked.handler;
    event->sandbox->context = &trial->piped;
    event->sandbox->handler(&trial->piped, event);
    return 0;
}

static int count_progress(void *context)
{
    struct trial *trial = context;
    struct backtest_queue *queue = trial->thread->queue;
    pthread_mutex_lock(&queue->lock);
    queue->events_done += trial->uncounted_events;
    int percent = (int)MIN(100 * queue->events_done / MAX(queue->event_count, 1), 99);
    if (percent > queue->percent)
        queue->backtest->on_progress(queue->percent = percent);
    pthread_mutex_unlock(&queue->lock);
    trial->uncounted_events = 0;
    return 0;
}

static struct history_filter range_of(const struct filter *filter, int64_t sandbox)
{
    struct history_filter range = filter->range;
    range.sandbox = sandbox;
    range.prefilter = NULL; /* a step of the clock shows only between neighbours */
    return range;
}

static int try_sandbox(struct backtest_thread *thread)
{
    const struct filter *filter = thread->queue->filter;
    const struct backtest *backtest = thread->queue->backtest;
    struct history_filter range = range_of(filter, thread->sandbox);
    struct trial trial = {
        .thread = thread,
        .filter = {.where = filter->where, .reserved = filter->reserved, .picks = filter->picks}};
    struct history_visitor visitor = {
        .event = try_event, .pause = backtest->on_progress ? count_progress : NULL, .context = &trial};
    pipeline_sandbox_init(&trial.piped, thread->pipeline, 0);
    int r = history_walk(thread->db, &range, &visitor, &thread->error);
    pipeline_sandbox_done(&trial.piped);
    filter_done(&trial.filter);
    return r < 0 ? r : backtest->after_each(thread);
}

/* `result` is that of the sandbox before. Returns false if there is no more to do. */
static bool take_sandbox(struct backtest_thread *thread, int result)
{
    struct backtest_queue *queue = thread->queue;
    pthread_mutex_lock(&queue->lock);
    if (result < 0 && queue->status == 0) {
        queue->status = result;
        *queue->error = thread->error;
    }
    bool has_more = queue->status == 0 && queue->taken < BUF_COUNT(&queue->keys, int64_t);
    thread->sandbox = has_more ? BUF_ITEMS(&queue->keys, int64_t)[queue->taken++] : 0;
    pthread_cond_broadcast(&queue->moved_on);
    pthread_mutex_unlock(&queue->lock);
    return has_more;
}

static void *try_sandboxes(void *thread)
{
    for (int r = 0; take_sandbox(thread, r);)
        r = try_sandbox(thread);
    return NULL;
}

void backtest_await_turn(struct backtest_thread *thread)
{
    struct backtest_queue *queue = thread->queue;
    pthread_mutex_lock(&queue->lock);
    for (size_t i = 0; i < BACKTEST_THREAD_LIMIT; i++) {
        const struct backtest_thread *other = &queue->backtest->threads[i];
        while (other->sandbox && other->sandbox < thread->sandbox)
            pthread_cond_wait(&queue->moved_on, &queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
}

static int enqueue(void *context, json_t *sandbox)
{
    struct backtest_queue *queue = context;
    int64_t key = json_int_at(sandbox, "sandbox"), events = 0;
    struct history_filter range = range_of(queue->filter, key);
    if (queue->backtest->on_progress)
        TRY(history_extent(queue->filter->db, &range, &events, queue->error));
    queue->event_count += events;
    BUF_PUSH(&queue->keys, key);
    return queue->keys.failed ? error_errno(queue->error, ENOMEM, "sandboxes") : 0;
}

/* The caller's thread is the first. If another cannot be started, the rest do its share. */
static void run_threads(struct backtest *backtest)
{
    pthread_t others[BACKTEST_THREAD_LIMIT];
    bool needs_order = backtest->threads[0].pipeline->detector.judges.baselines;
    size_t count = 1, wanted = needs_order ? 1 : MIN(uv_available_parallelism(), BACKTEST_THREAD_LIMIT);
    while (count < wanted &&
           pthread_create(&others[count], NULL, try_sandboxes, &backtest->threads[count]) == 0)
        count++;
    try_sandboxes(&backtest->threads[0]);
    while (--count)
        pthread_join(others[count], NULL);
}

int backtest_run(struct backtest *backtest, struct filter *filter, struct error *error)
{
    struct backtest_queue queue = {.backtest = backtest,
                                   .filter = filter,
                                   .error = error,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .moved_on = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < BACKTEST_THREAD_LIMIT; i++)
        backtest->threads[i].queue = &queue;
    queue.status = list_rows(filter, LIST_SANDBOXES, &(int64_t){0},
                             &(struct row_sink){.row = enqueue, .context = &queue}, error);
    run_threads(backtest);
    if (backtest->on_progress)
        backtest->on_progress(100);
    buf_done(&queue.keys);
    return queue.status;
}
