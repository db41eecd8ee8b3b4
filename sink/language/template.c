#include "language/template.h"

#include <ctype.h>

#define WIDTH_LIMIT 4096

/* A hole is the longest text after the '%' that is a field, so "%fd.name." and "%proc.pid_x" both work. */
static int compile_hole(struct language *language, const struct origin *origin, struct str text,
                        struct operand **ret, struct error *error)
{
    struct error ignored;
    TRY(operand_parse(language, origin, text, ret, error));
    int r = operand_bind(language, origin, *ret, error);
    bool unknown = language->met_unknown_name;
    for (size_t len = (*ret)->source.len; r < 0 && !(*ret)->is_call && len > 0; len--) {
        struct operand *shorter;
        /* Cutting inside a word would turn a misspelling into another field. */
        if (len < text.len && !isalnum((unsigned char)text.ptr[len]) && field_find(str_head(text, len)) &&
            operand_parse(language, origin, str_head(text, len), &shorter, &ignored) == 0 &&
            operand_bind(language, origin, shorter, &ignored) == 0) {
            *ret = shorter;
            r = 0;
        }
    }
    language->met_unknown_name = r < 0 && unknown;
    return r;
}

int template_compile(struct language *language, const struct origin *origin, struct template *ret,
                     struct error *error)
{
    struct str rest = str_trim(origin->text);
    size_t holes = 0;
    for (size_t i = 0; i < rest.len; i++)
        holes += rest.ptr[i] == '%';
    *ret = (struct template){.segments = ARENA_NEW(&language->arena, struct segment, holes + 1)};
    if (!ret->segments)
        return origin_error(origin, rest, error, "the rules are too large");
    for (rest = str_skip(rest, str_starts(rest, STR("*"))); rest.len;) {
        struct segment *segment = &ret->segments[ret->count++];
        size_t len = rest.len;
        str_split(&rest, '%', &segment->text);
        if (segment->text.len == len)
            break;
        for (; rest.len && isdigit((unsigned char)rest.ptr[0]); rest = str_skip(rest, 1))
            segment->width = MIN(segment->width * 10 + (size_t)(rest.ptr[0] - '0'), WIDTH_LIMIT);
        if (str_starts(rest, STR("container.info"))) {
            rest = str_skip(rest, strlen("container.info"));
            continue;
        }
        language->binds_output = true;
        int r = compile_hole(language, origin, rest, &segment->operand, error);
        language->binds_output = false;
        language->met_unknown_name = r < 0;
        TRY(r);
        ret->flags |= segment->operand->flags;
        rest = str_skip(rest, segment->operand->source.len);
    }
    return 0;
}

static void add_fields(const struct operand *operand, const struct evaluation *evaluation, json_t *fields)
{
    if (operand->field)
        json_object_setn_new(fields, operand->source.ptr, operand->source.len,
                             operand_json(operand, evaluation));
    for (size_t i = 0; i < operand->input_count; i++)
        add_fields(operand->inputs[i], evaluation, fields);
}

void template_render(const struct template *template, const struct evaluation *evaluation, struct buf *out,
                     json_t *fields)
{
    for (const struct segment *segment = template->segments; segment < template->segments + template->count;
         segment++) {
        buf_add(out, segment->text);
        if (!segment->operand)
            continue;
        size_t start = out->len;
        operand_add_text(segment->operand, evaluation, out);
        if (segment->width) {
            buf_printf(out, "%*s", (int)segment->width, "");
            buf_truncate(out, start + segment->width);
        }
        add_fields(segment->operand, evaluation, fields);
    }
}
