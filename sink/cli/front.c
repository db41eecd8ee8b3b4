/* `sandwatch`. It runs the two commands that a tool call waits on, and leaves all else, their help and wrong
 * usage included, to sandwatch-core, whose libraries take longer to load than a verdict does to give. */
#include <sys/auxv.h>

#include "cli/commands.h"
#include "config/places.h"

/* NULL unless it is one of those two, rightly used. */
static command_function *quick_command(const struct arguments *arguments)
{
    struct str name = str_of(arguments->words.items[0]);
    bool is_exec = str_is(name, "exec") && arguments->words.count > EXEC_LEAST_OPERANDS;
    if (arguments->help || arguments->version ||
        !(is_exec || (str_is(name, "verdict") && arguments->words.count == 1)))
        return NULL;
    if (options_find_misplaced(is_exec ? EXEC_OPTIONS : VERDICT_OPTIONS, arguments))
        return NULL;
    return is_exec ? command_exec : command_verdict;
}

static int run(command_function *command, struct arguments *arguments, struct error *error)
{
    CLEANUP(files_done) struct files files = {0};
    CLEANUP(config_done) struct config config = {0};
    struct invocation invocation = {
        .arguments = arguments,
        .config = &config,
        .error = error,
        .operands = {.items = arguments->words.items + 1, .count = arguments->words.count - 1}};
    arguments->lenient = true;
    int r = config_load(arguments, &files, &config, error);
    if (r < 0 && command == command_exec) { /* 1 would pass for the call's own status */
        log_failure(error);
        return EXIT_WITHHELD;
    }
    return r < 0 ? r : command(&invocation);
}

/* Returns only on failure. */
static int become_core(char **argv, struct error *error)
{
    struct path core = beside_own_program(CORE_PROGRAM);
    setenv(PROGRAM_VARIABLE, (const char *)getauxval(AT_EXECFN), true); // NOLINT(performance-no-int-to-ptr)
    execv(core.text, argv);
    return error_errno(error, errno, "cannot run %s, which must be beside " MAIN_PROGRAM, core.text);
}

int main(int argc, char **argv)
{
    CLEANUP(arguments_done) struct arguments arguments = {0};
    struct error error = {""};
    command_function *command =
        arguments_parse(argc, argv, &arguments, &error) < 0 ? NULL : quick_command(&arguments);
    return exit_status_for(command ? run(command, &arguments, &error) : become_core(argv, &error), &error);
}
