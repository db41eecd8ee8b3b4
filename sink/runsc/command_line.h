/* What we need to know of a runsc command line. Its flags are Go's: one dash or two, with the value after '='
 * or in the next word. */
#pragma once

#include "config/config.h"

#define SESSION_FLAG "pod-init-config"
#define NEXT_FLAG "sandwatch-runtime"

struct command_line {
    char **words;      /* after the program's name; it ends with NULL */
    size_t subcommand; /* its position, or that of the end */
    const char *root, *session, *log;
    const char *next; /* our own flag: the runtime that the engine ran before it was given the wrapper */
    size_t session_flag, next_flag; /* their positions, plus 1; or 0 */

    /* Of `exec`. */
    const char *container, *process_file, *pid_file, *cwd, *user;
    bool has_console;
    size_t
        tty_flag;   /* its position, or 0. conmon passes runc's --tty, which runsc neither knows nor needs. */
    char **program; /* with its arguments */
    struct buf env; /* of const char * */
};

void command_line_parse(char **words, struct command_line *ret);
bool command_line_is(const struct command_line *line, const char *subcommand);
bool command_line_makes_sandbox(const struct command_line *line);
/* Whether the word at `at` is, or is the value of, the flag whose place is `flag`. */
bool command_line_is_part_of(const struct command_line *line, size_t at, size_t flag);
void command_line_done(struct command_line *line);
