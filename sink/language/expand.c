#include "language/expand.h"

#define NODES(buf) BUF_ITEMS(buf, const struct yaml *)
#define NODE_COUNT(buf) BUF_COUNT(buf, struct yaml *)

static void add_quoted(struct buf *out, struct str item)
{
    bool quote = !item.len || (str_contains(item, STR(" ")) && item.ptr[0] != '"' && item.ptr[0] != '\'');
    buf_puts(out, quote ? "\"" : "");
    buf_add(out, item);
    buf_puts(out, quote ? "\"" : "");
}

int lists_note_use(struct expanded_lists *lists, const struct item *used, const struct item *user)
{
    const struct use *others = map_get(&lists->uses, used->position);
    if (!user || (others && others->user == user))
        return 0;
    struct use *use = ARENA_NEW(lists->arena, struct use, 1);
    if (!use)
        return -ENOMEM;
    *use = (struct use){.user = user, .next = others};
    return map_put(&lists->uses, used->position, use);
}

static void add_items(struct expanded_lists *lists, const struct item *list, bool nested, struct buf *out)
{
    CLEANUP(buf_done) struct buf items = {0};
    item_values(list, KEY_ITEMS, &items);
    out->failed |= items.failed;
    for (size_t i = 0; i < NODE_COUNT(&items) && !out->failed; i++) {
        struct str text = NODES(&items)[i]->text;
        const struct item *inner = nested ? NULL : definitions_find(lists->definitions, ITEM_LIST, text);
        if (inner && inner->position < list->changed) {
            out->failed |= lists_note_use(lists, inner, lists->user ? list : NULL) < 0;
            add_items(lists, inner, true, out);
        } else {
            buf_separate(out, ", ");
            add_quoted(out, text);
        }
    }
}

int list_expand(struct expanded_lists *lists, const struct item *list, struct str *ret, struct error *error)
{
    CLEANUP(buf_done) struct buf text = {.limit = CONDITION_TEXT_LIMIT};
    *ret = str_of(map_get(&lists->texts, list->position));
    if (ret->ptr)
        return 0;
    add_items(lists, list, false, &text);
    *ret = arena_copy(lists->arena, buf_str(&text));
    if (text.failed || !ret->ptr || map_put(&lists->texts, list->position, (void *)ret->ptr) < 0)
        return yaml_error(error, list->definition, "%s expands past the limit of %zu MiB", list->what,
                          CONDITION_TEXT_LIMIT / MIB);
    return 0;
}

static bool is_boundary(char c)
{
    return strchr(LIST_NAME_BOUNDARIES, c) != NULL; /* the NUL at the end is one too */
}

/* An empty list takes one comma with it: the one after, or else the one before. */
static void drop_comma(struct buf *before, struct str *after)
{
    struct str ahead = str_trim(*after), behind = str_trim(buf_str(before));
    if (str_starts(ahead, STR(",")))
        *after = str_skip(*after, (size_t)(ahead.ptr - after->ptr) + 1);
    else if (str_ends(behind, STR(",")))
        buf_truncate(before, (size_t)(behind.ptr - before->data) + behind.len - 1);
}

static void substitute(struct str name, struct str items, struct buf *text)
{
    struct buf out = {.limit = CONDITION_TEXT_LIMIT};
    struct str rest = buf_str(text);
    for (const char *found; !out.failed && (found = memmem(rest.ptr, rest.len, name.ptr, name.len));) {
        size_t before = (size_t)(found - rest.ptr);
        bool whole = (found == text->data || is_boundary(found[-1])) && is_boundary(found[name.len]);
        buf_add(&out, str_head(rest, before));
        buf_add(&out, whole ? items : name);
        rest = str_skip(rest, before + name.len);
        if (whole && !items.len)
            drop_comma(&out, &rest);
    }
    buf_add(&out, rest);
    buf_done(text);
    *text = out;
}

static const struct item *earlier_of(const struct item *best, const struct item *other, size_t after)
{
    return other && other->position > after && (!best || other->position < best->position) ? other : best;
}

/* Of the lists that the text names, the first that was defined after that position. */
static const struct item *next_named(const struct definitions *definitions, const struct buf *text,
                                     size_t after)
{
    const struct item *next = NULL;
    for (const char *word = buf_text(text); *(word += strspn(word, LIST_NAME_BOUNDARIES));) {
        size_t len = strcspn(word, LIST_NAME_BOUNDARIES);
        next = earlier_of(next, definitions_find(definitions, ITEM_LIST, (struct str){word, len}), after);
        word += len;
    }
    for (size_t i = 0; i < BUF_COUNT(&definitions->oddly_named_lists, struct item *); i++) {
        const struct item *list = BUF_ITEMS(&definitions->oddly_named_lists, struct item *)[i];
        next = str_contains(buf_str(text), str_of(list->name)) ? earlier_of(next, list, after) : next;
    }
    return next;
}

/* In order of definition, so that a list's items may name a later list, but not an earlier one again. */
int lists_substitute(struct expanded_lists *lists, struct buf *text, struct error *error)
{
    const struct item *list;
    for (size_t after = 0; !text->failed && (list = next_named(lists->definitions, text, after));
         after = list->position) {
        struct str items;
        TRY(list_expand(lists, list, &items, error));
        substitute(str_of(list->name), items, text);
        text->failed |= lists_note_use(lists, list, lists->user) < 0;
    }
    return 0;
}

static bool takes_list(struct str comparator)
{
    for (enum quantifier i = 0; i < QUANTIFIER_COUNT; i++)
        if (str_ends(comparator, str_of(quantifier_names[i])))
            return true;
    return str_is(comparator, "in") || str_is(comparator, "pmatch") || str_is(comparator, "intersects");
}

static int add_cell(struct buf *out, const struct yaml *field, struct str comparator, const struct yaml *cell,
                    struct error *error)
{
    const struct yaml *value;
    bool wrap = cell->kind == YAML_LIST || (takes_list(comparator) && !str_starts(cell->text, STR("(")));
    buf_printf(out, "%s %s %s", field->text.ptr, comparator.ptr, wrap ? "(" : "");
    for (size_t i = 0; (value = yaml_item(cell, i)); i++) {
        if (value->kind != YAML_SCALAR)
            return yaml_error(error, value, "an exception's value must be text");
        buf_puts(out, i ? ", " : "");
        if (cell->kind != YAML_LIST && takes_list(comparator))
            buf_add(out, value->text);
        else
            add_quoted(out, value->text);
    }
    buf_puts(out, wrap ? ")" : "");
    return 0;
}

static int add_rows(struct buf *out, const struct yaml *fields, const struct yaml *comparators,
                    const struct yaml *rows, struct error *error)
{
    for (size_t i = 0; i < rows->count; i++) {
        const struct yaml *row = rows->items[i];
        if (row->kind != YAML_LIST || row->count != fields->count)
            return yaml_error(error, row, "each row of 'values' needs one value for each of the %zu fields",
                              fields->count);
        buf_puts(out, i ? " or (" : "(");
        for (size_t column = 0; column < row->count; column++) {
            buf_puts(out, column ? " and " : "");
            TRY(add_cell(out, fields->items[column],
                         comparators ? comparators->items[column]->text : STR("="), row->items[column],
                         error));
        }
        buf_puts(out, ")");
    }
    return 0;
}

/* Without values an exception adds nothing to the condition, so the parser would never see its operators. */
static int check_comparators(const struct yaml *comparators, struct error *error)
{
    const struct yaml *node;
    YAML_FOREACH (node, comparators) {
        struct str quantifier = str_trim(node->text), name = quantifier;
        str_split(&quantifier, ' ', &name);
        struct suggestion suggestion = {.word = name};
        bool known = str_is(name, "==");
        for (enum comparator i = 0; i < OP_COUNT; i++) {
            known |= str_is(name, comparator_names[i]);
            suggestion_offer(&suggestion, comparator_names[i]);
        }
        if (!known ||
            (quantifier.len && str_index(str_trim(quantifier), quantifier_names, QUANTIFIER_COUNT) < 0))
            return yaml_error(error, node, "unknown operator '%s' in 'comps'%s", node->text.ptr,
                              known ? "" : suggestion_hint(&suggestion));
    }
    return 0;
}

static int check_shape(const struct yaml *exception, const struct yaml **fields,
                       const struct yaml **comparators, struct error *error)
{
    TRY(yaml_read_scalars(exception, "fields", fields, error));
    TRY(yaml_read_scalars(exception, "comps", comparators, error));
    if (*comparators && !yaml_item(*comparators, 0))
        *comparators = NULL;
    TRY(check_comparators(*comparators, error));
    if (!yaml_item(*fields, 0))
        return yaml_error(error, exception, "a new exception needs 'fields'");
    if (*comparators &&
        ((*comparators)->kind != (*fields)->kind || (*comparators)->count != (*fields)->count))
        return yaml_error(error, *comparators, "'comps' must have one operator for each field");
    if (*comparators && (*fields)->kind == YAML_SCALAR && !takes_list((*comparators)->text))
        return yaml_error(error, *comparators, "with a single field, 'comps' must take a list, as 'in' does");
    return 0;
}

/* `all[first]` introduces a name; later entries with that name add values to it. */
static int add_exception(const struct buf *all, size_t first, struct buf *out, struct buf *field_nodes,
                         struct error *error)
{
    const struct yaml *exception = NODES(all)[first], *fields = NULL, *comparators = NULL, *node;
    CLEANUP(buf_done) struct buf values = {0};
    TRY(check_shape(exception, &fields, &comparators, error));
    YAML_FOREACH (node, fields)
        BUF_PUSH(field_nodes, node);
    for (size_t i = first; i < NODE_COUNT(all); i++) {
        const struct yaml *more = NODES(all)[i];
        if (!str_equal(yaml_get(more, "name")->text, yaml_get(exception, "name")->text))
            continue;
        if (i > first && (yaml_get(more, "fields") || yaml_get(more, "comps")))
            return yaml_error(error, more, "only 'values' can be added to an existing exception");
        YAML_FOREACH (node, yaml_get(more, "values"))
            BUF_PUSH(&values, node);
    }
    struct yaml list = {.kind = YAML_LIST, .items = NODES(&values), .count = NODE_COUNT(&values)};
    out->failed |= values.failed;
    if (!list.count)
        return 0;
    buf_puts(out, " and not (");
    if (fields->kind == YAML_LIST)
        TRY(add_rows(out, fields, comparators, &list, error));
    else
        TRY(add_cell(out, fields, comparators ? comparators->text : STR("in"), &list, error));
    buf_puts(out, ")");
    return 0;
}

int exceptions_expand(const struct item *rule, struct buf *text, struct buf *fields, struct error *error)
{
    CLEANUP(buf_done) struct buf all = {0};
    CLEANUP(map_done) struct map seen = {0};
    item_values(rule, KEY_EXCEPTIONS, &all);
    if (NODE_COUNT(&all) > YAML_KEY_LIMIT)
        return yaml_error(error, rule->definition, "more than the limit of %d exceptions", YAML_KEY_LIMIT);
    for (size_t i = 0; i < NODE_COUNT(&all); i++) {
        TRY(yaml_check_keys(NODES(&all)[i], "an exception",
                            (const char *[]){"name", "fields", "comps", "values", NULL}, error));
        if (!yaml_get(NODES(&all)[i], "name"))
            return yaml_error(error, NODES(&all)[i], "an exception needs a 'name'");
    }
    for (size_t i = 0; i < NODE_COUNT(&all); i++) {
        uint64_t name = hash_text(yaml_get(NODES(&all)[i], "name")->text);
        if (!map_get(&seen, name))
            TRY(add_exception(&all, i, text, fields, error));
        text->failed |= map_put_number(&seen, name, 1) < 0;
    }
    return 0;
}
