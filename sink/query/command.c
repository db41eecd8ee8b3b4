#include "query/command.h"

#include "base/text.h"
#include "store/objects.h"

static void add_word(struct buf *out, struct str word)
{
    buf_add_char(out, ' ');
    text_add_shell_word(out, word);
}

void command_add_program(struct buf *out, const struct program *program)
{
    buf_add(out, program->name);
    for (struct str rest = program->arg_list, word; str_split(&rest, '\0', &word);)
        add_word(out, word);
    if (program_ends_with_empty_argument(program))
        add_word(out, STR(""));
}

json_t *command_of_stored(struct str name, struct str args, struct str arguments)
{
    CLEANUP(buf_done) struct buf words = {0}, text = {0};
    JSON_AUTO json_t *array = json_parse(arguments);
    stored_arguments_split(args, array, &words);
    buf_add(&text, name);
    for (size_t i = 0; i < BUF_COUNT(&words, struct str); i++)
        add_word(&text, BUF_ITEMS(&words, struct str)[i]);
    return json_text(name.ptr ? buf_str(&text) : STR_NONE);
}

json_t *command_of_input(const json_t *input)
{
    CLEANUP(buf_done) struct buf text = {0};
    for (size_t i = 0; json_is_string(json_array_get(input, i)); i++)
        add_word(&text, json_str(json_array_get(input, i)));
    return json_text(json_is_array(input) ? str_skip(buf_str(&text), 1) : json_str(input));
}
