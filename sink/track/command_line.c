#include "track/command_line.h"

/* The folder of -t or --target-directory, else the last operand, or with only one, the current folder. */
static struct str target_among(struct str args)
{
    struct str last = STR_NONE, word, option;
    size_t operands = 0;
    while (str_split(&args, '\0', &word)) {
        bool is_long = str_starts(word, STR("--"));
        if (!str_starts(word, STR("-"))) {
            last = word;
            operands++;
        } else if (is_long ? str_starts(word, STR("--t")) : memchr(word.ptr, 't', word.len) != NULL) {
            str_split(&word, is_long ? '=' : 't', &option);
            if (!word.len)
                str_split(&args, '\0', &word);
            return word;
        }
    }
    return operands > 1 ? last : STR(".");
}

bool renaming_next(const struct reserved *reserved, const struct process *process, struct str *rest,
                   size_t skip, struct renaming *ret)
{
    if (!rest->ptr) {
        if (!reserved_fits(reserved, RESERVED_RENAMERS, process->program->name))
            return false;
        *rest = process->program->arg_list;
        ret->typed_target = target_among(*rest);
        ret->target =
            ret->typed_target.len ? path_resolve(process->cwd, ret->typed_target, ret->rooms[0]) : STR_NONE;
    }
    for (struct str word; ret->target.ptr && str_split(rest, '\0', &word);)
        if (word.len && word.ptr[0] != '-' && word.ptr != ret->typed_target.ptr && skip-- == 0) {
            ret->source = str_or(path_resolve(process->cwd, word, ret->rooms[1]), word);
            ret->inside_target =
                str_or(path_resolve(ret->target, path_basename(ret->source), ret->rooms[2]), word);
            return true;
        }
    return false;
}

struct str script_of(const struct reserved *reserved, const struct process *process,
                     char room[static PATH_LIMIT])
{
    bool is_shell = reserved_fits(reserved, RESERVED_SHELLS, process->program->name);
    for (struct str rest = process->program->arg_list, word; str_split(&rest, '\0', &word);) {
        if (str_is(word, "-") || str_is(word, "/dev/stdin") || (is_shell && str_is(word, "-s")))
            break;
        if (!str_starts(word, STR("-")))
            return path_resolve(process->cwd, word, room);
        if (reserved_fits(reserved, is_shell ? RESERVED_SHELL_OPTIONS : RESERVED_INTERPRETER_OPTIONS, word))
            return STR_NONE;
    }
    return process->program->arg_list.ptr ? STR("-") : STR_NONE;
}
