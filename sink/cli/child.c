#include "cli/child.h"

#include "base/command.h"

struct ending {
    struct buf *out;
    struct error *error;
    int result;
};

static void on_ended(void *context, const char *failure, int output)
{
    struct ending *ending = context;
    if (failure)
        ending->result = error_set(ending->error, "%s", failure);
    else if (ending->out && command_read_output(output, ending->out) < 0)
        ending->result = error_set(ending->error, "its output cannot be read");
}

int child_run(const char *const *argv, int64_t timeout, struct buf *out, struct error *error)
{
    struct ending ending = {.out = out, .error = error};
    struct command_options options = {
        .argv = argv, .deadline = timeout, .callback = on_ended, .context = &ending};
    struct command *command;
    uv_loop_t loop;
    int r = uv_loop_init(&loop);
    if (r < 0)
        return error_errno(error, r, "%s", argv[0]);
    r = command_start(&loop, &options, &command);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return r < 0 ? error_errno(error, r, "%s", argv[0]) : ending.result;
}
