#include "supervisor/sandboxes/describing.h"

#include "base/io.h"
#include "link/start.h"

#define RUNNING_LIMIT 8
#define ID_LIMIT 256

struct describing {
    TAILQ_ENTRY(describing) link;
    struct supervisor *supervisor;
    int64_t token, deadline;
    int32_t number;
    char id[ID_LIMIT + 1];
    struct buf request, state_file; /* the last is empty while runsc is rewriting it */
    struct command *describer;
};

static void release(struct describing *task)
{
    TAILQ_REMOVE(&task->supervisor->describings, task, link);
    task->supervisor->describing_count--;
    buf_done(&task->request);
    buf_done(&task->state_file);
    free(task);
}

static void answer(const struct describing *task, const char *failure, int output)
{
    struct message message = MESSAGE_WITH_FD(TO_WORKER_CONTAINER, task->token, output);
    message.number = task->number;
    channel_send_json(
        worker_channel(task->supervisor), message,
        json_pack("{so,so}", "id", json_text(str_of(task->id)), "failure", json_text(str_of(failure))));
}

static void start_waiting_tasks(struct supervisor *supervisor);

static void on_described(void *context, const char *failure, int output)
{
    struct describing *task = context;
    struct supervisor *supervisor = task->supervisor;
    answer(task, failure, output);
    release(task);
    start_waiting_tasks(supervisor);
}

static int start(struct describing *task)
{
    CLEANUP(buf_done) struct buf input = {0};
    const struct config *config = task->supervisor->config;
    int64_t timeout = task->deadline - clock_steady();
    if (timeout <= 0)
        return -ETIMEDOUT;
    JSON_AUTO json_t *header = json_pack("{sI,ss,ss*,ss}", "timeout", (json_int_t)timeout, "containerd_root",
                                         config->containerd_root, "kubernetes", config->kubernetes.server,
                                         "kubernetes_credentials", config->kubernetes.credentials);
    json_add(&input, header);
    buf_add_char(&input, '\n');
    buf_add(&input, buf_str(&task->request));
    buf_add_char(&input, '\n');
    buf_add(&input, buf_str(&task->state_file));
    CLEANUP(closep) int file = input.failed ? -ENOMEM : memory_file("state", buf_str(&input));
    TRY(file);
    struct command_options options = {.argv = (const char *[]){MAIN_PROGRAM, DESCRIBER_COMMAND, NULL},
                                      .file = task->supervisor->program.text,
                                      .passed_fd = file,
                                      .deadline = timeout,
                                      .callback = on_described,
                                      .context = task};
    return command_start(&task->supervisor->loop, &options, &task->describer);
}

/* Those that run are the oldest, so each has ended before a later one's deadline. */
static void start_waiting_tasks(struct supervisor *supervisor)
{
    size_t running = 0;
    for (struct describing *task = TAILQ_FIRST(&supervisor->describings), *next;
         task && running < RUNNING_LIMIT; task = next) {
        next = TAILQ_NEXT(task, link);
        if (!task->state_file.len)
            continue;
        int r = task->describer ? 0 : start(task);
        running += r == 0;
        if (r < 0) {
            answer(task, strerror(-r), -1);
            release(task);
        }
    }
}

/* The copy that named the sandbox serves once, since a brief one may be deleted by now. */
static int read_state_file(struct identity *identity, struct str container, struct buf *out)
{
    if (!str_is(container, identity->id) || !identity->state_file.len)
        return identity->id ? identity_read_container(identity, container, out) : -ENOENT;
    *out = identity->state_file;
    identity->state_file = (struct buf){0};
    return 0;
}

/* An answer with no failure and no output says that there is no such container. */
static const char *failure_for(int code)
{
    if (code == -ENOENT)
        return NULL;
    return code < 0 ? "its state file cannot be read" : "too many are being described";
}

void describing_request(struct supervised *sandbox, const struct message *request)
{
    struct supervisor *supervisor = sandbox->supervisor;
    struct describing draft = {.supervisor = supervisor,
                               .token = sandbox->token,
                               .number = request->number,
                               .deadline = clock_steady() + supervisor->config->facts_deadline};
    struct str container = request->text, line = STR_NONE;
    str_split(&container, '\n', &line);
    str_copy(draft.id, sizeof draft.id, container);
    int r = read_state_file(&sandbox->identity, container, &draft.state_file);
    bool has_room = supervisor->describing_count < (size_t)supervisor->config->max_sandboxes + RUNNING_LIMIT;
    struct describing *task = (r == 0 || r == -EAGAIN) && has_room ? malloc(sizeof *task) : NULL;
    if (!task) {
        answer(&draft, failure_for(r), -1);
        buf_done(&draft.state_file);
        return;
    }
    *task = draft;
    buf_add(&task->request, line);
    TAILQ_INSERT_TAIL(&supervisor->describings, task, link);
    supervisor->describing_count++;
    start_waiting_tasks(supervisor);
}

void describing_tick(struct supervisor *supervisor)
{
    for (struct describing *task = TAILQ_FIRST(&supervisor->describings), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        if (task->state_file.len)
            continue;
        struct supervised *sandbox = supervised_find(supervisor, task->token);
        int r = sandbox ? read_state_file(&sandbox->identity, str_of(task->id), &task->state_file) : -ENOENT;
        if (r < 0 && (r != -EAGAIN || clock_steady() > task->deadline)) {
            answer(task, failure_for(r), -1);
            release(task);
        }
    }
    start_waiting_tasks(supervisor);
}

void describing_cancel_all(struct supervisor *supervisor)
{
    for (struct describing *task = TAILQ_FIRST(&supervisor->describings), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        command_cancel(task->describer);
        release(task);
    }
}
