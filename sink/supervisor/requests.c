#include "supervisor/requests.h"

#include "ingest/socket.h"
#include "supervisor/actions/action.h"
#include "supervisor/actions/respond.h"
#include "supervisor/control/clients.h"
#include "supervisor/control/leases.h"
#include "supervisor/sandboxes/describing.h"
#include "supervisor/sandboxes/probes.h"
#include "supervisor/sandboxes/registry.h"
#include "supervisor/sandboxes/tracing.h"

static void handle_act(struct supervised *sandbox, const struct message *message)
{
    if (action_is_response(message->number))
        respond(sandbox, (enum action)message->number, BY_RULE);
}

static void handle_list(struct supervised *sandbox, const struct message *message)
{
    tracing_want_listing(sandbox);
    tracing_start_tasks(sandbox->supervisor);
}

static void handle_drained(struct supervised *sandbox, const struct message *message)
{
    supervised_drained(sandbox);
    registry_settle(sandbox);
}

void requests_handle(struct supervisor *supervisor, const struct message *message)
{
    typedef void handler(struct supervised * sandbox, const struct message *message);
    static handler *const permitted[MESSAGE_TYPE_COUNT] = {
        [TO_SUPERVISOR_ACT] = handle_act,
        [TO_SUPERVISOR_DESCRIBE] = describing_request,
        [TO_SUPERVISOR_LIST] = handle_list,
        [TO_SUPERVISOR_DRAINED] = handle_drained,
        [TO_SUPERVISOR_VICTIMS] = kill_call_hear,
        [TO_SUPERVISOR_COUNTED] = kill_call_hear,
        [TO_SUPERVISOR_CALL_OVER] = leases_handle_call_over,
        [TO_SUPERVISOR_PROBES] = probes_write,
    };
    struct supervised *sandbox = supervised_find(supervisor, message->token);
    if (message->type == TO_SUPERVISOR_ANSWER)
        clients_relay(supervisor, message->number, message->text);
    else if (sandbox && permitted[message->type])
        permitted[message->type](sandbox, message);
}

/* Only to a socket that our own reading of the config names. */
static int dial(const struct strings *allowed, struct str path)
{
    for (size_t i = 0; i < allowed->count; i++)
        if (str_is(path, allowed->items[i]))
            return socket_connect_to_log(allowed->items[i]);
    return -EPERM;
}

void requests_handle_dialling(struct supervisor *supervisor, const struct message *message)
{
    if (message->type != TO_SUPERVISOR_DIAL)
        return;
    CLEANUP(closep) int fd = dial(&supervisor->snapshot->log_sockets, message->text);
    struct message reply = MESSAGE_WITH_FD(TO_WORKER_DIALLED, message->token, fd);
    reply.number = fd < 0 ? -fd : 0;
    channel_send(supervisor->worker.dialling, &reply);
}
