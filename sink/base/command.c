#include "base/command.h"

#include <stdio.h>

#include "base/io.h"
#include "base/units.h"

#define OUTPUT_LIMIT (32 * MIB)
#define FAILURE_SIZE 160

struct command {
    uv_process_t process;
    uv_timer_t deadline;
    unsigned open_handles;
    int output, errors;
    command_callback *callback;
    void *context;
};

static void on_closed(uv_handle_t *handle)
{
    struct command *command = handle->data;
    if (--command->open_handles)
        return;
    closep(&command->output);
    closep(&command->errors);
    free(command);
}

static void close_command(struct command *command)
{
    uv_close((uv_handle_t *)&command->process, on_closed);
    uv_close((uv_handle_t *)&command->deadline, on_closed);
}

static void report(struct command *command, const char *failure)
{
    command_callback *callback = STEAL(command->callback);
    if (callback)
        callback(command->context, failure, command->output);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal)
{
    struct command *command = process->data;
    char said[FAILURE_SIZE] = "", failure[FAILURE_SIZE];
    if (pread(command->errors, said, sizeof said - 1, 0) > 0 && said[0])
        snprintf(failure, sizeof failure, "%.*s", (int)strcspn(said, "\n"), said);
    else
        snprintf(failure, sizeof failure, "it ended with %s %d", signal ? "signal" : "status",
                 signal ? signal : (int)status);
    report(command, status || signal ? failure : NULL);
    close_command(command);
}

/* It has not been reaped, so its pid still names its process group. */
static void kill_group(const struct command *command)
{
    kill(-command->process.pid, SIGKILL);
}

static void on_deadline(uv_timer_t *timer)
{
    kill_group(timer->data);
    report(timer->data, "it did not finish in time");
}

int command_start(uv_loop_t *loop, const struct command_options *given, struct command **ret)
{
    /* A file, unlike a pipe, never blocks its writer or needs a reader; its fixed size bounds it. */
    CLEANUP(closep) int output = shared_memory_file("output", OUTPUT_LIMIT);
    CLEANUP(closep) int errors = shared_memory_file("errors", MIB);
    TRY(MIN(output, errors));
    struct command *command = malloc(sizeof *command);
    if (!command)
        return -ENOMEM;
    *command = (struct command){.process.data = command,
                                .deadline.data = command,
                                .open_handles = 2,
                                .output = steal_fd(&output),
                                .errors = steal_fd(&errors),
                                .callback = given->callback,
                                .context = given->context};
    uv_stdio_container_t stdio[] = {
        {.flags = UV_IGNORE},
        {.flags = UV_INHERIT_FD, .data.fd = command->output},
        {.flags = UV_INHERIT_FD, .data.fd = command->errors},
        {.flags = given->passed_fd ? UV_INHERIT_FD : UV_IGNORE, .data.fd = given->passed_fd}};
    uv_process_options_t options = {.exit_cb = on_process_exit,
                                    .file = given->file ? given->file : given->argv[0],
                                    .args = (char **)given->argv,
                                    .flags = UV_PROCESS_DETACHED,
                                    .stdio_count = COUNT(stdio),
                                    .stdio = stdio};
    uv_timer_init(loop, &command->deadline);
    int r = uv_spawn(loop, &command->process, &options);
    if (r < 0) {
        close_command(command);
        return r;
    }
    uv_timer_start(&command->deadline, on_deadline, (uint64_t)(given->deadline / MILLISECOND), 0);
    *ret = command;
    return 0;
}

int command_read_output(int output, struct buf *out)
{
    off_t size = lseek(output, 0, SEEK_CUR);
    void *room = size < 0 ? NULL : buf_extend(out, (size_t)size);
    return room && pread(output, room, (size_t)size, 0) == size ? 0 : -EIO;
}

pid_t command_pid(const struct command *command)
{
    return command->process.pid;
}

void command_cancel(struct command *command)
{
    if (!command)
        return;
    command->callback = NULL;
    kill_group(command);
}
