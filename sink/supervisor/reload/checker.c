#include "supervisor/reload/checker.h"

#include "base/units.h"
#include "link/start.h"

#define TIMEOUT (2 * MINUTE)

int checker_start(uv_loop_t *loop, const char *program, const struct arguments *arguments, int files,
                  command_callback *callback, void *context, struct command **ret)
{
    CLEANUP(freep) char **argv = arguments_repeat(arguments, arguments->raw[0], CHECKER_COMMAND);
    struct command_options options = {.argv = (const char *const *)argv,
                                      .file = program,
                                      .passed_fd = files,
                                      .deadline = TIMEOUT,
                                      .callback = callback,
                                      .context = context};
    return argv ? command_start(loop, &options, ret) : -ENOMEM;
}

int checker_result(const char *failure, int output, json_t **ret, struct error *error)
{
    CLEANUP(buf_done) struct buf text = {0};
    if (failure)
        return error_set(error, "a confined worker cannot run here: %s", failure);
    JSON_AUTO json_t *result = command_read_output(output, &text) < 0 ? NULL : json_parse(buf_str(&text));
    if (json_str_at(result, "error").ptr)
        return error_set(error, "%s", json_str_at(result, "error").ptr);
    if (!json_str_at(result, "session").len)
        return error_set(error, "the check of the configuration gave no answer");
    *ret = STEAL(result);
    return 0;
}
