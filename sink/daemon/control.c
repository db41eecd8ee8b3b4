/* The control socket: one JSON request and one JSON reply on each connection, for root and our own user. */
#include "daemon/supervisor.h"
#include "ingest/socket.h"

#define CLIENT_LIMIT 32
#define UNWATCHED_SHOWN 50
/* Engines show this much of an id. Anything shorter could be a slip, and must not pick a sandbox to kill. */
#define SHORTEST_PREFIX 12

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

/* Takes the answer, which may be NULL. */
static void answer(struct control_client *client, json_t *reply)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_add(&text, reply);
    json_decref(reply);
    send(client->fd, buf_text(&text), text.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    LIST_REMOVE(client, link);
    client->supervisor->client_count--;
    uv_close((uv_handle_t *)&client->poll, on_closed);
    close(client->fd);
}

static json_t *refusal(const struct error *error)
{
    return json_pack("{so}", "error", json_text(str_of(error->text)));
}

static json_t *text_in(const char *shared, size_t size)
{
    return json_text((struct str){shared, strnlen(shared, size)});
}

static json_t *describe_outputs(const struct vitals *vitals)
{
    json_t *outputs = json_array();
    for (int64_t i = 0, count = MIN(vitals->output_count, VITALS_OUTPUTS); i < MIN(count, VITALS_OUTPUTS);
         i++) {
        const struct output_vitals *output = &vitals->outputs[i];
        json_array_append_new(outputs, json_pack("{so,ss,sI,sI,sI,so}", "name",
                                                 text_in(output->name, sizeof output->name), "state",
                                                 output->paused          ? "paused"
                                                 : output->last_error[0] ? "failing"
                                                                         : "ok",
                                                 "delivered", (json_int_t)output->delivered, "waiting",
                                                 (json_int_t)output->waiting, "set_aside",
                                                 (json_int_t)output->set_aside, "error",
                                                 text_in(output->last_error, sizeof output->last_error)));
    }
    return outputs;
}

static json_int_t total(const counter *counters)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < VITALS_KINDS; i++)
        sum += (uint64_t)counters[i];
    return (json_int_t)sum;
}

static json_t *describe_status(struct supervisor *supervisor)
{
    const struct vitals *vitals = supervisor->vitals;
    const struct watch *watch;
    json_t *unwatched = json_array();
    watches_tick(supervisor);
    MAP_FOREACH (watch, &supervisor->watches)
        if (watch->blindness_reported && !watch->ended && json_array_size(unwatched) < UNWATCHED_SHOWN)
            json_array_append_new(unwatched, json_pack("{so,ss}", "id", json_text(str_of(watch->identity.id)),
                                                       "cause", gap_cause_names[watch->blind_cause]));
    const struct {
        const char *name;
        json_int_t value;
    } numbers[] = {
        {"pid", getpid()},
        {"worker_pid", supervisor->worker && supervisor->worker_ready ? supervisor->worker->pid : 0},
        {"started_ns", vitals->started},
        {"worker_restarts", vitals->worker_restarts},
        {"rules", vitals->rules},
        {"reloads", vitals->reloads},
        {"reload_failures", vitals->reload_failures},
        {"sandboxes.watched", vitals->watched},
        {"sandboxes.unverified", vitals->unverified},
        {"sandboxes.unwatched", vitals->unwatched},
        {"sandboxes.silent", vitals->silent},
        {"sandboxes.refused", vitals->refused},
        {"packets", vitals->packets},
        {"dropped", vitals->dropped},
        {"rejected", vitals->rejected},
        {"alerts", total(vitals->alerts)},
        {"gaps", total(vitals->gaps)},
        {"stdout_dropped", vitals->stdout_dropped},
        {"store.bytes", vitals->store_bytes},
        {"store.queued_bytes", vitals->store_queue_bytes},
        {"store.shed", vitals->store_shed},
    };
    json_t *status = json_pack("{ss,sb,sb}", "version", SANDWATCH_VERSION, "audit", supervisor->config->audit,
                               "listening", vitals->listening != 0);
    for (size_t i = 0; i < COUNT(numbers); i++)
        json_put(status, numbers[i].name, json_integer(numbers[i].value));
    json_put(status, "store.failing", json_boolean(vitals->store_failing));
    json_put(status, "unwatched", unwatched);
    json_put(status, "outputs", describe_outputs(vitals));
    return status;
}

static int find_target(struct supervisor *supervisor, struct str id, struct watch **ret, struct error *error)
{
    enum { EXACT, CONTAINER, PREFIX };
    for (int way = EXACT; way <= PREFIX; way++) {
        struct watch *watch;
        size_t found = 0;
        MAP_FOREACH (watch, &supervisor->watches) {
            struct str its_id = str_of(watch->ended ? NULL : watch->identity.id);
            JSON_AUTO json_t *facts =
                its_id.ptr && way == CONTAINER ? identity_container_facts(&watch->identity, id) : NULL;
            if (its_id.ptr && (way == EXACT    ? str_equal(its_id, id)
                               : way == PREFIX ? id.len >= SHORTEST_PREFIX && str_starts(its_id, id)
                                               : facts != NULL)) {
                *ret = watch;
                found++;
            }
        }
        if (found)
            return found == 1 ? 0 : error_set(error, "'%.*s' fits %zu sandboxes", STR_ARG(id), found);
    }
    return error_set(
        error, "no running sandbox has the id '%.*s'; give the whole id, or at least %d characters of it",
        STR_ARG(id), SHORTEST_PREFIX);
}

static void start_action(struct control_client *client, enum action action, struct str id)
{
    struct supervisor *supervisor = client->supervisor;
    struct watch *watch = NULL;
    struct error error;
    sweep(supervisor, 0);
    if (find_target(supervisor, id, &watch, &error) < 0) {
        answer(client, refusal(&error));
        return;
    }
    uv_poll_stop(&client->poll);
    client->token = watch->token;
    client->action = action;
    if (action != ACTION_ATTACH) {
        watch_act(watch, action, true);
        return;
    }
    watch_attach(watch);
    errands_start(supervisor);
}

static void on_request(uv_poll_t *poll, int status, int events)
{
    struct control_client *client = poll->data;
    struct supervisor *supervisor = client->supervisor;
    char text[KIB];
    ssize_t len = recv(client->fd, text, sizeof text, MSG_DONTWAIT);
    JSON_AUTO json_t *request = json_parse((struct str){text, (size_t)MAX(len, 0)});
    struct str command = json_str_at(request, "command"), target = json_str_at(request, "target");
    int action = str_index(command, action_names, ACTION_COUNT);
    if (str_is(command, "status")) {
        answer(client, describe_status(supervisor));
    } else if (supervisor->phase != RUNNING || !supervisor->worker_ready) {
        answer(client, refusal(&(struct error){"the daemon is starting or stopping; try again"}));
    } else if (str_is(command, "resend")) {
        channel_send_json(supervisor->channel, MESSAGE(TO_WORKER_RESEND, 0, 0), json_text(target));
        answer(client, json_object());
    } else if (action > ACTION_ALERT && target.len) {
        start_action(client, (enum action)action, target);
    } else {
        answer(client, refusal(&(struct error){"the request was not understood"}));
    }
}

int64_t control_report(struct watch *watch, enum action action, const struct outcome *outcome)
{
    int64_t uid = -1;
    for (struct control_client *client = LIST_FIRST(&watch->supervisor->clients), *next; client;
         client = next) {
        next = LIST_NEXT(client, link);
        if (client->token != watch->token || client->action != action)
            continue;
        uid = client->uid;
        answer(client, json_pack("{so,ss,ss,so}", "sandbox", json_text(str_of(watch->identity.id)), "action",
                                 action_names[action], "status", status_names[outcome->status], "detail",
                                 json_text(str_of(outcome->detail))));
    }
    return uid;
}

static void on_connection(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->data;
    struct ucred peer;
    CLEANUP(closep) int fd = accept4(supervisor->control_listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 || supervisor->client_count >= CLIENT_LIMIT || socket_peer(fd, &peer) < 0 ||
        (peer.uid != 0 && peer.uid != geteuid()))
        return;
    struct control_client *client = calloc(1, sizeof *client);
    if (!client || uv_poll_init(&supervisor->loop, &client->poll, fd) < 0) {
        free(client);
        return;
    }
    client->poll.data = client;
    client->supervisor = supervisor;
    client->fd = steal_fd(&fd);
    client->uid = peer.uid;
    LIST_INSERT_HEAD(&supervisor->clients, client, link);
    supervisor->client_count++;
    uv_poll_start(&client->poll, UV_READABLE, on_request);
}

void control_start(struct supervisor *supervisor)
{
    uv_poll_init(&supervisor->loop, &supervisor->control_poll, supervisor->control_listener);
    supervisor->control_poll.data = supervisor;
    uv_poll_start(&supervisor->control_poll, UV_READABLE, on_connection);
}

void control_stop(struct supervisor *supervisor)
{
    while (!LIST_EMPTY(&supervisor->clients))
        answer(LIST_FIRST(&supervisor->clients), refusal(&(struct error){"the daemon has stopped"}));
    if (supervisor->control_poll.data)
        uv_poll_stop(&supervisor->control_poll);
    if (supervisor->control_listener >= 0 && supervisor->config)
        unlink(beside_socket(supervisor->config, CONTROL_SUFFIX).text);
}
