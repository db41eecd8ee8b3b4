/* The reserved lists, from their definitions to the patterns that the engine reads. */
#include "language/compile.h"

#define PATTERN_LIMIT 4096

void reserving_begin(struct definitions *definitions)
{
    for (enum reserved_list list = 0; list < RESERVED_COUNT; list++) {
        struct item *item = definitions_find(definitions, ITEM_LIST, str_of(reserved_names[list]));
        item->is_reserved = true;
        definitions->reserved[list] = item;
    }
}

/* An item may be quoted twice, as for a condition. */
static struct str unquoted(struct str text)
{
    bool is_quoted = text.len >= 2 && strchr("\"'", text.ptr[0]) && text.ptr[text.len - 1] == text.ptr[0];
    return is_quoted ? (struct str){text.ptr + 1, text.len - 2} : text;
}

/* Each list is opened out once, so that lists which name each other end. */
static void add_patterns(const struct definitions *definitions, enum reserved_list purpose,
                         const struct item *list, struct map *seen, struct buf *patterns)
{
    CLEANUP(buf_done) struct buf nodes = {0};
    if (map_get(seen, list->position))
        return;
    item_values(list, KEY_ITEMS, &nodes);
    patterns->failed |=
        nodes.failed || seen->count > CONDITION_DEPTH_LIMIT || map_put_number(seen, list->position, 1) < 0;
    for (size_t i = 0; i < BUF_COUNT(&nodes, struct yaml *) && !patterns->failed; i++) {
        struct str text = BUF_ITEMS(&nodes, const struct yaml *)[i]->text;
        struct pattern pattern = pattern_of(purpose, unquoted(text));
        const struct item *inner = definitions_find(definitions, ITEM_LIST, text);
        if (inner)
            add_patterns(definitions, purpose, inner, seen, patterns);
        else
            BUF_PUSH(patterns, pattern);
    }
}

int reserving_compile(struct ruleset *ruleset, struct reserved *reserved, struct error *error)
{
    for (enum reserved_list list = 0; list < RESERVED_COUNT; list++) {
        CLEANUP(buf_done) struct buf patterns = {.limit = PATTERN_LIMIT * sizeof(struct pattern) + 1};
        CLEANUP(map_done) struct map seen = {0};
        const struct item *item = ruleset->definitions->reserved[list];
        add_patterns(ruleset->definitions, list, item, &seen, &patterns);
        struct str before = {(const char *)reserved->lists[list].patterns,
                             reserved->lists[list].count * sizeof(struct pattern)};
        if (!patterns.failed && str_equal(before, buf_str(&patterns)))
            continue;
        const void *copy = arena_copy(&ruleset->language.arena, buf_str(&patterns)).ptr;
        if (patterns.failed || !copy)
            return yaml_error(error, item_holder(item, KEY_ITEMS),
                              "%s has more than the limit of %d items, or of %d lists", item->what,
                              PATTERN_LIMIT, CONDITION_DEPTH_LIMIT);
        reserved->lists[list].patterns = copy;
        reserved->lists[list].count = BUF_COUNT(&patterns, struct pattern);
    }
    return 0;
}
