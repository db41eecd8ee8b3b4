/* What we need to know of a runsc command line. Its flags are Go's: one dash or two, with the value after '='
 * or in the next word. */
#pragma once

#include "config/config.h"

struct command_line {
    char **words;      /* after the program's name; it ends with NULL */
    size_t subcommand; /* its position, or that of the end */
    const char *root, *session, *log;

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
void command_line_done(struct command_line *line);
