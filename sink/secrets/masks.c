#include "secrets/masks.h"

#include "secrets/mask_patterns.h"

int privacy_init(struct privacy *privacy, const struct config *config, struct error *error)
{
    size_t defaults = config->no_default_masks ? 0 : COUNT(default_masks);
    *privacy = (struct privacy){.default_count = defaults, .kept_variables = config->keep_env};
    if (!(privacy->masks = calloc(defaults + config->masks.count + 1, sizeof(struct regex *))))
        return error_errno(error, ENOMEM, "masks");
    for (size_t i = 0; i < defaults + config->masks.count; i++, privacy->mask_count++) {
        const char *pattern = i < defaults ? default_masks[i] : config->masks.items[i - defaults];
        if (regex_compile(str_of(pattern), false, &privacy->masks[i], error) < 0)
            return error_set(error, "mask '%s': %s", pattern, error->text);
    }
    return 0;
}

void privacy_done(struct privacy *privacy)
{
    while (privacy->mask_count)
        regex_free(privacy->masks[--privacy->mask_count]);
    free(STEAL(privacy->masks));
}

static void mark_values(const struct screener *screener, struct str text, bool *marks)
{
    CLEANUP(buf_done) struct buf spans = {0};
    if (screener_find(screener, text, &spans) < 0) {
        memset(marks, true, text.len);
        return;
    }
    for (size_t i = 0; i < BUF_COUNT(&spans, struct hidden_span); i++) {
        const struct hidden_span *span = &BUF_ITEMS(&spans, const struct hidden_span)[i];
        memset(marks + span->start, true, span->end - span->start);
    }
}

/* `separated` is `text` with NULs between the arguments. Yields a mark for each byte, or NULL. */
static bool *find_secrets(const struct privacy *privacy, struct str text, struct str separated)
{
    assert(text.len == separated.len);
    bool *marks = calloc(text.len + 1, sizeof *marks);
    for (size_t i = 0; marks && i < privacy->mask_count; i++)
        regex_mark(privacy->masks[i], i < privacy->default_count ? separated : text, marks,
                   i < privacy->default_count ? NULL : &(struct budget){0});
    if (marks && holdings_screener(privacy->holdings))
        mark_values(holdings_screener(privacy->holdings), text, marks);
    return marks;
}

static void add_masked(struct buf *out, struct str text, const bool *marks)
{
    for (size_t start = 0, end = 0; start < text.len; start = end) {
        while (end < text.len && (!marks || marks[end] == marks[start]))
            end++;
        buf_add(out, !marks || marks[start] ? STR("***") : str_skip(str_head(text, end), start));
    }
}

void privacy_mask(const struct privacy *privacy, struct str text, struct buf *out)
{
    CLEANUP(freep) bool *marks = find_secrets(privacy, text, text);
    add_masked(out, text, marks);
}

/* A mark for each byte of its cmdline, or NULL. */
static bool *find_secrets_in_program(const struct privacy *privacy, const struct program *program)
{
    CLEANUP(buf_done) struct buf separated = {0};
    size_t name_len = program->cmdline.len - program->args.len;

    buf_add(&separated, str_head(program->cmdline, name_len - (name_len > program->name.len)));
    if (name_len > program->name.len)
        buf_add_char(&separated, '\0');
    buf_add(&separated, program->arg_list);
    bool *marks = separated.failed ? NULL : find_secrets(privacy, program->cmdline, buf_str(&separated));
    if (marks)
        memset(marks, false, name_len);
    return marks;
}

void privacy_mask_part(const struct privacy *privacy, const struct program *program, struct str part,
                       struct buf *out)
{
    CLEANUP(freep) bool *marks = part.len ? find_secrets_in_program(privacy, program) : NULL;
    add_masked(out, part, marks ? marks + (part.ptr - program->cmdline.ptr) : NULL);
}

json_t *privacy_mask_argument_list(const struct privacy *privacy, const struct program *program)
{
    CLEANUP(buf_done) struct buf masked = {0};
    CLEANUP(freep) bool *marks = find_secrets_in_program(privacy, program);
    json_t *array = json_array();
    size_t name_len = program->cmdline.len - program->args.len;
    for (struct str rest = program->arg_list, argument; str_split(&rest, '\0', &argument);) {
        buf_clear(&masked);
        add_masked(&masked, argument,
                   marks ? marks + name_len + (argument.ptr - program->arg_list.ptr) : NULL);
        buf_puts(&masked, !rest.len && program->args.len == ARGS_LIMIT ? CUT_MARK : "");
        json_array_append_new(array, json_text(buf_str(&masked)));
    }
    if (program_ends_with_empty_argument(program))
        json_array_append_new(array, json_string(""));
    return array;
}

json_t *privacy_mask_arguments(const struct privacy *privacy, struct str_list argv)
{
    CLEANUP(buf_done) struct buf text = {0}, separated = {0}, masked = {0};
    json_t *array = json_array();
    size_t count = 0;
    for (; count < argv.count && text.len < STORED_INPUT_LIMIT; count++) {
        struct str argument = str_head(argv.items[count], STORED_INPUT_LIMIT - text.len);
        buf_add(&text, argument);
        buf_add_char(&text, ' ');
        buf_add(&separated, argument);
        buf_add_char(&separated, '\0');
    }
    CLEANUP(freep)
    bool *marks =
        text.failed || separated.failed ? NULL : find_secrets(privacy, buf_str(&text), buf_str(&separated));
    for (size_t i = 0, at = 0; marks && i < count; i++) {
        struct str argument = str_head(argv.items[i], text.len - at - 1);
        buf_clear(&masked);
        add_masked(&masked, argument, marks + at);
        buf_puts(&masked,
                 argument.len < argv.items[i].len || (i + 1 == count && count < argv.count) ? CUT_MARK : "");
        json_array_append_new(array, json_text(buf_str(&masked)));
        at += argument.len + 1;
    }
    return array;
}

/* The offset of `part` within `whole`, if it lies in that very memory; else -1. */
static ptrdiff_t offset_within(struct str whole, struct str part)
{
    uintptr_t offset = (uintptr_t)part.ptr - (uintptr_t)whole.ptr;
    return whole.ptr && offset <= whole.len && part.len <= whole.len - offset ? (ptrdiff_t)offset : -1;
}

void privacy_mask_value(const struct privacy *privacy, const struct process *process, struct str text,
                        struct buf *out)
{
    for (const struct process *each = process; each; each = each->parent) {
        const struct program *program = each->program;
        ptrdiff_t in_list = offset_within(program->arg_list, text);
        if (in_list >= 0 || offset_within(program->cmdline, text) >= 0) {
            privacy_mask_part(
                privacy, program,
                in_list >= 0 ? str_head(str_skip(program->args, (size_t)in_list), text.len) : text, out);
            return;
        }
    }
    struct str args = process ? process->program->args : STR_NONE;
    const char *copy = args.len && text.len ? memmem(text.ptr, text.len, args.ptr, args.len) : NULL;
    if (!copy) {
        privacy_mask(privacy, text, out);
        return;
    }
    size_t before = (size_t)(copy - text.ptr);
    privacy_mask(privacy, str_head(text, before), out);
    privacy_mask_part(privacy, process->program, args, out);
    privacy_mask(privacy, str_skip(text, before + args.len), out);
}

bool privacy_keeps(const struct privacy *privacy, struct str variable)
{
    for (size_t i = 0; i < privacy->kept_variables.count; i++)
        if (str_is(variable, privacy->kept_variables.items[i]))
            return true;
    return false;
}
