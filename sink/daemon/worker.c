#include "daemon/worker.h"

#include <curl/curl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/path.h"
#include "daemon/confine.h"
#include "daemon/printer.h"
#include "http/server.h"
#include "store/resume.h"
#include <sys/mman.h>

#define TICK_MS 250
#define OUTPUT_GRACE (2 * SECOND)

static struct session *session_new(struct worker *worker, int64_t token)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session || map_put(&worker->sessions, (uint64_t)token, session) < 0) {
        free(session);
        return NULL;
    }
    feed_init(&session->feed, &worker->pipeline, token);
    session->worker = worker;
    session->token = token;
    return session;
}

static bool session_free(void *value, void *context)
{
    struct session *session = value;
    reader_stop(session);
    feed_done(&session->feed);
    outcomes_done(session);
    free(session);
    return true;
}

static void session_end(struct session *session, int64_t time)
{
    reader_stop(session);
    feed_end(&session->feed, time);
    outcomes_abandon(session);
}

static void note_gap(struct session *session, int cause, int64_t from)
{
    struct sandbox *sandbox = &session->feed.sandbox;
    /* Whatever came before the last thing that we stored is no part of the gap. */
    bool since_last_seen = session->feed.begun && (!from || cause == GAP_STOPPED);
    from = since_last_seen ? session->last_stored : from;
    feed_begin(&session->feed, session->feed.begun || !from ? 0 : MIN(from, clock_wall()));
    /* Queued points that are older than this keep their order, but not their times. */
    sandbox->now = MAX(sandbox->now, clock_wall());
    sandbox_gap(sandbox, NULL, (enum gap_cause)cause, from, 0);
}

static void on_sandbox(struct session *session, struct message *message, json_t *payload)
{
    struct sandbox *sandbox = &session->feed.sandbox;
    if (!session->claimed)
        outcomes_ask_again(session);
    session->claimed = true;
    if (!json_at(payload, "id"))
        return;
    str_copy(sandbox->id, sizeof sandbox->id, json_str_at(payload, "id"));
    json_decref(sandbox->facts);
    sandbox->facts = json_incref(json_at(payload, "facts"));
    sandbox->verified = session->feed.asks_questions = true;
    track_describe(sandbox, str_of(sandbox->id), sandbox->facts);
}

static void on_stream(struct session *session, struct message *message, json_t *payload)
{
    if (!json_is_true(json_at(payload, "continues")))
        session->feed.sandbox.drop_counter = 0;
    if (message->number >= 0) {
        note_gap(session, message->number, json_int_at(payload, "from"));
        track_interruption(&session->feed.sandbox);
    }
    reader_start(session, steal_fd(&message->fd));
}

static void on_gap(struct session *session, struct message *message, json_t *payload)
{
    note_gap(session, message->number, json_integer_value(payload));
}

static void on_violation(struct session *session, struct message *message, json_t *payload)
{
    feed_begin(&session->feed, clock_wall());
    sandbox_violation(&session->feed.sandbox, (enum violation)message->number);
}

static void on_outcome(struct session *session, struct message *message, json_t *payload)
{
    outcomes_settle(session, (enum action)message->number, payload);
}

static void on_container(struct session *session, struct message *message, json_t *payload)
{
    track_describe(&session->feed.sandbox, json_str_at(payload, "id"), json_at(payload, "facts"));
    session->feed.recorder.facts_stored = false;
    reader_answered(session, WANT_CONTAINER);
}

static void on_listing(struct session *session, struct message *message, json_t *payload)
{
    off_t size = message->fd < 0 ? 0 : lseek(message->fd, 0, SEEK_CUR);
    void *dump = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, message->fd, 0) : MAP_FAILED;
    if (dump != MAP_FAILED) {
        track_listing(&session->feed.sandbox, (struct str){dump, (size_t)size});
        munmap(dump, (size_t)size);
    }
    reader_answered(session, WANT_PROCESSES);
}

static void on_ended(struct session *session, struct message *message, json_t *payload)
{
    session_end(session, clock_wall());
    session_free(map_remove(&session->worker->sessions, (uint64_t)session->token), NULL);
}

/* It ended while no worker was running, at a time that nobody knows. */
static bool end_if_unclaimed(void *value, void *cause)
{
    struct session *session = value;
    if (session->claimed)
        return false;
    note_gap(session, *(int32_t *)cause, 0);
    session_end(session, 0);
    return session_free(session, NULL);
}

static int apply_setup(struct worker *worker, struct error *error)
{
    const struct config *config = &worker->setup.policy->config;
    pipeline_use(&worker->pipeline, worker->setup.policy);
    store_set_limits(worker->pipeline.store,
                     &(struct store_limits){config->max_age, config->alert_max_age, config->max_size});
    worker->next_resolution = 0;
    if (worker->http)
        http_set_token(worker->http, worker->setup.token);
    return couriers_start(&worker->setup.outputs, config->heartbeat, worker->pipeline.store, worker->vitals,
                          &worker->couriers, error);
}

static int replace_setup(struct worker *worker, int exported, struct error *error)
{
    struct setup new = {0}, old = worker->setup;
    struct session *session;
    if (exported < 0)
        return error_errno(error, EMFILE, "cannot reload");
    TRY(setup_load(worker->arguments, exported, false, &new, error));
    couriers_stop(STEAL(worker->couriers), 0);
    worker->setup = new;
    int r = apply_setup(worker, error);
    /* A kill that was only audited must not hold back a real one. */
    if (old.policy->config.audit && !new.policy->config.audit)
        MAP_FOREACH (session, &worker->sessions)
            detection_rearm(&session->feed.detection, 0);
    setup_done(&old);
    return r;
}

/* The supervisor has checked these very files, so a failure is ours, and a successor may do better. */
static void reload(struct worker *worker, int exported)
{
    const struct setup *setup = &worker->setup;
    struct error error;
    if (replace_setup(worker, exported, &error) < 0) {
        log_failure(&error);
        uv_stop(&worker->loop);
        return;
    }
    counter_add(&worker->vitals->reloads, 1);
    log_info("reloaded: %zu rules, %zu profiles, %zu outputs", setup->policy->rules->count,
             setup->policy->profiles.count, setup->outputs.count);
}

static void on_general_message(struct worker *worker, struct message *message, const json_t *payload)
{
    if (message->type == TO_WORKER_POLICY) {
        reload(worker, message->fd);
    } else if (message->type == TO_WORKER_SYNCED) {
        map_prune(&worker->sessions, end_if_unclaimed, &message->number);
    } else if (message->type == TO_WORKER_GAP) {
        store_host_gap(worker->pipeline.store, (enum gap_cause)message->number, 0);
    } else if (message->type == TO_WORKER_RESEND && worker->couriers) {
        couriers_resend(worker->couriers, json_str(payload));
    } else if (message->type == TO_WORKER_STOP) {
        worker->lingers = message->number;
        uv_stop(&worker->loop);
    }
}

static void on_message(void *context, struct message *message)
{
    static void (*const handlers[MESSAGE_TYPE_COUNT])(struct session * session, struct message * message,
                                                      json_t * payload) = {
        [TO_WORKER_SANDBOX] = on_sandbox, [TO_WORKER_STREAM] = on_stream,
        [TO_WORKER_GAP] = on_gap,         [TO_WORKER_VIOLATION] = on_violation,
        [TO_WORKER_OUTCOME] = on_outcome, [TO_WORKER_CONTAINER] = on_container,
        [TO_WORKER_LISTING] = on_listing, [TO_WORKER_ENDED] = on_ended,
    };
    struct worker *worker = context;
    if (!message) {
        uv_stop(&worker->loop);
        return;
    }
    JSON_AUTO json_t *payload =
        message->text.len ? json_loadb(message->text.ptr, message->text.len, JSON_DECODE_ANY, NULL) : NULL;
    struct session *session = map_get(&worker->sessions, (uint64_t)message->token);
    if (!session && message->type == TO_WORKER_SANDBOX && !(session = session_new(worker, message->token))) {
        log_error("out of memory for another sandbox");
        uv_stop(&worker->loop);
    }
    if (!message->token)
        on_general_message(worker, message, payload);
    else if (session && handlers[message->type])
        handlers[message->type](session, message, payload);
}

static void on_tick(uv_timer_t *timer)
{
    struct worker *worker = timer->data;
    struct session *session;
    int64_t now = clock_wall();
    counter_set(&worker->vitals->worker_beat, clock_steady());
    MAP_FOREACH (session, &worker->sessions) {
        struct sandbox *sandbox = &session->feed.sandbox;
        if (!session->feed.begun || !session->claimed)
            continue;
        if (sandbox->verified && session->reader && !session->parked_until &&
            track_wants_listing(sandbox, now))
            reader_ask(session, WANT_PROCESSES);
        feed_tick(&session->feed, session->held.len ? session->held_arrival : now);
    }
    resolver_tick(worker);
}

static int resume_sessions(struct worker *worker, struct error *error)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    JSON_AUTO json_t *open = NULL;
    TRY(database_open_reader(store_path(worker->pipeline.store), &db, error));
    TRY(resume_list(db, &open, error));
    for (size_t i = 0; i < json_array_size(open); i++) {
        JSON_AUTO json_t *alerts = NULL;
        int64_t key = json_int_at(json_array_get(open, i), "key"),
                token = json_int_at(json_array_get(open, i), "token");
        /* A replay that was cut short leaves sandboxes with no token. Real ones are positive. */
        struct session *session =
            session_new(worker, token && !map_get(&worker->sessions, (uint64_t)token) ? token : -key);
        if (!session)
            return error_errno(error, ENOMEM, "sessions");
        session->feed.begun = true;
        TRY(resume_sandbox(db, key, &session->feed.recorder, &alerts, error));
        session->last_stored = session->feed.sandbox.now;
        for (size_t a = 0; a < json_array_size(alerts); a++)
            outcomes_inherit(session, json_incref(json_at(json_array_get(alerts, a), "alert")));
    }
    return 0;
}

static int enter_confinement(const struct config *config, struct error *error)
{
    char real[PATH_MAX], folder[PATH_MAX];
    struct str parent = path_directory(str_of(realpath(config->db, real) ? real : config->db));
    str_copy(folder, sizeof folder, parent.ptr ? parent : STR("."));
    prctl(PR_SET_NAME, "sandwatch-work");
    /* These are for the supervisor, even when a terminal or systemd sends them to us both. */
    static const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR2, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
    tzset();
    setenv("SQLITE_TMPDIR", folder, true); /* for the console's larger queries */
    mallopt(M_ARENA_MAX, 2);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(error, "cannot initialise libcurl");
    return confine(config->user, folder, error);
}

static int start(struct worker *worker, struct error *error)
{
    struct store *store = NULL;
    int r = vitals_map(WORKER_FD_VITALS, &worker->vitals);
    if (r < 0)
        return error_set(error, "a worker can be started only by `sandwatch run`");
    TRY(setup_load(worker->arguments, WORKER_FD_POLICY, false, &worker->setup, error));
    close(WORKER_FD_VITALS);
    close(WORKER_FD_POLICY);
    const struct config *config = &worker->setup.policy->config;
    TRY(enter_confinement(config, error));
    worker->vitals->store_queue_bytes = worker->vitals->store_failing = 0;
    TRY(store_open(config->db, false, worker->vitals, &store, error));
    worker->pipeline = (struct pipeline){.store = store,
                                         .vitals = worker->vitals,
                                         .on_alert = outcomes_on_alert,
                                         .on_repeat = outcomes_on_repeat,
                                         .detector = {.names = &worker->names, .limits_alerts = true}};
    if ((r = batch_init(&worker->batch)) < 0 ||
        (r = printer_start(store, worker->vitals, &worker->printer)) < 0 ||
        (r = channel_open(&worker->loop, WORKER_FD_CHANNEL, true, on_message, worker, &worker->channel)) < 0)
        return error_errno(error, r, "cannot start the worker");
    if (config->listen)
        TRY(http_start(WORKER_FD_HTTP, config->db, worker->setup.token, worker->vitals, &worker->http,
                       error));
    TRY(apply_setup(worker, error));
    if (resume_sessions(worker, error) < 0) /* watching without the past is better than not watching */
        log_warning("cannot restore sandboxes from the store: %s", error->text);
    log_never_block();
    uv_timer_start(&worker->tick, on_tick, 0, TICK_MS);
    uv_check_start(&worker->nap, reader_nap);
    channel_send(worker->channel, &MESSAGE(TO_SUPERVISOR_READY, 0, 0));
    return 0;
}

static int stop(struct worker *worker, struct error *error)
{
    map_prune(&worker->sessions, session_free, NULL);
    channel_close(worker->channel);
    http_stop(worker->http);
    couriers_stop(worker->couriers, worker->lingers ? OUTPUT_GRACE : 0);
    printer_stop(worker->printer);
    int r = store_close(worker->pipeline.store);
    uv_close((uv_handle_t *)&worker->tick, NULL);
    uv_close((uv_handle_t *)&worker->parking_timer, NULL);
    uv_close((uv_handle_t *)&worker->nap, NULL);
    uv_run(&worker->loop, UV_RUN_DEFAULT);
    uv_loop_close(&worker->loop);
    map_done(&worker->sessions);
    host_names_done(&worker->names);
    batch_done(&worker->batch);
    pipeline_done(&worker->pipeline);
    setup_done(&worker->setup);
    return r < 0 ? error_set(error, "the last events could not be stored") : 0;
}

int worker_run(const struct arguments *arguments, struct error *error)
{
    struct worker worker = {
        .arguments = arguments, .tick.data = &worker, .parking_timer.data = &worker, .nap.data = &worker};
    struct error later;
    int r = uv_loop_init(&worker.loop);
    if (r < 0)
        return error_errno(error, r, "cannot start the worker");
    uv_timer_init(&worker.loop, &worker.tick);
    uv_timer_init(&worker.loop, &worker.parking_timer);
    uv_check_init(&worker.loop, &worker.nap);
    r = start(&worker, error);
    if (r == 0)
        uv_run(&worker.loop, UV_RUN_DEFAULT);
    int stopped = stop(&worker, r < 0 ? &later : error);
    return r < 0 ? r : stopped;
}
