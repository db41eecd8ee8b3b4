#include "worker/alerts/printer.h"

#include <pthread.h>

#include "base/io.h"

#define QUEUE_LIMIT (4 * MIB)
#define COMMIT_TIMEOUT (250 * MILLISECOND)
#define STOP_TIMEOUT SECOND

struct printer {
    struct store *store;
    struct counters *counters;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t news;
    struct buf queue, taken;
    int64_t sequence;
    bool stopping, dropping;
};

static void *print_forever(void *context)
{
    struct printer *printer = context;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    for (bool last = false; !last;) {
        pthread_mutex_lock(&printer->lock);
        while (!printer->queue.len && !printer->stopping)
            pthread_cond_wait(&printer->news, &printer->lock);
        int64_t sequence = printer->sequence;
        last = printer->stopping;
        printer->taken = printer->queue;
        printer->queue = (struct buf){.limit = QUEUE_LIMIT};
        pthread_mutex_unlock(&printer->lock);
        if (!printer->counters->store_failing)
            store_await(printer->store, sequence, clock_steady() + COMMIT_TIMEOUT);
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
        int r = write_all(STDOUT_FILENO, buf_str(&printer->taken));
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        counter_add(&printer->counters->stdout_dropped, r < 0);
        buf_done(&printer->taken);
    }
    return NULL;
}

int printer_start(struct store *store, struct counters *counters, struct printer **ret)
{
    CLEANUP(freep) struct printer *printer = malloc(sizeof *printer);
    if (!printer)
        return -ENOMEM;
    *printer = (struct printer){.store = store,
                                .counters = counters,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .news = PTHREAD_COND_INITIALIZER,
                                .queue.limit = QUEUE_LIMIT};
    TRY(-pthread_create(&printer->thread, NULL, print_forever, printer));
    *ret = STEAL(printer);
    return 0;
}

void printer_add(struct printer *printer, const json_t *alert, int64_t sequence)
{
    CLEANUP(buf_done) struct buf line = {0};
    json_add(&line, alert);
    buf_add_char(&line, '\n');
    pthread_mutex_lock(&printer->lock);
    if (!line.failed)
        buf_add(&printer->queue, buf_str(&line));
    bool dropped = line.failed || printer->queue.failed;
    printer->queue.failed = false;
    printer->sequence = MAX(printer->sequence, sequence);
    pthread_cond_signal(&printer->news);
    pthread_mutex_unlock(&printer->lock);
    if (dropped && !printer->dropping)
        log_warning(
            "stdout is not being read, so alerts are left out of it; they are still stored and delivered");
    printer->dropping = dropped;
    counter_add(&printer->counters->stdout_dropped, dropped);
}

void printer_stop(struct printer *printer)
{
    if (!printer)
        return;
    int64_t deadline = clock_wall() + STOP_TIMEOUT;
    pthread_mutex_lock(&printer->lock);
    printer->stopping = true;
    pthread_cond_signal(&printer->news);
    pthread_mutex_unlock(&printer->lock);
    if (pthread_timedjoin_np(printer->thread, NULL, TIMESPEC(deadline)) != 0) {
        pthread_cancel(printer->thread);
        pthread_join(printer->thread, NULL);
    }
    buf_done(&printer->queue);
    buf_done(&printer->taken);
    free(printer);
}
