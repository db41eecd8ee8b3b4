#include "worker/sandboxes/facts.h"

#include "base/command.h"
#include "workload/spec.h"

#define ERROR_PREFIX "sandwatch: error: "
#define FIRST_RETRY (2 * SECOND)
#define LONGEST_RETRY (5 * MINUTE)

enum request_kind { AWAITED, RETRY };

static void send_request(struct worker_sandbox *sandbox, struct str container, enum request_kind kind)
{
    struct message request = MESSAGE(TO_SUPERVISOR_DESCRIBE, sandbox->token, kind);
    request.text = container;
    channel_send(sandbox->worker->channel, &request);
}

void facts_ask(struct worker_sandbox *sandbox, struct str container)
{
    send_request(sandbox, container, AWAITED);
    sandbox->facts.awaited++;
    sandbox->facts.due = clock_steady() + worker_config(sandbox->worker)->facts_deadline + SECOND;
}

void facts_need_root(struct worker_sandbox *sandbox)
{
    const struct sandbox *tracked = &sandbox->piped.tracked;
    if (!sandbox_root_workload(tracked)->described)
        facts_ask(sandbox, str_of(tracked->id));
}

void facts_need(struct worker_sandbox *sandbox, struct str id)
{
    struct sandbox *tracked = &sandbox->piped.tracked;
    struct container *container = tracked->verified && id.len ? sandbox_container(tracked, id) : NULL;
    if (!container || container->described)
        return;
    container->described = true;
    facts_ask(sandbox, container->id);
}

/* The last whole line is the fullest. */
static struct workload *read_workload(int output)
{
    CLEANUP(buf_done) struct buf text = {.limit = STATE_FILE_PARSE_LIMIT};
    struct str last = STR_NONE;
    if (output < 0 || command_read_output(output, &text) < 0)
        return NULL;
    for (struct str rest = buf_str(&text), line;
         memchr(rest.ptr, '\n', rest.len) && str_split(&rest, '\n', &line);)
        last = line;
    return workload_new(json_parse(last));
}

bool facts_receive(struct worker_sandbox *sandbox, const struct message *message, const json_t *payload)
{
    CLEANUP(workload_unrefp) struct workload *workload = read_workload(message->fd);
    struct sandbox *tracked = &sandbox->piped.tracked;
    struct str id = json_str_at(payload, "id"), failure = json_str_at(payload, "failure");
    bool is_retry = message->number == RETRY;
    sandbox->facts.awaited -= !is_retry && sandbox->facts.awaited;
    if (failure.ptr && !sandbox->facts.next_try) {
        sandbox->facts.interval = MIN(MAX(2 * sandbox->facts.interval, FIRST_RETRY), LONGEST_RETRY);
        sandbox->facts.next_try = clock_steady() + sandbox->facts.interval;
    }
    if (is_retry && failure.ptr)
        return true;
    if (workload)
        track_describe(tracked, id, workload);
    else if (!failure.ptr)
        track_unknown_container(tracked, id);
    sandbox->piped.recorder.facts_stored = false;
    sandbox->piped.recorder.changed |= sandbox->piped.begun;
    if (failure.ptr)
        log_warning("sandbox %s has a container whose facts are not all known: %s", tracked->id,
                    failure.ptr + (str_starts(failure, STR(ERROR_PREFIX)) ? strlen(ERROR_PREFIX) : 0));
    else if (workload && workload->incomplete)
        log_warning("sandbox %s has a container with more annotations or labels than can be kept",
                    tracked->id);
    return !failure.ptr && !(workload && workload->incomplete);
}

void facts_tick(struct worker_sandbox *sandbox)
{
    const struct sandbox *tracked = &sandbox->piped.tracked;
    const struct container *container;
    if (!sandbox->facts.next_try || clock_steady() < sandbox->facts.next_try)
        return;
    sandbox->facts.next_try = 0;
    if (!sandbox_root_workload(tracked)->described)
        send_request(sandbox, str_of(tracked->id), RETRY);
    MAP_FOREACH (container, &tracked->containers)
        if (!sandbox_workload(tracked, container)->described && !str_is(container->id, tracked->id))
            send_request(sandbox, container->id, RETRY);
}
