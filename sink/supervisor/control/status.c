#include "supervisor/control/status.h"

#include <sys/socket.h>

#include "supervisor/sandboxes/registry.h"

#define SANDBOXES_SHOWN 50
#define ANSWERS_PER_TICK 64

static json_t *text_in(const char *shared, size_t size)
{
    return json_text((struct str){shared, strnlen(shared, size)});
}

static const char *state_of(const struct output_counters *output)
{
    if (output->paused)
        return "paused";
    return output->last_error[0] ? "failing" : "ok";
}

static json_t *describe_outputs(const struct counters *counters)
{
    json_t *outputs = json_array();
    int64_t count = counters->output_count; /* read once, since the worker can change it */
    for (int64_t i = 0; i < MIN(count, COUNTERS_OUTPUTS); i++) {
        const struct output_counters *output = &counters->outputs[i];
        json_array_append_new(outputs, json_pack("{so,ss,sI,sI,sI,so}", "name",
                                                 text_in(output->name, sizeof output->name), "state",
                                                 state_of(output), "delivered", (json_int_t)output->delivered,
                                                 "waiting", (json_int_t)output->waiting, "set_aside",
                                                 (json_int_t)output->set_aside, "error",
                                                 text_in(output->last_error, sizeof output->last_error)));
    }
    return outputs;
}

static json_int_t total(const counter *counters)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < COUNTERS_KINDS; i++)
        sum += (uint64_t)counters[i];
    return (json_int_t)sum;
}

static void add_sandboxes(const struct supervisor *supervisor, json_t *status)
{
    json_t *unwatched = json_array(), *paused = json_array(), *isolated = json_array();
    const struct supervised *sandbox;
    int64_t paused_count = 0, isolated_count = 0, views[VIEW_COUNT] = {0};
    MAP_FOREACH (sandbox, &supervisor->sandboxes) {
        struct str id = str_of(sandbox->identity.id);
        bool is_paused;
        if (sandbox->ended || !id.ptr)
            continue;
        if (sandbox->sight == SIGHT_REPORTED_LOST && json_array_size(unwatched) < SANDBOXES_SHOWN)
            json_array_append_new(unwatched, json_pack("{so,ss}", "id", json_text(id), "cause",
                                                       gap_cause_names[sandbox->blind_cause]));
        views[sandbox->network.view]++;
        if (sandbox->network.is_isolated && isolated_count++ < SANDBOXES_SHOWN)
            json_array_append_new(isolated, json_pack("{so}", "id", json_text(id)));
        /* An engine can pause and resume too, so only the state file knows. */
        if (identity_confirm(&sandbox->identity, &is_paused) == 0 && is_paused &&
            paused_count++ < SANDBOXES_SHOWN)
            json_array_append_new(paused, json_pack("{so}", "id", json_text(id)));
    }
    json_put(status, "sandboxes.paused", json_integer(paused_count));
    json_put(status, "unwatched", unwatched);
    json_put(status, "paused", paused);
    json_put(status, "sandboxes.isolated", json_integer(isolated_count));
    json_put(status, "isolated", isolated);
    json_put(status, "networks", json_object());
    for (enum network_view view = VIEW_UNKNOWN + 1; view < VIEW_COUNT; view++)
        json_put(json_at(status, "networks"), network_view_names[view], json_integer(views[view]));
}

static void add_problems(const struct supervisor *supervisor, json_t *status)
{
    CLEANUP(buf_done) struct buf lines = {0};
    const struct counters *counters = supervisor->counters;
    json_t *problems = json_array();
    counters_add_problems(counters, &lines);
    for (struct str rest = buf_str(&lines), line; str_split(&rest, '\n', &line);)
        json_array_append_new(problems, json_text(line));
    json_put(status, "problems", problems);
    if (counters->worker_missing || counters->worker_unstable)
        json_put(status, "worker_error", json_text(str_of(supervisor->worker.last_end.text)));
}

json_t *status_describe(struct supervisor *supervisor)
{
    const struct counters *counters = supervisor->counters;
    registry_tick(supervisor);
    const struct {
        const char *name;
        json_int_t value;
    } numbers[] = {
        {.name = "pid", .value = getpid()},
        {.name = "worker_pid", .value = worker_channel(supervisor) ? supervisor->worker.process->pid : 0},
        {.name = "started_ns", .value = counters->started},
        {.name = "worker_restarts", .value = counters->worker_restarts},
        {.name = "rules", .value = counters->rules},
        {.name = "reloads", .value = counters->reloads},
        {.name = "reload_failures", .value = counters->reload_failures},
        {.name = "sandboxes.watched", .value = counters->watched},
        {.name = "sandboxes.unverified", .value = counters->unverified},
        {.name = "sandboxes.unwatched", .value = counters->unwatched},
        {.name = "sandboxes.silent", .value = counters->silent},
        {.name = "sandboxes.refused", .value = counters->refused},
        {.name = "packets", .value = counters->packets},
        {.name = "calls", .value = counters->calls},
        {.name = "unannounced_execs", .value = counters->unannounced_execs},
        {.name = "baselines.learning", .value = counters->baselines_learning},
        {.name = "baselines.judging", .value = counters->baselines_judging},
        {.name = "dropped", .value = counters->dropped},
        {.name = "rejected", .value = counters->rejected},
        {.name = "alerts", .value = total(counters->alerts)},
        {.name = "gaps", .value = total(counters->gaps)},
        {.name = "stdout_dropped", .value = counters->stdout_dropped},
        {.name = "store.bytes", .value = counters->store_bytes},
        {.name = "store.queued_bytes", .value = counters->store_queue_bytes},
        {.name = "store.shed", .value = counters->store_shed},
    };
    json_t *status = json_pack("{ss,sb,sb}", "version", SANDWATCH_VERSION, "audit", supervisor->config->audit,
                               "listening", counters->listening != 0);
    for (size_t i = 0; i < COUNT(numbers); i++)
        json_put(status, numbers[i].name, json_integer(numbers[i].value));
    json_put(status, "audit_screens_output", supervisor->config->audit == AUDIT_ACTIONS ? json_true() : NULL);
    json_put(status, "policy_count", json_integer(json_int_at(supervisor->snapshot->verdict, "policies")));
    json_put(status, "store.failing", json_boolean(counters->store_failing));
    json_put(status, "store.shedding", json_boolean(counters_is_shedding(counters)));
    add_sandboxes(supervisor, status);
    add_problems(supervisor, status);
    json_put(status, "outputs", describe_outputs(counters));
    return status;
}

void status_answer_for_worker(const struct supervisor *supervisor)
{
    struct str reply = STR("HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain; charset=utf-8\r\n"
                           "Connection: close\r\nContent-Length: 21\r\n\r\nno worker is running\n");
    char ignored[16 * KIB];
    for (int i = 0; i < ANSWERS_PER_TICK; i++) {
        CLEANUP(closep) int fd = accept4(supervisor->http_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0)
            return;
        /* Closing with the request unread would reset the connection, and lose the answer. */
        (void)!recv(fd, ignored, sizeof ignored, MSG_DONTWAIT);
        send(fd, reply.ptr, reply.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
}
