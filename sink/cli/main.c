#include <locale.h>
#include <sqlite3.h>
#include <stdio.h>

#include "cli/commands.h"
#include "link/start.h"
#include "store/memory_limit.h"
#include "worker/confined/checker.h"
#include "worker/confined/describer.h"
#include "worker/worker.h"

#define ANY SIZE_MAX

/* With the first, a slip in the config is only a warning: it must not keep a responder from the daemon or the
 * store. */
enum preparation { LENIENT_CONFIG, STRICT_CONFIG, COMPILED, COMPILED_WITH_OPERANDS, LEFT_TO_SUPERVISOR };

#define COMMAND_OF_ACTION(enumerator, number, its_name, ...)                                                 \
    {.name = (its_name),                                                                                     \
     .operands = "ID",                                                                                       \
     .least = 1,                                                                                             \
     .most = 1,                                                                                              \
     .options = "socket",                                                                                    \
     .run = command_control,                                                                                 \
     .action = &actions[number]},

/* clang-format off */
static const struct command {
    const char *name, *operands;
    size_t least, most;
    const char *options; /* see config/options.h */
    enum preparation preparation;
    command_function *run;
    const char *help, *heading;
    const struct action_row *action; /* if it is one: that has the help, unless there is no such command */
} commands[] = {
    {.name = "run", .operands = "", .options = RUN_OPTIONS, .preparation = LEFT_TO_SUPERVISOR,
     .help = "watch sandboxes: alerts on stdout, logs on stderr", .heading = "Operate"},
    {.name = "setup", .operands = "docker|containerd|podman", .least = 1, .most = 1,
     .options = "socket runsc runsc-root no-wrapper apply sysroot wrapper",
     .preparation = STRICT_CONFIG, .run = command_setup, .help = "show what to add to an engine, or add it"},
    {.name = "session-config", .operands = "",
     .options = RULE_OPTIONS "socket keep-env fail-open retries",
     .preparation = COMPILED,
     .run = command_session_config, .help = "print runsc's --pod-init-config file"},
    {.name = "doctor", .operands = "",
     .options = RULE_OPTIONS "socket db profile webhook runsc runsc-root user max-size facts-deadline fail-open live engine sysroot",
     .preparation = STRICT_CONFIG, .run = command_doctor,
     .help = "check this host, and say how to mend it"},
    {.name = "status", .operands = "", .options = "socket format", .run = command_status,
     .help = "show what the daemon is doing"},
    {.name = "reload", .operands = "", .options = "socket", .run = command_reload,
     .help = "have the daemon read its files again, and say how that went"},
    ACTION_ROWS(COMMAND_OF_ACTION)
    {.name = "outputs test", .operands = "[NAME]", .most = 1,
     .options = RULE_OPTIONS "hostname webhook kubernetes kubernetes-credentials format",
     .preparation = COMPILED, .run = command_outputs_test, .help = "send a test alert through each output"},
    {.name = "outputs list", .operands = "", .options = "db format", .run = command_outputs_list,
     .help = "show alerts that wait or were set aside"},
    {.name = "outputs resend", .operands = "[NAME]", .most = 1, .options = "socket",
     .run = command_outputs_resend, .help = "queue those set aside again"},

    {.name = "exec", .operands = "SANDBOX -- PROGRAM...", .least = EXEC_LEAST_OPERANDS, .most = ANY,
     .options = EXEC_OPTIONS, .run = command_exec, .help = "run a tool call in a sandbox",
     .heading = "Run tool calls"},
    {.name = "mcp", .operands = "--sandbox SANDBOX -- COMMAND...", .least = 1, .most = ANY,
     .options = SERVER_OPTIONS "sandbox label timeout ", .run = command_mcp,
     .help = "judge and screen all that an MCP server does"},
    {.name = "call begin", .operands = "SANDBOX", .least = 1, .most = 1,
     .options = SERVER_OPTIONS "call label timeout input ", .run = command_call_begin,
     .help = "declare a call that is not an exec, and print its id"},
    {.name = "call end", .operands = "--call ID", .options = SERVER_OPTIONS "call ", .run = command_call_end,
     .help = "end it, and print its verdict"},
    {.name = "screen", .operands = "--call ID", .options = SERVER_OPTIONS "call end json max-output ",
     .run = command_screen, .help = "print what may go back of the output on stdin"},
    {.name = "secrets add", .operands = "SANDBOX NAME", .least = 2, .most = 2, .options = SERVER_OPTIONS,
     .run = command_secrets_add, .help = "have the value on stdin hidden in a sandbox's output"},
    {.name = "secrets list", .operands = "SANDBOX", .least = 1, .most = 1, .options = SERVER_OPTIONS "format ",
     .run = command_secrets_list, .help = "list a sandbox's secrets, by name"},
    {.name = "verdict", .operands = "--call ID | --sandbox ID", .options = VERDICT_OPTIONS, .run = command_verdict,
     .help = "say whether a call's output may be released"},
    {.name = "calls", .operands = "", .options = LIST_OPTIONS PICK_OPTIONS "rule ", .run = command_calls,
     .help = "list tool calls"},

    {.name = "alerts", .operands = "", .options = LIST_OPTIONS PICK_OPTIONS "rule priority ", .run = command_alerts,
     .help = "list alerts", .heading = "Investigate"},
    {.name = "audit", .operands = "",
     .options = "db format sandbox since until by policy label ",
     .run = command_audit,
     .help = "show what audit mode held back, by rule and policy"},
    {.name = "sandboxes", .operands = "", .options = LIST_OPTIONS PICK_OPTIONS,
     .run = command_sandboxes, .help = "list sandboxes"},
    {.name = "events", .operands = "", .options = LIST_OPTIONS, .run = command_events,
     .help = "list events"},
    {.name = "report", .operands = "[ID]", .most = 1, .options = "db format call",
     .run = command_report, .help = "tell the story of a sandbox, a call, or an alert's uuid"},
    {.name = "tree", .operands = "[ID]", .most = 1, .options = "db format call",
     .run = command_tree, .help = "show its processes"},
    {.name = "sql", .operands = "[QUERY [PARAMETER...]]", .most = ANY,
     .options = "db format limit", .run = command_sql,
     .help = "run a SELECT or a saved query, or list the saved ones"},
    {.name = "export", .operands = "[ID...] FILE", .least = 1, .most = ANY, .options = "db call", .run = command_export,
     .help = "copy sandboxes, or one call, to a database of their own"},
    {.name = "console", .operands = "",
     .options = RULE_OPTIONS "db listen token-file",
     .run = command_console,
     .help = "serve the web console for a file"},

    {.name = "rules check", .operands = "[FILE...]", .most = ANY,
     .options = DETECTION_OPTIONS "resolve-names",
     .preparation = COMPILED_WITH_OPERANDS, .run = command_rules_check,
     .help = "validate rules, and say which gVisor cannot feed", .heading = "Detect"},
    {.name = "rules test", .operands = "[FILE...]", .most = ANY, .options = DETECTION_OPTIONS,
     .preparation = COMPILED_WITH_OPERANDS, .run = command_rules_test, .help = "run the rules' examples"},
    {.name = "rules list", .operands = "[FILE...]", .most = ANY,
     .options = RULE_OPTIONS "format",
     .preparation = COMPILED_WITH_OPERANDS, .run = command_rules_list, .help = "list the rules"},
    {.name = "rules fields", .operands = "[TEXT]", .most = 1, .options = "format",
     .run = command_rules_fields, .help = "list the fields that rules can use"},
    {.name = "rules except", .operands = "UUID", .least = 1, .most = 1, .options = RULE_OPTIONS "db",
     .preparation = COMPILED, .run = command_rules_except,
     .help = "print the narrowest exception that would have spared an alert"},
    {.name = "rules explain", .operands = "RULE [EXAMPLE]", .least = 1, .most = 2,
     .options = DETECTION_OPTIONS "db event",
     .preparation = COMPILED, .run = command_rules_explain,
     .help = "show why a rule does or does not match an event"},
    {.name = "backtest", .operands = "",
     .options = DETECTION_OPTIONS SEARCH_OPTIONS "baselines format",
     .preparation = COMPILED,
     .run = command_backtest, .help = "try rules, profiles and baselines on stored events"},
    {.name = "baselines accept", .operands = "UUID", .least = 1, .most = 1, .options = "socket db",
     .run = command_baselines_accept, .help = "take that alert's behaviour for normal in its image"},
    {.name = "baselines reset", .operands = "NAME", .least = 1, .most = 1, .options = "socket db",
     .run = command_baselines_reset, .help = "forget a baseline, and learn it afresh"},
    {.name = "baselines", .operands = "[NAME]", .most = 1, .options = "db format",
     .run = command_baselines, .help = "list what has been learned of each image; see also accept and reset"},
    {.name = "learn", .operands = "",
     .options = RULE_OPTIONS SEARCH_OPTIONS "by extend only include-suspect",
     .run = command_learn, .help = "print a profile of stored sandboxes"},
    {.name = "replay", .operands = "TRACE...", .least = 1, .most = ANY,
     .options = DETECTION_OPTIONS "db resolvers",
     .preparation = COMPILED, .run = command_replay,
     .help = "run recordings past the rules; never acts or delivers"},
    {.name = "record", .operands = "[FOLDER]", .most = 1, .options = "socket", .run = command_record,
     .help = "listen in the daemon's place, and write recordings"},
};
/* clang-format on */

static const char *help_of(const struct command *command)
{
    return command->action ? command->action->command : command->help;
}

static const struct command *next_command(const struct command *command)
{
    while (++command < commands + COUNT(commands))
        if (help_of(command))
            return command;
    return NULL;
}

#define FOR_EACH_COMMAND(each)                                                                               \
    for (const struct command *(each) = commands; (each); (each) = next_command(each))

static bool is_of_family(const struct command *command, const char *family)
{
    return str_starts(str_of(command->name), str_of(family)) && command->name[strlen(family)] == ' ';
}

/* With a `family`, such as "rules", only its commands. */
static void list_commands(FILE *out, const char *family)
{
    char form[64];
    fputs("sandwatch is a runtime monitor for gVisor sandboxes.\n\nUsage: sandwatch COMMAND [OPTION...]\n",
          out);
    FOR_EACH_COMMAND (command) {
        if (family && !is_of_family(command, family))
            continue;
        if (command->heading && !family)
            fprintf(out, "\n%s:\n", command->heading);
        snprintf(form, sizeof form, "%s %s", command->name, command->operands);
        fprintf(out, "  %-31s %s\n", form, help_of(command));
    }
    fputs("\n`sandwatch COMMAND --help` shows a command's options; `sandwatch --version`, the version.\n",
          out);
}

static void describe_command(const struct command *command)
{
    char form[64];
    printf("Usage: sandwatch %s [OPTION...] %s\n\n%c%s.\n\nOptions:\n", command->name, command->operands,
           help_of(command)[0] - 'a' + 'A', help_of(command) + 1);
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        if (!options_include(command->options, setting))
            continue;
        snprintf(form, sizeof form, "--%s %s", setting->name,
                 setting->placeholder ? setting->placeholder : "");
        printf("  %-30s %s", form, setting->help);
        printf(setting->fallback ? " (default %s)\n" : "\n", setting->fallback);
    }
    puts("\nMost options are also keys of sandwatch.yaml, with _ for -.");
}

/* Sets the operands to the words after its name. */
static const struct command *find_command(const struct strings *words, struct strings *operands)
{
    FOR_EACH_COMMAND (command) {
        struct str rest = str_of(command->name), word;
        size_t used = 0;
        bool same = true;
        while (same && str_split(&rest, ' ', &word))
            same = used < words->count && str_is(word, words->items[used++]);
        if (same) {
            *operands = (struct strings){words->items + used, words->count - used};
            return command;
        }
    }
    return NULL;
}

static int no_such_command(struct invocation *invocation)
{
    const struct arguments *arguments = invocation->arguments;
    const char *first = arguments->words.count ? arguments->words.items[0] : NULL;
    struct suggestion suggestion = {.word = str_of(first)};
    bool is_family = false;
    FOR_EACH_COMMAND (command)
        is_family |= first && is_of_family(command, first);
    if (!first || is_family) {
        list_commands(arguments->help ? stdout : stderr, first);
        if (arguments->help)
            return 0;
        return usage_error(invocation, "%s", arguments->words.count > 1 ? "there is no such command" : "");
    }
    suggestion_offer(&suggestion, "rules");
    suggestion_offer(&suggestion, "secrets");
    FOR_EACH_COMMAND (command)
        suggestion_offer(&suggestion, command->name);
    return usage_error(invocation, "unknown command '%s'%s", first,
                       suggestion.best ? suggestion_hint(&suggestion) : "; see `sandwatch --help`");
}

static int check_usage(const struct command *command, struct invocation *invocation)
{
    const struct setting *misplaced = options_find_misplaced(command->options, invocation->arguments);
    if (misplaced)
        return usage_error(invocation, "--%s does not apply to `%s`", misplaced->name, command->name);
    if (invocation->operands.count < command->least || invocation->operands.count > command->most)
        return usage_error(invocation, "usage: sandwatch %s [OPTION...] %s", command->name,
                           command->operands);
    return 0;
}

static int prepare(const struct command *command, struct invocation *invocation)
{
    struct config *config = &invocation->rulebook->config;
    invocation->config = config;
    for (size_t i = 0; command->preparation == COMPILED_WITH_OPERANDS && i < invocation->operands.count; i++)
        TRY(strings_add(config, &config->rules, invocation->operands.items[i], invocation->error));
    return command->preparation < COMPILED ? 0 : rulebook_compile(invocation->rulebook, invocation->error);
}

static int dispatch(struct arguments *arguments, struct error *error)
{
    CLEANUP(rulebook_freep) struct rulebook *rulebook = NULL;
    struct invocation invocation = {.arguments = arguments, .error = error};
    if (arguments->version)
        return puts("sandwatch " SANDWATCH_VERSION) < 0 ? -EIO : 0;
    if (arguments->words.count && strcmp(arguments->words.items[0], WORKER_COMMAND) == 0)
        return worker_run(arguments, error);
    if (arguments->words.count && strcmp(arguments->words.items[0], CHECKER_COMMAND) == 0)
        return checker_run(arguments, error);
    if (arguments->words.count && strcmp(arguments->words.items[0], DESCRIBER_COMMAND) == 0)
        return describer_run(error);
    if (arguments->words.count && strcmp(arguments->words.items[0], "help") == 0) {
        arguments->help = true;
        memmove(arguments->words.items, arguments->words.items + 1,
                arguments->words.count-- * sizeof(char *));
    }
    const struct command *command = find_command(&arguments->words, &invocation.operands);
    if (!command)
        return no_such_command(&invocation);
    if (arguments->help) {
        describe_command(command);
        return 0;
    }
    TRY(check_usage(command, &invocation));
    if (command->preparation == LEFT_TO_SUPERVISOR)
        return become_supervisor(arguments, error);
    arguments->lenient = command->preparation == LENIENT_CONFIG;
    TRY(rulebook_new(arguments, -1, &rulebook, error));
    invocation.rulebook = rulebook;
    TRY(prepare(command, &invocation));
    return command->run(&invocation);
}

int main(int argc, char **argv)
{
    CLEANUP(arguments_done) struct arguments arguments = {0};
    struct error error = {""};
    setlocale(LC_CTYPE, "C.UTF-8"); /* for wcwidth: all that we print is UTF-8 */
    memory_limit_install();
    int r = arguments_parse(argc, argv, &arguments, &error) < 0 ? -EUSERS : dispatch(&arguments, &error);
    return exit_status_for(r, &error);
}
