#include "supervisor/clients.h"

#include <sys/socket.h>

void client_answer(struct control_client *client, json_t *reply)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_add(&text, reply);
    json_decref(reply);
    send(client->fd, buf_text(&text), text.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    LIST_REMOVE(client, link);
    client->supervisor->client_count--;
    uv_close((uv_handle_t *)&client->poll, free_handle_data);
    close(client->fd);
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
