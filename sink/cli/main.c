#include <sqlite3.h>
#include <stdio.h>

#include "cli/commands.h"
#include "daemon/daemon.h"

#define EXIT_USAGE 2
#define ANY SIZE_MAX

#define DETECTING (SET_RULES | SET_PROFILE | SET_PRIVACY)
#define SERVING (SET_SOCKET | SET_DB | DETECTING | SET_SESSION | SET_DAEMON | SET_OUTPUTS | SET_HTTP)
#define SEARCHING (SET_DB | SET_FORMAT | SET_FILTER | SET_LIMIT)

enum preparation { CONFIG_ONLY, COMPILED, COMPILED_WITH_OPERANDS };

/* clang-format off */
static const struct command {
    const char *name, *operands;
    size_t least, most;
    unsigned groups; /* of the options that it takes */
    enum preparation preparation;
    command_function *run;
    const char *help, *heading;
} commands[] = {
    {"run", "", 0, 0, SERVING | SET_CHECK, CONFIG_ONLY, command_run,
     "watch sandboxes: alerts on stdout, logs on stderr", "Operate"},
    {"setup", "docker|containerd|podman", 1, 1, SERVING, CONFIG_ONLY, command_setup, "show what to add to an engine"},
    {"session-config", "", 0, 0, SERVING, COMPILED, command_session_config, "print runsc's --pod-init-config file"},
    {"doctor", "", 0, 0, SERVING, CONFIG_ONLY, command_doctor, "check this host, and say how to mend it"},
    {"status", "", 0, 0, SET_SOCKET | SET_FORMAT, CONFIG_ONLY, command_status, "show what the daemon is doing"},
    {"kill", "ID", 1, 1, SET_SOCKET, CONFIG_ONLY, command_control, "kill a sandbox, and record that"},
    {"pause", "ID", 1, 1, SET_SOCKET, CONFIG_ONLY, command_control, "freeze a sandbox"},
    {"resume", "ID", 1, 1, SET_SOCKET, CONFIG_ONLY, command_control, "let a paused sandbox go on"},
    {"attach", "ID", 1, 1, SET_SOCKET, CONFIG_ONLY, command_control, "start watching a running sandbox"},
    {"outputs test", "[NAME]", 0, 1, DETECTING | SET_OUTPUTS | SET_FORMAT, COMPILED, command_outputs_test,
     "send a test alert through each output"},
    {"outputs list", "", 0, 0, SET_DB | SET_FORMAT, CONFIG_ONLY, command_outputs_list, "show alerts that wait or were set aside"},
    {"outputs resend", "[NAME]", 0, 1, SET_SOCKET, CONFIG_ONLY, command_outputs_resend, "queue those set aside again"},

    {"alerts", "", 0, 0, SEARCHING | SET_RULES | SET_FOLLOW, CONFIG_ONLY, command_alerts, "list alerts", "Investigate"},
    {"sandboxes", "", 0, 0, SEARCHING | SET_RULES | SET_FOLLOW, CONFIG_ONLY, command_sandboxes, "list sandboxes"},
    {"events", "", 0, 0, SEARCHING | SET_RULES | SET_FOLLOW, CONFIG_ONLY, command_events, "list events"},
    {"report", "ID", 1, 1, SET_DB | SET_FORMAT, CONFIG_ONLY, command_report, "tell one sandbox's whole story"},
    {"tree", "ID", 1, 1, SET_DB | SET_FORMAT, CONFIG_ONLY, command_tree, "show its processes"},
    {"sql", "[QUERY [PARAMETER...]]", 0, ANY, SET_DB | SET_FORMAT | SET_LIMIT, CONFIG_ONLY, command_sql,
     "run a SELECT or a saved query, or list the saved ones"},
    {"export", "ID FILE", 2, 2, SET_DB, CONFIG_ONLY, command_export, "copy one sandbox to a database of its own"},
    {"console", "", 0, 0, SET_DB | SET_HTTP, CONFIG_ONLY, command_console, "serve the web console for a file"},

    {"rules check", "[FILE...]", 0, ANY, SERVING, COMPILED_WITH_OPERANDS, command_rules_check,
     "validate rules, and say which gVisor cannot feed", "Detect"},
    {"rules test", "[FILE...]", 0, ANY, DETECTING, COMPILED_WITH_OPERANDS, command_rules_test, "run the rules' examples"},
    {"rules list", "[FILE...]", 0, ANY, DETECTING | SET_FORMAT, COMPILED_WITH_OPERANDS, command_rules_list, "list the rules"},
    {"rules fields", "[TEXT]", 0, 1, SET_FORMAT, CONFIG_ONLY, command_rules_fields, "list the fields that rules can use"},
    {"rules explain", "RULE [EXAMPLE]", 1, 2, DETECTING | SET_DB | SET_EXPLAIN, COMPILED, command_rules_explain,
     "show why a rule does or does not match an event"},
    {"backtest", "", 0, 0, SEARCHING | DETECTING, COMPILED, command_backtest, "try rules and profiles on stored events"},
    {"learn", "", 0, 0, (SEARCHING & ~SET_FORMAT) | SET_RULES | SET_LEARN, CONFIG_ONLY, command_learn,
     "print a profile of stored sandboxes"},
    {"replay", "TRACE...", 1, ANY, SERVING, COMPILED, command_replay, "run recordings past the rules; never acts or delivers"},
    {"record", "[FOLDER]", 0, 1, SET_SOCKET, CONFIG_ONLY, command_record, "listen in the daemon's place, and write recordings"},
};
/* clang-format on */

#define FOR_EACH_COMMAND(command)                                                                            \
    for (const struct command *(command) = commands; (command) < commands + COUNT(commands); (command)++)

/* With a `family`, such as "rules", only its commands. */
static void list_commands(FILE *out, const char *family)
{
    char form[64];
    fputs("sandwatch is a runtime monitor for gVisor sandboxes.\n\nUsage: sandwatch COMMAND [OPTION...]\n",
          out);
    FOR_EACH_COMMAND (command) {
        if (family && !str_starts(str_of(command->name), str_of(family)))
            continue;
        if (command->heading && !family)
            fprintf(out, "\n%s:\n", command->heading);
        snprintf(form, sizeof form, "%s %s", command->name, command->operands);
        fprintf(out, "  %-31s %s\n", form, command->help);
    }
    fputs("\n`sandwatch COMMAND --help` shows a command's options; `sandwatch --version`, the version.\n",
          out);
}

static void describe_command(const struct command *command)
{
    char form[64];
    printf("Usage: sandwatch %s [OPTION...] %s\n\n%c%s.\n\nOptions:\n", command->name, command->operands,
           command->help[0] - 'a' + 'A', command->help + 1);
    for (const struct setting *setting = settings; setting < settings + setting_count; setting++) {
        if (!(setting->group & (command->groups | SET_COMMON)))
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
    if (!first || strcmp(first, "rules") == 0 || strcmp(first, "outputs") == 0) {
        list_commands(arguments->help ? stdout : stderr, first);
        return arguments->help ? 0
                               : usage_error(invocation, "%s",
                                             arguments->words.count > 1 ? "there is no such command" : "");
    }
    suggestion_offer(&suggestion, "rules");
    FOR_EACH_COMMAND (command)
        suggestion_offer(&suggestion, command->name);
    return usage_error(invocation, "unknown command '%s'%s", first,
                       suggestion.best ? suggestion_phrase(&suggestion) : "; see `sandwatch --help`");
}

static int check_usage(const struct command *command, struct invocation *invocation)
{
    /* One set of options can be passed to every command of a script. */
    const unsigned harmless = SET_COMMON | SET_SOCKET | SET_DB;
    const struct arguments *arguments = invocation->arguments;
    for (size_t i = 0; i < arguments->option_count; i++)
        if (!(arguments->options[i].setting->group & (command->groups | harmless)))
            return usage_error(invocation, "--%s does not apply to `%s`", arguments->options[i].setting->name,
                               command->name);
    if (invocation->operands.count < command->least || invocation->operands.count > command->most)
        return usage_error(invocation, "usage: sandwatch %s [OPTION...] %s", command->name,
                           command->operands);
    return 0;
}

static int prepare(const struct command *command, struct invocation *invocation)
{
    struct config *config = &invocation->policy->config;
    invocation->config = config;
    for (size_t i = 0; command->preparation == COMPILED_WITH_OPERANDS && i < invocation->operands.count; i++)
        TRY(strings_add(config, &config->rules, invocation->operands.items[i], invocation->error));
    return command->preparation == CONFIG_ONLY ? 0 : policy_compile(invocation->policy, invocation->error);
}

static int dispatch(struct arguments *arguments, struct error *error)
{
    CLEANUP(policy_freep) struct policy *policy = NULL;
    struct invocation invocation = {arguments, .error = error};
    if (arguments->version)
        return puts("sandwatch " SANDWATCH_VERSION) < 0 ? -EIO : 0;
    if (arguments->words.count && strcmp(arguments->words.items[0], "worker") == 0)
        return worker_run(arguments, error);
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
    /* A slip in the config must not keep a responder from the daemon or the store. */
    arguments->lenient = !(command->groups & SET_PROFILE);
    TRY(policy_new(arguments, -1, &policy, error));
    invocation.policy = policy;
    TRY(prepare(command, &invocation));
    return command->run(&invocation);
}

int main(int argc, char **argv)
{
    CLEANUP(arguments_done) struct arguments arguments = {0};
    struct error error = {""};
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* which takes a lock for every allocation */
    int r = arguments_parse(argc, argv, &arguments, &error) < 0 ? -EUSERS : dispatch(&arguments, &error);
    if (r < 0 && error.text[0])
        log_failure(&error);
    return r >= 0 ? EXIT_SUCCESS : r == -EUSERS ? EXIT_USAGE : EXIT_FAILURE;
}
