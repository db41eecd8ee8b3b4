#include "worker/alerts/outputs.h"

#include <pthread.h>

#include "link/start.h"

#define DIAL_TIMEOUT SECOND

/* On a sender's thread. */
static int dial_through_supervisor(const char *path)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int64_t requests;
    struct message reply;
    pthread_mutex_lock(&lock);
    struct message request = MESSAGE(TO_SUPERVISOR_DIAL, ++requests, 0);
    request.text = str_of(path);
    int r = channel_call(WORKER_FD_DIALLING, &request, DIAL_TIMEOUT, &reply);
    pthread_mutex_unlock(&lock);
    TRY(r);
    return reply.fd >= 0 ? reply.fd : failure_of(reply.number);
}

static int start(struct worker *worker, struct error *error)
{
    struct outputs *outputs = &worker->setup->outputs;
    assert(!worker->senders.running && !worker->senders.setup);
    for (size_t i = 0; i < outputs->count; i++)
        outputs->items[i].dial = dial_through_supervisor;
    worker->senders.setup = setup_ref(worker->setup);
    return senders_start(outputs, worker_config(worker)->heartbeat, worker->pipeline.store, worker->counters,
                         &worker->senders.running, error);
}

static void retire_off_loop(uv_work_t *work)
{
    senders_stop(work->data, 0);
}

static void on_retired(uv_work_t *work, int status)
{
    struct worker *worker = work->loop->data;
    struct error error;
    worker->senders.retiring = NULL;
    setup_unref(STEAL(worker->senders.setup));
    if (worker->state <= WORKER_RUNNING && start(worker, &error) < 0)
        worker_fail(worker, &error);
}

int worker_outputs_update(struct worker *worker, struct error *error)
{
    senders_register(&worker->setup->outputs, worker->pipeline.store);
    if (worker->senders.retiring)
        return 0;
    if (!worker->senders.running)
        return start(worker, error);
    worker->senders.retirement.data = worker->senders.retiring = STEAL(worker->senders.running);
    return uv_queue_work(&worker->loop, &worker->senders.retirement, retire_off_loop, on_retired);
}

void worker_outputs_stop(struct worker *worker, int64_t grace)
{
    assert(worker->state > WORKER_RUNNING);
    while (worker->senders.retiring)
        uv_run(&worker->loop, UV_RUN_ONCE);
    senders_stop(STEAL(worker->senders.running), grace);
    setup_unref(STEAL(worker->senders.setup));
}
