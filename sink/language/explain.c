#include <ctype.h>

#include "language/condition.h"

#define SHOWN_SOURCE 72

static void add_source(struct buf *out, struct str source)
{
    CLEANUP(buf_done) struct buf line = {0};
    for (size_t i = 0; i < source.len && line.len < SHOWN_SOURCE; i++)
        if (!isspace((unsigned char)source.ptr[i]) || (i && !isspace((unsigned char)source.ptr[i - 1])))
            buf_add_char(&line, (char)(isspace((unsigned char)source.ptr[i]) ? ' ' : source.ptr[i]));
    text_add_printable(out, buf_str(&line));
    buf_puts(out, line.len < SHOWN_SOURCE ? "" : "...");
}

static void add_value(struct buf *out, const struct operand *operand, const struct evaluation *shown)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct value value;
    bool found = operand_evaluate(operand, shown, &value);
    if (found)
        operand_add_text(operand, shown, &text);
    buf_printf(out, "   [%.*s is %s", STR_ARG(operand->source), found ? "" : "missing");
    text_add_printable(out, buf_str(&text));
    buf_puts(out, "]");
}

static void explain(const struct node *node, const struct evaluation *evaluation,
                    const struct evaluation *shown, int depth, struct buf *out)
{
    static const char *const labels[] = {[NODE_AND] = "all of:", [NODE_OR] = "any of:", [NODE_NOT] = "not:"};
    buf_printf(out, "%s %*s", condition_holds(node, evaluation) ? "yes" : "no ", 2 * depth, "");
    if (node->kind < NODE_MACRO)
        buf_puts(out, labels[node->kind]);
    else
        add_source(out, node->source);
    if (node->kind == NODE_COMPARE) {
        add_value(out, node->left, shown);
        if (node->right)
            add_value(out, node->right, shown);
    }
    buf_add_char(out, '\n');
    for (size_t i = 0; node->kind != NODE_COMPARE && i < node->count; i++)
        explain(node->children[i], evaluation, shown, depth + 1, out);
}

void condition_explain(const struct node *node, const struct evaluation *evaluation,
                       const struct privacy *privacy, struct buf *out)
{
    struct evaluation shown = *evaluation;
    shown.privacy = privacy;
    explain(node, evaluation, &shown, 0, out);
}
