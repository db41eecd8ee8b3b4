#include "supervisor/upgrade/handover.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "link/outcome.h"
#include "link/start.h"
#include "supervisor/actions/action.h"
#include "supervisor/network/network.h"
#include "supervisor/sandboxes/admission.h"
#include "supervisor/sandboxes/registry.h"
#include "supervisor/sandboxes/tracing.h"

#define VARIABLE "SANDWATCH_HANDOVER"
#define HANDOVER_FORMAT 2

static const struct {
    const char *name;
    size_t offset;
} descriptors[] = {
    {.name = "listener", .offset = offsetof(struct supervisor, listener)},
    {.name = "control", .offset = offsetof(struct supervisor, control_listener)},
    {.name = "http", .offset = offsetof(struct supervisor, http_fd)},
    {.name = "calls", .offset = offsetof(struct supervisor, calls_fd)},
    {.name = "vault", .offset = offsetof(struct supervisor, vault_fd)},
    {.name = "store_lock", .offset = offsetof(struct supervisor, store_lock)},
    {.name = "watched_folder", .offset = offsetof(struct supervisor, watched_folder)},
    {.name = "ledger", .offset = offsetof(struct supervisor, ledger_fd)},
};

static int *descriptor_at(struct supervisor *supervisor, size_t i)
{
    return (int *)(void *)((char *)supervisor + descriptors[i].offset);
}

static json_t *pass_on(int fd, struct buf *kept)
{
    BUF_PUSH(kept, fd);
    return json_integer(fd);
}

static json_t *describe_sandbox(const struct supervised *sandbox, struct buf *kept)
{
    const struct identity *identity = &sandbox->identity;
    json_t *streams = json_array();
    for (const struct stream *stream = sandbox->streams; stream < sandbox->streams + sandbox->stream_count;
         stream++)
        json_array_append_new(streams, json_pack("{so,si,sI,sb}", "fd", pass_on(stream->fd, kept), "gap",
                                                 stream->gap, "gap_from", (json_int_t)stream->gap_from,
                                                 "was_read", stream->was_read));
    return json_pack("{so,sI,si,so,ss*,ss*,sI,so,sI,si,sb,sb}", "witness",
                     pass_on(sandbox->network.witness, kept), "token", (json_int_t)sandbox->token, "pid",
                     sandbox->pid, "pidfd", pass_on(sandbox->pidfd, kept), "root", identity->root, "id",
                     identity->id, "identity_token", (json_int_t)identity->token, "streams", streams,
                     "blind_since", (json_int_t)(sandbox->sight == SIGHT_CLEAR ? 0 : sandbox->blind_since),
                     "blind_cause", sandbox->blind_cause, "outdated",
                     sandbox->tracing.outdated || sandbox->tracing.wants_attach, "ended", sandbox->ended);
}

static void describe_actions(const struct supervisor *supervisor, json_t *state)
{
    const struct final_outcome *finals = BUF_ITEMS(&supervisor->final_outcomes, struct final_outcome);
    json_t *outcomes = json_array(), *limits = json_array();
    for (size_t i = 0; i < BUF_COUNT(&supervisor->final_outcomes, struct final_outcome); i++)
        json_array_append_new(outcomes,
                              json_pack("{sI,si,so}", "token", (json_int_t)finals[i].token, "action",
                                        finals[i].action, "outcome", outcome_to_json(&finals[i].outcome)));
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        const struct buf *times = &supervisor->limits[action].times;
        json_array_append_new(limits, json_array());
        for (size_t i = 0; i < BUF_COUNT(times, int64_t); i++)
            json_array_append_new(json_array_get(limits, action), json_integer(BUF_ITEMS(times, int64_t)[i]));
    }
    json_put(state, "final_outcomes", outcomes);
    json_put(state, "action_times", limits);
}

/* Returns a file, and lists in `kept` the descriptors that it names. */
static int describe(struct supervisor *supervisor, struct buf *kept)
{
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *state = json_pack("{si,so,s[],s[]}", "format", HANDOVER_FORMAT, "session",
                                        json_text(buf_str(&supervisor->session)), "sandboxes", "connections");
    struct supervised *sandbox;
    const struct connection *connection;
    bool whole = true;
    for (size_t i = 0; i < COUNT(descriptors); i++)
        json_put(state, descriptors[i].name, pass_on(*descriptor_at(supervisor, i), kept));
    MAP_FOREACH (sandbox, &supervisor->sandboxes) {
        whole &= json_array_append_new(json_at(state, "sandboxes"), describe_sandbox(sandbox, kept)) == 0;
        tracing_cancel(sandbox);
    }
    TAILQ_FOREACH (connection, &supervisor->connections, link)
        whole &=
            json_array_append_new(json_at(state, "connections"),
                                  json_pack("{so,sb,sb}", "fd", pass_on(connection->fd, kept), "shook_hands",
                                            connection->state != AWAITING_HANDSHAKE, "outdated",
                                            connection->session_version != supervisor->session_version)) == 0;
    json_put(state, "last_sandbox_key", json_integer(supervisor->counters->last_sandbox_key));
    describe_actions(supervisor, state);
    json_add(&text, state);
    return text.failed || !whole ? -ENOMEM : memory_file("sandwatch-handover", buf_str(&text));
}

static void set_inheritable(const struct buf *kept, bool inheritable)
{
    for (size_t i = 0; i < BUF_COUNT(kept, int); i++)
        if (BUF_ITEMS(kept, int)[i] >= 0)
            fcntl(BUF_ITEMS(kept, int)[i], F_SETFD, inheritable ? 0 : FD_CLOEXEC);
}

int handover_exec(struct supervisor *supervisor, struct error *error)
{
    CLEANUP(buf_done) struct buf kept = {0}, variable = {0}, environment = {0};
    CLEANUP(closep) int handover = describe(supervisor, &kept);
    BUF_PUSH(&kept, handover);
    /* Not setenv, since a thread may be reading the environment. */
    buf_printf(&variable, VARIABLE "=%d", handover);
    BUF_PUSH(&environment, variable.data);
    for (char **entry = environ; *entry; entry++)
        BUF_PUSH(&environment, *entry);
    BUF_PUSH(&environment, (char *){NULL});
    if (handover < 0 || kept.failed || variable.failed || environment.failed)
        return error_errno(error, handover < 0 ? handover : ENOMEM, "cannot upgrade");

    sigset_t ours, before;
    set_inheritable(&kept, true);
    sigemptyset(&ours);
    for (size_t i = 0; i < COUNT(supervisor->signals); i++)
        sigaddset(&ours, supervisor->signals[i].signum);
    pthread_sigmask(SIG_BLOCK, &ours,
                    &before); /* until the new program has handlers, any of them would end it */
    log_info("upgrading to %s, with %u sandboxes", supervisor->named_program.text,
             supervisor->sandboxes.count);
    execve(supervisor->named_program.text, supervisor->arguments->raw, BUF_ITEMS(&environment, char *));
    int code = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    set_inheritable(&kept, false);
    return error_errno(error, code, "cannot upgrade to %s", supervisor->named_program.text);
}

static int inherit(const json_t *object, const char *name)
{
    int fd = json_at(object, name) ? (int)json_int_at(object, name) : -1;
    return fd >= 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? fd : -1;
}

/* The last release wrote no number, and had other names. Its sandboxes' state is in the store. */
static void translate_format_1(json_t *state)
{
    static const char *const names[][2] = {
        {"watches", "sandboxes"}, {"newcomers", "connections"}, {"ledger-2", "ledger"}};
    json_t *sandbox;
    size_t i;
    for (i = 0; i < COUNT(names); i++)
        json_object_set(state, names[i][1], json_object_get(state, names[i][0]));
    json_array_foreach (json_at(state, "sandboxes"), i, sandbox) {
        json_object_set(sandbox, "witness", json_at(json_array_get(json_at(sandbox, "witnesses"), 0), "fd"));
        json_put(sandbox, "is_in_store", json_true());
    }
    json_put(state, "format", json_integer(HANDOVER_FORMAT));
}

static void close_on_exec_within(json_t *value)
{
    static const char *const names[] = {"fd", "pidfd", "witness"};
    const char *name;
    json_t *member;
    for (size_t i = 0; i < json_array_size(value); i++)
        close_on_exec_within(json_array_get(value, i));
    for (size_t i = 0; i < COUNT(names); i++)
        inherit(value, names[i]);
    json_object_foreach (value, name, member)
        if (json_is_array(member))
            close_on_exec_within(member);
}

json_t *handover_receive(void)
{
    CLEANUP(buf_done) struct buf text = {0};
    int64_t number;
    if (str_to_int(str_of(getenv(VARIABLE)), &number) < 0)
        return NULL;
    unsetenv(VARIABLE);
    JSON_AUTO json_t *state = read_memory_file((int)number, &text) < 0 ? NULL : json_parse(buf_str(&text));
    close((int)number);
    if (state && !json_at(state, "format"))
        translate_format_1(state);
    if (json_int_at(state, "format") != HANDOVER_FORMAT) {
        log_warning("the last program's handover cannot be read, so this one starts afresh and attaches to "
                    "its sandboxes");
        closefrom(STDERR_FILENO + 1);
        return NULL;
    }
    close_on_exec_within(state);
    return STEAL(state);
}

void handover_take_descriptors(struct supervisor *supervisor)
{
    for (size_t i = 0; i < COUNT(descriptors); i++) {
        int fd = inherit(supervisor->inheritance, descriptors[i].name);
        if (fd < 0)
            continue;
        closep(descriptor_at(supervisor, i));
        *descriptor_at(supervisor, i) = fd;
    }
    counter_set(&supervisor->counters->last_sandbox_key,
                json_int_at(supervisor->inheritance, "last_sandbox_key"));
    buf_add(&supervisor->session, json_str_at(supervisor->inheritance, "session"));
    supervisor->worker.absence = GAP_UPGRADE;
}

static void take_sandbox(struct supervisor *supervisor, const json_t *state)
{
    const char *root = json_str_at(state, "root").ptr, *id = json_str_at(state, "id").ptr;
    const json_t *streams = json_at(state, "streams");
    CLEANUP(identity_done)
    struct identity identity = {.root = root ? strdup(root) : NULL,
                                .id = id ? strdup(id) : NULL,
                                .pid = (pid_t)json_int_at(state, "pid"),
                                .token = json_int_at(state, "identity_token")};
    struct supervised *sandbox =
        registry_add(supervisor, json_int_at(state, "token"), identity.pid, inherit(state, "pidfd"),
                     identity.root && identity.id ? &identity : NULL);
    if (!sandbox)
        return;
    for (size_t i = 0; i < MIN(json_array_size(streams), STREAM_LIMIT); i++) {
        const json_t *stream = json_array_get(streams, i);
        sandbox->streams[sandbox->stream_count++] =
            (struct stream){.fd = inherit(stream, "fd"),
                            .gap = (int)json_int_at(stream, "gap"),
                            .gap_from = json_int_at(stream, "gap_from"),
                            .was_read = json_is_true(json_at(stream, "was_read"))};
    }
    if (json_int_at(state, "blind_since"))
        supervised_go_blind(sandbox, (enum gap_cause)(json_int_at(state, "blind_cause") % GAP_CAUSE_COUNT),
                            json_int_at(state, "blind_since"));
    network_inherit_witness(sandbox, inherit(state, "witness"));
    if (json_is_true(json_at(state, "is_in_store")))
        sandbox->journal = JOURNAL_IN_STORE;
    sandbox->tracing.outdated = json_is_true(json_at(state, "outdated"));
    sandbox->ended = json_is_true(json_at(state, "ended"));
}

static void take_actions(struct supervisor *supervisor)
{
    const json_t *item;
    size_t i;
    json_array_foreach (json_at(supervisor->inheritance, "final_outcomes"), i, item) {
        struct outcome outcome = outcome_from_json(json_at(item, "outcome"));
        if (action_is_response(json_int_at(item, "action")))
            final_outcomes_add(supervisor, json_int_at(item, "token"),
                               (enum action)json_int_at(item, "action"), &outcome);
    }
    for (enum action action = 0; action < ACTION_COUNT; action++)
        json_array_foreach (json_array_get(json_at(supervisor->inheritance, "action_times"), action), i, item)
            rate_limit_admits(&supervisor->limits[action], 0, json_integer_value(item));
}

void handover_take_sandboxes(struct supervisor *supervisor)
{
    const json_t *state;
    size_t i;
    json_array_foreach (json_at(supervisor->inheritance, "sandboxes"), i, state)
        take_sandbox(supervisor, state);
    json_array_foreach (json_at(supervisor->inheritance, "connections"), i, state) {
        struct connection *connection =
            admission_add(supervisor, inherit(state, "fd"), json_is_true(json_at(state, "shook_hands")));
        if (connection && json_is_true(json_at(state, "outdated")))
            connection->session_version = UINT64_MAX;
    }
    take_actions(supervisor);
}
