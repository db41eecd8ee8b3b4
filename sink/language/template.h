/* A rule's output: text with %field holes. */
#pragma once

#include "language/condition.h"

struct template
{
    struct segment {
        struct str text;
        struct operand *operand; /* follows the text; NULL in the last segment */
        size_t width;
    } * segments;
    size_t count;
    unsigned flags; /* of every field in it */
};

int template_compile(struct language *language, const struct origin *origin, struct template *ret,
                     struct error *error);
/* Appends the text, and sets a member of `fields` for each field. */
void template_render(const struct template *template, const struct evaluation *evaluation, struct buf *out,
                     json_t *fields);
