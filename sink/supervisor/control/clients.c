#include "supervisor/control/clients.h"

#include <sys/socket.h>

static void send_and_end(struct control_client *client, struct str reply)
{
    send(client->fd, reply.ptr, reply.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    buf_done(&client->request);
    closep(&client->attachment);
    LIST_REMOVE(client, link);
    client->supervisor->client_count--;
    uv_close((uv_handle_t *)&client->poll, free_handle_data);
    close(client->fd);
}

void client_answer(struct control_client *client, json_t *reply)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_add(&text, reply);
    json_decref(reply);
    send_and_end(client, buf_str(&text));
}

void client_put_off(struct control_client *client)
{
    client_answer(client, json_pack("{ss,sb}", "error", "the daemon is starting or stopping; try again",
                                    "retry", true));
}

void clients_relay(struct supervisor *supervisor, int32_t number, struct str answer)
{
    FOR_EACH_CLIENT (client, supervisor)
        if (client->state == CLIENT_AWAITS_WORKER && client->number == number)
            send_and_end(client, answer);
}

void clients_report_reload(struct supervisor *supervisor, const char *failure)
{
    FOR_EACH_CLIENT (client, supervisor) {
        if (client->state != CLIENT_AWAITS_RELOAD || supervisor->reload_wanted)
            continue;
        if (failure) {
            client_refuse(client, failure);
            continue;
        }
        /* The worker answers once it has taken up what was sent before. */
        client->state = CLIENT_AWAITS_WORKER;
        client->deadline = clock_steady() + MINUTE;
        channel_send(worker_channel(supervisor), &MESSAGE(TO_WORKER_POLICIES, 0, client->number));
    }
}

void clients_worker_gone(struct supervisor *supervisor)
{
    FOR_EACH_CLIENT (client, supervisor)
        if (client->state == CLIENT_AWAITS_WORKER)
            client_put_off(client);
}

void client_refuse(struct control_client *client, const char *why)
{
    client_answer(client, json_pack("{so}", "error", json_text(str_of(why))));
}

int64_t clients_report(const struct supervised *sandbox, enum action action, const struct outcome *outcome)
{
    int64_t uid = -1;
    FOR_EACH_CLIENT (client, sandbox->supervisor) {
        if (client->state != CLIENT_AWAITS_OUTCOME || client->token != sandbox->token ||
            client->action != action)
            continue;
        uid = client->uid;
        client_answer(client,
                      json_pack("{so,ss,ss,so}", "sandbox", json_text(str_of(sandbox->identity.id)), "action",
                                action_names[action], "status", status_names[outcome->status], "detail",
                                json_text(str_of(outcome->detail))));
    }
    return uid;
}
