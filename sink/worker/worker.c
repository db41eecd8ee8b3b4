#include "worker/worker.h"

#include <curl/curl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/io.h"
#include "base/path.h"
#include "base/scheduling.h"
#include "http/routes.h"
#include "link/control.h"
#include "link/start.h"
#include "worker/alerts/outcomes.h"
#include "worker/alerts/outputs.h"
#include "worker/alerts/policy.h"
#include "worker/alerts/printer.h"
#include "worker/calls/barrier.h"
#include "worker/calls/questions.h"
#include "worker/calls/recent.h"
#include "worker/confined/confine.h"
#include "worker/learning.h"
#include "worker/reloading.h"
#include "worker/resolver.h"
#include "worker/sandboxes/labels.h"
#include "worker/sandboxes/legacies.h"
#include "worker/sandboxes/reader.h"
#include "worker/sandboxes/resuming.h"
#include "worker/sandboxes/sandboxes.h"
#include "worker/sandboxes/witness.h"
#include "worker/secrets/vault.h"

#define TICK_MS 250
#define FILE_CHECK_INTERVAL (5 * SECOND)
#define OUTPUT_GRACE (2 * SECOND)

static void on_synced(struct worker *worker, const struct message *message, const json_t *payload)
{
    sandboxes_sync(worker, (enum gap_cause)message->number);
    questions_take_up(worker);
}

static void on_host_gap(struct worker *worker, const struct message *message, const json_t *payload)
{
    counter_add(&worker->counters->gaps[message->number], 1);
    store_host_gap(worker->pipeline.store, (enum gap_cause)message->number, 0, 0);
}

static void on_resend(struct worker *worker, const struct message *message, const json_t *payload)
{
    senders_resend(worker->pipeline.store, json_str(payload));
}

static void on_flush(struct worker *worker, const struct message *message, const json_t *payload)
{
    struct job barrier = {.rank = RANK_ACTION, .urgent = true};
    if (!worker->flush_sequence)
        worker->flush_sequence = MAX(store_submit(worker->pipeline.store, LANE_VITAL, &barrier, NULL), 0);
}

static void on_stop(struct worker *worker, const struct message *message, const json_t *payload)
{
    worker->state = message->number ? WORKER_ENDING : WORKER_HANDING_OVER;
    uv_stop(&worker->loop);
}

/* One too large for a message comes as a file. */
static json_t *payload_of(struct message *message)
{
    CLEANUP(buf_done) struct buf attached = {.limit = CONTROL_PAYLOAD_LIMIT + 1};
    struct str text = message->text;
    if (!text.len && message->type == TO_WORKER_CALL && read_memory_file(message->fd, &attached) == 0)
        text = buf_str(&attached);
    return text.len ? json_loadb(text.ptr, text.len, JSON_DECODE_ANY, NULL) : NULL;
}

static void on_message(void *context, struct message *message)
{
    typedef void handler(struct worker * worker, const struct message *message, const json_t *payload);
    static handler *const handlers[MESSAGE_TYPE_COUNT] = {
        [TO_WORKER_FILES] = reloading_handle_files,
        [TO_WORKER_SYNCED] = on_synced,
        [TO_WORKER_GAP] = on_host_gap,
        [TO_WORKER_RESEND] = on_resend,
        [TO_WORKER_FLUSH] = on_flush,
        [TO_WORKER_STOP] = on_stop,
        [TO_WORKER_POLICIES] = reloading_handle_policies,
    };
    struct worker *worker = context;
    if (!message) {
        uv_stop(&worker->loop);
        return;
    }
    JSON_AUTO json_t *payload = payload_of(message);
    if (message->token)
        sandboxes_handle(worker, message, payload);
    else if (message->type == TO_WORKER_QUESTION)
        questions_handle(worker, message, payload);
    else if (handlers[message->type])
        handlers[message->type](worker, message, payload);
}

/* Without it, outputs could no longer find their receivers. */
static void check_resolver_files(struct worker *worker)
{
    struct error error;
    if (clock_steady() < worker->next_file_check)
        return;
    worker->next_file_check = clock_steady() + FILE_CHECK_INTERVAL;
    const char *replaced = confine_find_replaced_file();
    if (!replaced)
        return;
    error_format(&error, "%s has been replaced, and only a new worker may read it (set `user` to avoid this)",
                 replaced);
    worker_fail(worker, &error);
}

static void on_tick(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    int64_t committed = store_committed_sequence(worker->pipeline.store);
    counter_set(&worker->counters->worker_beat, clock_steady());
    /* Only now has the loop shown that it can turn. */
    if (worker->state == WORKER_STARTING) {
        worker->state = WORKER_RUNNING;
        channel_send(worker->channel, &MESSAGE(TO_SUPERVISOR_READY, 0, 0));
    }
    if (worker->flush_sequence && committed >= worker->flush_sequence) {
        worker->flush_sequence = 0;
        channel_send(worker->channel, &MESSAGE(TO_SUPERVISOR_FLUSHED, 0, 0));
    }
    store_check_progress(worker->pipeline.store);
    ledger_free_committed(worker->ledger, committed);
    sandboxes_tick(worker);
    resolver_tick(worker);
    check_resolver_files(worker);
    recent_expire(worker);
    vault_tick(worker);
    learning_tick(worker);
}

static void after_turn(uv_check_t *check)
{
    barriers_advance(check->data);
    reader_nap(check->data);
}

/* What timers did is seen to before the loop waits. */
static void before_wait(uv_prepare_t *prepare)
{
    barriers_advance(prepare->data);
}

static int enter_confinement(const struct config *config, struct error *error)
{
    char real[PATH_MAX], folder[PATH_MAX];
    struct str parent = path_directory(str_of(realpath(config->db, real) ? real : config->db));
    str_copy(folder, sizeof folder, str_or(parent, STR(".")));
    prctl(PR_SET_NAME, "sandwatch-work");
    /* These are for the supervisor, even when a terminal or systemd sends them to us both. */
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR2, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
    tzset();
    setenv("SQLITE_TMPDIR", folder, true);   /* for the console's larger queries */
    setenv("UV_THREADPOOL_SIZE", "8", true); /* so that long work leaves threads for short */
    mallopt(M_ARENA_MAX, 2);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(error, "cannot initialise libcurl");
    return confine(&(struct confinement){.user = config->user,
                                         .state_folder = folder,
                                         .credentials = config->kubernetes.credentials},
                   error);
}

static int start_listeners(struct worker *worker, struct error *error)
{
    const struct config *config = worker_config(worker);
    struct http_options console = {.fd = WORKER_FD_HTTP,
                                   .routes = console_routes,
                                   .db = config->db,
                                   .token = worker->setup->token,
                                   .uses_tls = config->tls_key,
                                   .counters = worker->counters,
                                   .ask = questions_ask,
                                   .context = worker};
    struct http_options calls = console;
    calls.fd = WORKER_FD_CALLS;
    calls.routes = call_routes;
    calls.token = worker->setup->calls_token;
    calls.uses_tls = config->tls_key && !path_is_absolute(str_of(config->calls_listen));
    if (config->listen)
        TRY(http_start(&console, &worker->http, error));
    return config->calls_listen ? http_start(&calls, &worker->calls_http, error) : 0;
}

static int start(struct worker *worker, struct error *error)
{
    const struct config *config = worker_config(worker);
    struct store *store = NULL;
    TRY(setup_compile(worker->setup, error));
    worker->counters->store_queue_bytes = worker->counters->store_failing = 0;
    TRY(store_open(config->db, false, worker->counters, &store, error));
    worker->pipeline = (struct pipeline){.store = store,
                                         .before_connect = witness_catch_up,
                                         .counters = worker->counters,
                                         .detector = {.names = &worker->names, .limits_alerts = true}};
    outcomes_connect(&worker->pipeline);
    int r;
    if ((r = batch_init(&worker->batch, ledger_messages(worker->ledger))) < 0 ||
        (r = questions_start(worker)) < 0 ||
        (r = printer_start(store, worker->counters, &worker->printer)) < 0 ||
        (r = channel_open(&worker->loop, WORKER_FD_CHANNEL, true, on_message, worker, &worker->channel)) < 0)
        return error_errno(error, r, "cannot start the worker");
    TRY(reloading_apply(worker, error));
    TRY(start_listeners(worker, error));
    vault_open(worker, WORKER_FD_VAULT);
    if (resuming_run(worker, error) < 0) /* watching without the past is better than not watching */
        log_warning("cannot restore sandboxes from the store: %s", error->text);
    log_never_block();
    uv_update_time(&worker->loop);
    uv_timer_start(&worker->tick, on_tick, 2, TICK_MS);
    uv_check_start(&worker->after_turn, after_turn);
    uv_prepare_start(&worker->before_wait, before_wait);
    return 0;
}

static int stop(struct worker *worker)
{
    worker->state = MAX(worker->state, WORKER_HANDING_OVER);
    labels_done(worker);
    sandboxes_done(worker);
    learning_done(worker);
    legacies_done(worker);
    channel_close(STEAL(worker->channel));
    uv_close((uv_handle_t *)&worker->tick, NULL);
    uv_close((uv_handle_t *)&worker->parking_timer, NULL);
    uv_close((uv_handle_t *)&worker->after_turn, NULL);
    uv_close((uv_handle_t *)&worker->before_wait, NULL);
    questions_dismiss(worker);
    http_stop(worker->http);
    http_stop(worker->calls_http);
    tls_done();
    questions_stop(worker);
    reloading_done(worker);
    vault_done(worker);
    recent_done(worker);
    policy_limits_done(worker);
    map_free_values(&worker->offenders);
    worker_outputs_stop(worker, worker->state == WORKER_ENDING ? OUTPUT_GRACE : 0);
    printer_stop(worker->printer);
    int r = store_close(worker->pipeline.store);
    uv_run(&worker->loop, UV_RUN_DEFAULT);
    if (uv_loop_close(&worker->loop) < 0)
        log_error("the worker's loop has handles that were never closed");
    map_done(&worker->interrupted);
    map_done(&worker->screenings.busy);
    host_names_done(&worker->names);
    batch_done(&worker->batch);
    pipeline_done(&worker->pipeline);
    return r;
}

static int run(struct worker *worker, struct error *error)
{
    TRY(setup_new(worker->arguments, CHILD_FD_FILES, &worker->setup, error));
    close(CHILD_FD_FILES);
    ask_for_short_turns();
    TRY(enter_confinement(worker_config(worker), error));
    int r = uv_loop_init(&worker->loop);
    if (r < 0)
        return error_errno(error, r, "cannot make the worker's loop");
    worker->loop.data = worker;
    uv_timer_init(&worker->loop, &worker->tick);
    uv_timer_init(&worker->loop, &worker->parking_timer);
    uv_check_init(&worker->loop, &worker->after_turn);
    uv_prepare_init(&worker->loop, &worker->before_wait);
    labels_init(worker);
    if (start(worker, error) < 0)
        worker->failure = *error;
    else
        uv_run(&worker->loop, UV_RUN_DEFAULT);
    if (stop(worker) < 0 && !worker->failure.text[0])
        error_format(&worker->failure, "the last events could not be stored");
    *error = worker->failure;
    return error->text[0] ? -EIO : 0;
}

int worker_run(const struct arguments *arguments, struct error *error)
{
    struct worker worker = {.arguments = arguments,
                            .barriers = TAILQ_HEAD_INITIALIZER(worker.barriers),
                            .recent.all = TAILQ_HEAD_INITIALIZER(worker.recent.all),
                            .legacies.all = TAILQ_HEAD_INITIALIZER(worker.legacies.all),
                            .screenings.waiting = TAILQ_HEAD_INITIALIZER(worker.screenings.waiting),
                            .tick.data = &worker,
                            .parking_timer.data = &worker,
                            .after_turn.data = &worker,
                            .before_wait.data = &worker};
    if (counters_map(WORKER_FD_COUNTERS, &worker.counters) < 0 ||
        ledger_map(WORKER_FD_LEDGER, &worker.ledger) < 0)
        return error_set(error, "a worker can be started only by `sandwatch run`");
    close(WORKER_FD_COUNTERS);
    close(WORKER_FD_LEDGER);
    int r = run(&worker, error);
    setup_unref(worker.setup);
    if (r < 0 && getppid() != 1) { /* the supervisor logs it, and keeps it for `status` */
        str_copy(worker.counters->worker_failure, sizeof worker.counters->worker_failure,
                 str_of(error->text));
        error->text[0] = '\0';
    }
    return r;
}
