#include <stdarg.h>
#include <stdio.h>

#include "language/condition.h"

#define SHOWN_BEFORE 60
#define SHOWN_WIDTH 100

struct place {
    const struct yaml *node;
    uint32_t line_number;
    struct str line;
    size_t column;
};

static bool find_in_node(const struct yaml *node, struct str wanted, struct place *ret)
{
    struct str rest = node->file->source, line;
    for (uint32_t number = 1; number <= node->last_line && str_split(&rest, '\n', &line); number++) {
        const char *found = number >= node->line ? memmem(line.ptr, line.len, wanted.ptr, wanted.len) : NULL;
        if (found) {
            *ret = (struct place){
                .node = node, .line_number = number, .line = line, .column = (size_t)(found - line.ptr)};
            return true;
        }
    }
    return false;
}

/* YAML folding and list expansion lose positions, so the culprit is sought in the file, with as much of
 * what follows it as can be found. */
static bool find_in_file(const struct origin *origin, struct str culprit, struct place *ret)
{
    struct str following = str_skip(origin->text, (size_t)(culprit.ptr - origin->text.ptr));
    for (size_t len = MIN(following.len, culprit.len + 24); len && len >= culprit.len; len--)
        for (const struct piece *piece = origin->pieces; piece; piece = piece->earlier)
            if (find_in_node(piece->node, str_head(following, len), ret))
                return true;
    return false;
}

void origin_format_error(const struct origin *origin, struct str culprit, struct error *error,
                         const char *format, ...)
{
    struct error cause;
    va_list args;
    va_start(args, format);
    vsnprintf(cause.text, sizeof cause.text / 2, format, args);
    va_end(args);

    const struct yaml *node = origin->pieces ? origin->pieces->node : NULL;
    struct place place = {.node = node,
                          .line_number = node ? node->line : 0,
                          .line = origin->text,
                          .column = (size_t)(culprit.ptr - origin->text.ptr)};
    find_in_file(origin, culprit, &place);
    size_t hidden = place.column > SHOWN_BEFORE ? place.column - SHOWN_BEFORE : 0;
    char shown[SHOWN_WIDTH + 1];
    str_copy(shown, sizeof shown, str_skip(place.line, hidden));
    for (char *c = shown; *c; c++)
        *c = (char)(strchr("\r\n\t", *c) ? ' ' : *c);
    int indent = (int)text_width(str_head(str_of(shown), place.column - hidden));
    error_format(error, "%s: %s\n    %s\n    %*s^", origin->what, cause.text, shown, indent, "");
    if (place.node)
        error_prefix(error, "%s:%u", place.node->file->path, place.line_number);
}
