#include "worker/reloading.h"

#include <malloc.h>

#include "http/exchange.h"
#include "http/server.h"
#include "worker/alerts/outputs.h"
#include "worker/alerts/policy.h"
#include "worker/learning.h"
#include "worker/sandboxes/labels.h"

int reloading_apply(struct worker *worker, struct error *error)
{
    const struct config *config = worker_config(worker);
    if (config->listen && !worker->setup->token)
        return error_set(error, "the console's token cannot be read");
    if (config->calls_listen && !worker->setup->calls_token)
        return error_set(error, "the token of the API for tool calls cannot be read");
    if (config->tls_key)
        TRY(tls_use(&worker->setup->tls, error));
    pipeline_use(&worker->pipeline, worker->setup->rulebook);
    struct worker_sandbox *sandbox;
    MAP_FOREACH (sandbox, &worker->sandboxes) /* the lists that it had are about to be freed */
        sandbox->piped.tracked.reserved = &worker->setup->rulebook->rules->reserved;
    store_set_limits(worker->pipeline.store, &(struct store_limits){.max_age = config->max_age,
                                                                    .alert_max_age = config->alert_max_age,
                                                                    .max_size = config->max_size});
    worker->next_resolution = 0;
    exchange_use_rules(worker->arguments, worker->setup->exported);
    counter_set(&worker->counters->audit, config->audit);
    learning_configure(worker);
    labels_reconfigure(worker);
    if (worker->http)
        http_set_token(worker->http, worker->setup->token);
    if (worker->calls_http)
        http_set_token(worker->calls_http, worker->setup->calls_token);
    return worker_outputs_update(worker, error);
}

static void compile_off_loop(uv_work_t *work)
{
    struct reloading *reloading = (struct reloading *)work;
    reloading->status = setup_compile(reloading->compiling, &reloading->error);
    malloc_trim(0);
}

static int take_up(struct worker *worker, struct error *error)
{
    CLEANUP(setup_unrefp) struct setup *old = worker->setup;
    const struct setup *setup = worker->setup = STEAL(worker->reloading.compiling);
    log_info("reloaded: %zu rules, %zu profiles, %zu outputs", setup->rulebook->rules->count,
             setup->rulebook->profiles.count, setup->outputs.count);
    TRY(reloading_apply(worker, error));
    counter_add(&worker->counters->reloads, 1 + worker->reloading.superseded);
    worker->reloading.superseded = 0;
    return 0;
}

static void start_next(struct worker *worker);

/* The checker has passed these very files, so a failure is ours, and a successor may do better. */
static void on_compiled(uv_work_t *work, int status)
{
    struct worker *worker = work->data;
    struct reloading *reloading = &worker->reloading;
    worker->lookups--;
    if (worker->state > WORKER_RUNNING)
        return;
    if (reloading->status < 0 || take_up(worker, &reloading->error) < 0)
        worker_fail(worker, &reloading->error);
    else
        start_next(worker);
}

static void start_next(struct worker *worker)
{
    struct reloading *reloading = &worker->reloading;
    if (reloading->compiling)
        return;
    if ((reloading->compiling = STEAL(reloading->next))) {
        reloading->work.data = worker;
        worker->lookups++;
        uv_queue_work(&worker->loop, &reloading->work, compile_off_loop, on_compiled);
        return;
    }
    for (size_t i = 0; i < BUF_COUNT(&reloading->clients, int32_t); i++)
        policy_answer_question(worker, BUF_ITEMS(&reloading->clients, int32_t)[i]);
    buf_clear(&reloading->clients);
}

static int read_files(const struct worker *worker, int exported, struct setup **ret, struct error *error)
{
    CLEANUP(setup_unrefp) struct setup *setup = NULL;
    if (exported < 0)
        return error_errno(error, EMFILE, "cannot reload");
    TRY(setup_new(worker->arguments, exported, &setup, error));
    if (geteuid() == 0 && strcmp(setup->rulebook->config.kubernetes.credentials,
                                 worker_config(worker)->kubernetes.credentials) != 0)
        return error_set(error,
                         "kubernetes_credentials has changed, and only a new worker may read that folder");
    *ret = STEAL(setup);
    return 0;
}

void reloading_handle_files(struct worker *worker, const struct message *message, const json_t *payload)
{
    struct error error;
    worker->reloading.superseded += worker->reloading.next != NULL;
    setup_unref(STEAL(worker->reloading.next));
    if (read_files(worker, message->fd, &worker->reloading.next, &error) < 0)
        worker_fail(worker, &error);
    else
        start_next(worker);
}

void reloading_handle_policies(struct worker *worker, const struct message *message, const json_t *payload)
{
    BUF_PUSH(&worker->reloading.clients, message->number);
    start_next(worker);
}

void reloading_done(struct worker *worker)
{
    setup_unref(worker->reloading.compiling);
    setup_unref(worker->reloading.next);
    buf_done(&worker->reloading.clients);
}
