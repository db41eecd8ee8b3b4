#include "supervisor/control/control.h"

#include "ingest/socket.h"
#include "link/control.h"
#include "supervisor/actions/respond.h"
#include "supervisor/control/clients.h"
#include "supervisor/control/status.h"
#include "supervisor/sandboxes/sweep.h"

#define CLIENT_LIMIT 256
#define HEADER_LIMIT (2 * KIB)
/* Engines show this much of an id. Anything shorter could be a slip, and must not pick a sandbox to kill. */
#define SHORTEST_PREFIX 12

static bool has_id(const struct identity *identity, struct str name)
{
    return str_is(name, identity->id);
}

static bool has_container(const struct identity *identity, struct str name)
{
    CLEANUP(buf_done) struct buf state_file = {0};
    return identity_read_container(identity, name, &state_file) == 0;
}

static bool has_id_starting(const struct identity *identity, struct str name)
{
    return name.len >= SHORTEST_PREFIX && str_starts(str_of(identity->id), name);
}

static bool has_id_starting_only(const struct identity *identity, struct str name)
{
    return !has_id(identity, name) && has_id_starting(identity, name);
}

/* The first way of reading the name that fits anything is taken. */
static int find_target(struct supervisor *supervisor, struct str name, struct supervised **ret,
                       struct error *error)
{
    static bool (*const ways[])(const struct identity *, struct str) = {has_id, has_container,
                                                                        has_id_starting};
    for (size_t way = 0; way < COUNT(ways); way++) {
        struct supervised *sandbox;
        size_t found = 0;
        MAP_FOREACH (sandbox, &supervisor->sandboxes)
            if (sandbox->identity.id && !sandbox->ended && ways[way](&sandbox->identity, name)) {
                *ret = sandbox;
                found++;
            }
        if (found)
            return found == 1 ? 0 : error_set(error, "'%.*s' fits %zu sandboxes", STR_ARG(name), found);
    }
    return error_set(
        error, "no running sandbox has the id '%.*s'; give the whole id, or at least %d characters of it",
        STR_ARG(name), SHORTEST_PREFIX);
}

struct request {
    struct control_client *client;
    struct str packet, payload;
    const json_t *header;
    struct str target;
    bool has_swept;
};

/* The request is served again once every sandbox has been found. */
static void await_sweep(const struct request *request)
{
    struct control_client *client = request->client;
    buf_add(&client->request, request->packet);
    client->state = CLIENT_AWAITS_SWEEP;
    client->awaited_sweep = sweep_request_eagerly(client->supervisor);
}

/* NULL if the client has been refused, or must wait. A name is unambiguous only among all the sandboxes that
 * there are. */
static struct supervised *swept_target(const struct request *request)
{
    struct supervised *sandbox = NULL;
    struct error error;
    if (!request->has_swept)
        await_sweep(request);
    else if (find_target(request->client->supervisor, request->target, &sandbox, &error) == 0)
        return sandbox;
    else
        client_refuse(request->client, error.text);
    return NULL;
}

static void act(struct control_client *client, struct supervised *sandbox, enum action action)
{
    client->state = CLIENT_AWAITS_OUTCOME;
    client->action = action;
    client->token = sandbox->token;
    respond(sandbox, action, BY_OPERATOR);
}

static void ask_worker(const struct request *request, enum message_type type, int64_t token)
{
    struct message message = MESSAGE(type, token, request->client->number);
    message.text = request->payload;
    message.fd = request->client->attachment;
    request->client->state = CLIENT_AWAITS_WORKER;
    channel_send(worker_channel(request->client->supervisor), &message);
}

static void serve_resend(const struct request *request)
{
    channel_send_json(worker_channel(request->client->supervisor), MESSAGE(TO_WORKER_RESEND, 0, 0),
                      json_text(request->target));
    client_answer(request->client, json_object());
}

static void serve_verdict(const struct request *request)
{
    ask_worker(request, TO_WORKER_QUESTION, 0);
}

static void serve_reload(const struct request *request)
{
    request->client->state = CLIENT_AWAITS_RELOAD;
    request->client->supervisor->reload_wanted = true;
}

static void serve_policies(const struct request *request)
{
    ask_worker(request, TO_WORKER_POLICIES, 0);
}

static void serve_call(const struct request *request)
{
    struct supervised *sandbox =
        supervised_find_process(request->client->supervisor, (pid_t)json_int_at(request->header, "pid"));
    /* The client read the pid from a state file, which may be stale. */
    if (sandbox && (!sandbox->identity.id || has_id(&sandbox->identity, request->target))) {
        ask_worker(request, TO_WORKER_CALL, sandbox->token);
        if (json_is_true(json_at(request->header, "stop")))
            respond(sandbox, ACTION_KILL_CALL, BY_CALLER);
    } else if (!request->has_swept) {
        await_sweep(request);
    } else {
        client_refuse(request->client, "the daemon knows of no such running sandbox; see `sandwatch doctor`");
    }
}

/* For `sandwatch exec`. A whole id needs no sweep. */
static void serve_locate(const struct request *request)
{
    struct supervisor *supervisor = request->client->supervisor;
    struct supervised *sandbox = NULL;
    struct error unused;
    char runsc[PATH_MAX];
    if (find_target(supervisor, request->target, &sandbox, &unused) < 0 ||
        has_id_starting_only(&sandbox->identity, request->target))
        sandbox = swept_target(request);
    if (!sandbox)
        return;
    struct str container = has_id_starting_only(&sandbox->identity, request->target)
                               ? str_of(sandbox->identity.id)
                               : request->target;
    client_answer(
        request->client,
        json_pack("{sb,so,so,so}", "overrides_flags", identity_overrides_flags(&sandbox->identity), "root",
                  json_text(str_of(sandbox->identity.root)), "container", json_text(container), "runsc",
                  json_text(str_of(
                      find_program(supervisor->config->runsc, runsc) ? runsc : supervisor->config->runsc))));
}

static void serve(struct control_client *client, struct str packet, bool has_swept)
{
    static const struct {
        const char *name;
        void (*serve)(const struct request *request);
    } services[] = {
        {.name = "resend", .serve = serve_resend},     {.name = "verdict", .serve = serve_verdict},
        {.name = "policies", .serve = serve_policies}, {.name = "call", .serve = serve_call},
        {.name = "locate", .serve = serve_locate},     {.name = "reload", .serve = serve_reload},
    };
    struct supervisor *supervisor = client->supervisor;
    struct request request = {.client = client, .packet = packet, .payload = packet, .has_swept = has_swept};
    struct str line = STR_NONE;
    str_split(&request.payload, '\n', &line);
    JSON_AUTO json_t *header = line.len > HEADER_LIMIT ? NULL : json_parse(line);
    struct str command = json_str_at(header, "command");
    request.header = header;
    request.target = json_str_at(header, "target");

    if (str_is(command, "status")) {
        client_answer(client, status_describe(supervisor));
        return;
    }
    if (supervisor->phase != PHASE_RUNNING || supervisor->worker.state != WORKER_SYNCED) {
        client_put_off(client);
        return;
    }
    for (size_t i = 0; i < COUNT(services); i++)
        if (str_is(command, services[i].name)) {
            services[i].serve(&request);
            return;
        }
    int action = str_index(command, action_names, ACTION_COUNT);
    struct supervised *sandbox;
    if (action < 0 || !actions[action].command || !request.target.len)
        client_refuse(client, "the request was not understood");
    else if ((sandbox = swept_target(&request)))
        act(client, sandbox, (enum action)action);
}

void control_after_sweep(struct supervisor *supervisor)
{
    /* An outcome can end other clients than the one in hand, so each step starts from the top. */
    for (struct control_client *client = LIST_FIRST(&supervisor->clients); client;) {
        if (client->state != CLIENT_AWAITS_SWEEP || supervisor->sweeps.finished < client->awaited_sweep) {
            client = LIST_NEXT(client, link);
            continue;
        }
        CLEANUP(buf_done) struct buf packet = client->request;
        client->request = (struct buf){0};
        serve(client, buf_str(&packet), true);
        client = LIST_FIRST(&supervisor->clients);
    }
}

static void on_request(uv_poll_t *poll, int status, int events)
{
    static char packet[CONTROL_PACKET_LIMIT];
    struct control_client *client = poll->data;
    ssize_t len = socket_receive(client->fd, (struct iovec){packet, sizeof packet}, &client->attachment);
    uv_poll_stop(poll);
    serve(client, (struct str){packet, (size_t)MAX(len, 0)}, false);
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
    client->attachment = -1;
    client->uid = peer.uid;
    client->number = supervisor->last_client = supervisor->last_client % INT32_MAX + 1;
    client->deadline =
        clock_steady() + (supervisor->config ? config_answer_deadline(supervisor->config) : MINUTE);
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

void control_tick(struct supervisor *supervisor)
{
    FOR_EACH_CLIENT (client, supervisor)
        if ((client->state == CLIENT_ASKING || client->state == CLIENT_AWAITS_WORKER) &&
            clock_steady() > client->deadline)
            client_refuse(client, client->state == CLIENT_ASKING ? "no request came in time"
                                                                 : "the worker did not answer in time");
}

void control_stop(struct supervisor *supervisor)
{
    FOR_EACH_CLIENT (client, supervisor)
        client_refuse(client, "the daemon has stopped");
    if (supervisor->control_poll.data)
        uv_poll_stop(&supervisor->control_poll);
    if (supervisor->control_listener >= 0 && supervisor->config)
        unlink(beside_socket(supervisor->config, CONTROL_SUFFIX).text);
}
