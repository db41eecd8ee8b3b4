#include "supervisor/control.h"

#include "ingest/socket.h"
#include "supervisor/clients.h"
#include "supervisor/respond.h"
#include "supervisor/status.h"
#include "supervisor/sweep.h"

#define CLIENT_LIMIT 32
#define REQUEST_PATIENCE (10 * SECOND)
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

void control_after_sweep(struct supervisor *supervisor)
{
    struct supervised *sandbox = NULL;
    struct error error;
    /* An outcome can end other clients than the one in hand, so each step starts from the top. */
    for (struct control_client *client = LIST_FIRST(&supervisor->clients); client;) {
        if (client->state != CLIENT_AWAITS_SWEEP || supervisor->sweeps.finished < client->awaited_sweep) {
            client = LIST_NEXT(client, link);
            continue;
        }
        if (find_target(supervisor, str_of(client->target), &sandbox, &error) < 0) {
            client_refuse(client, error.text);
        } else {
            client->state = CLIENT_AWAITS_OUTCOME;
            client->token = sandbox->token;
            respond(sandbox, client->action, BY_OPERATOR);
        }
        client = LIST_FIRST(&supervisor->clients);
    }
}

/* A name is unambiguous only among all the sandboxes that there are. */
static void await_sweep(struct control_client *client, enum action action, struct str target)
{
    uv_poll_stop(&client->poll);
    client->state = CLIENT_AWAITS_SWEEP;
    client->action = action;
    str_copy(client->target, sizeof client->target, target);
    client->awaited_sweep = sweep_request_eagerly(client->supervisor);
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
        client_answer(client, status_describe(supervisor));
    } else if (supervisor->phase != PHASE_RUNNING || !worker_channel(supervisor)) {
        client_refuse(client, "the daemon is starting or stopping; try again");
    } else if (str_is(command, "resend")) {
        channel_send_json(worker_channel(supervisor), MESSAGE(TO_WORKER_RESEND, 0, 0), json_text(target));
        client_answer(client, json_object());
    } else if (action >= 0 && actions[action].command && target.len) {
        await_sweep(client, (enum action)action, target);
    } else {
        client_refuse(client, "the request was not understood");
    }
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
    client->deadline = clock_steady() + REQUEST_PATIENCE;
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
        if (client->state == CLIENT_ASKING && clock_steady() > client->deadline)
            client_refuse(client, "no request came in time");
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
