#include "runsc/command_line.h"

struct flag {
    struct str name;
    const char *value; /* NULL unless it follows an '=' */
};

static bool read_flag(const char *word, struct flag *ret)
{
    if (word[0] != '-' || !word[1] || strcmp(word, "--") == 0)
        return false;
    word += word[1] == '-' ? 2 : 1;
    const char *equals = strchr(word, '=');
    *ret = (struct flag){.name = str_head(str_of(word), strcspn(word, "=")),
                         .value = equals ? equals + 1 : NULL};
    return true;
}

/* Moves `*at` to the value, if that is a word of its own. */
static const char *take_value(char **words, size_t *at, const struct flag *flag)
{
    return flag->value || !words[*at + 1] ? flag->value : words[++*at];
}

static bool is_subcommand(const char *word)
{
    static const char *const names[] = {"checkpoint", "create", "debug", "delete", "do",           "events",
                                        "exec",       "kill",   "list",  "pause",  "port-forward", "ps",
                                        "restore",    "resume", "run",   "spec",   "start",        "state",
                                        "trace",      "update", "usage", "wait"};
    return str_index(str_of(word), names, COUNT(names)) >= 0;
}

/* We cannot know which of runsc's other flags take a value, so a word after one is a value unless it is a
 * subcommand. */
static void parse_global_flags(struct command_line *line)
{
    const char *ignored;
    const struct {
        const char *name, **value;
        size_t *place;
    } wanted[] = {{"root", &line->root},
                  {SESSION_FLAG, &line->session, &line->session_flag},
                  {NEXT_FLAG, &line->next, &line->next_flag},
                  {"log", &line->log},
                  {"debug-command", &ignored}};
    char **words = line->words;
    size_t at = 0;
    for (struct flag flag; words[at] && read_flag(words[at], &flag); at++) {
        size_t i = 0;
        while (i < COUNT(wanted) && !str_is(flag.name, wanted[i].name))
            i++;
        if (i < COUNT(wanted) && wanted[i].place)
            *wanted[i].place = at + 1;
        if (i < COUNT(wanted))
            *wanted[i].value = take_value(words, &at, &flag);
        else if (!flag.value && words[at + 1] && words[at + 1][0] != '-' && !is_subcommand(words[at + 1]))
            at++;
    }
    line->subcommand = at + (words[at] && strcmp(words[at], "--") == 0);
}

static void parse_exec(struct command_line *line)
{
    const char *console = NULL;
    const struct {
        const char *name, **value;
    } wanted[] = {{"process", &line->process_file},
                  {"internal-pid-file", &line->pid_file},
                  {"cwd", &line->cwd},
                  {"user", &line->user},
                  {"console-socket", &console}};
    char **words = line->words;
    size_t at = line->subcommand + 1;
    for (struct flag flag; words[at] && read_flag(words[at], &flag); at++) {
        if (str_is(flag.name, "h") || str_is(flag.name, "help"))
            return;
        if (str_is(flag.name, "tty"))
            line->tty_flag = at;
        const char *value =
            str_is(flag.name, "detach") || str_is(flag.name, "tty") ? NULL : take_value(words, &at, &flag);
        for (size_t i = 0; i < COUNT(wanted); i++)
            if (str_is(flag.name, wanted[i].name))
                *wanted[i].value = value && *value ? value : NULL;
        if (value && str_is(flag.name, "env"))
            BUF_PUSH(&line->env, value);
    }
    at += words[at] && strcmp(words[at], "--") == 0;
    line->has_console = console != NULL;
    line->container = words[at];
    line->program = words + at + (words[at] != NULL);
}

bool command_line_is(const struct command_line *line, const char *subcommand)
{
    return str_is(str_of(line->words[line->subcommand]), subcommand);
}

bool command_line_makes_sandbox(const struct command_line *line)
{
    return command_line_is(line, "create") || command_line_is(line, "run") ||
           command_line_is(line, "restore");
}

bool command_line_is_part_of(const struct command_line *line, size_t at, size_t flag)
{
    return flag && (at + 1 == flag || (at == flag && !strchr(line->words[at - 1], '=')));
}

void command_line_parse(char **words, struct command_line *ret)
{
    *ret = (struct command_line){.words = words};
    parse_global_flags(ret);
    if (command_line_is(ret, "exec"))
        parse_exec(ret);
}

void command_line_done(struct command_line *line)
{
    buf_done(&line->env);
}
