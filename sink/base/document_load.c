#include <yaml.h>

#include "base/buf.h"
#include "base/document.h"
#include "base/map.h"

struct loader {
    yaml_parser_t parser;
    struct arena *arena;
    const struct yaml_file *file;
    struct map anchors;
    size_t nodes;
    struct error *error;
};

static int syntax_error(const struct loader *loader)
{
    const yaml_parser_t *parser = &loader->parser;
    struct str rest = loader->file->source, line = STR_NONE;
    size_t number = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) {
        number = 1;
        for (size_t i = 0; i < MIN(parser->problem_offset, rest.len); i++)
            number += rest.ptr[i] == '\n';
        return error_set(loader->error, "%s:%zu: %s; save the file as UTF-8", loader->file->path, number,
                         parser->problem);
    }
    /* A no-break space after a key is noticed only on a later line. */
    for (size_t i = 1; i <= number && str_split(&rest, '\n', &line); i++)
        if (str_contains(line, STR(":\xc2\xa0")) || str_starts(str_trim(line), STR("\xc2\xa0")))
            return error_set(loader->error, "%s:%zu: a no-break space stands where YAML needs a plain one",
                             loader->file->path, i);
    if (str_contains(str_head(line, parser->problem_mark.column + 1), STR("\t")))
        return error_set(loader->error, "%s:%zu: a tab is used for indentation; YAML needs spaces",
                         loader->file->path, number);
    error_format(loader->error, "%s:%zu: %s", loader->file->path, number,
                 parser->problem ? parser->problem : "out of memory");
    if (parser->context)
        error_format(loader->error, "%s %s that starts on line %zu", loader->error->text, parser->context,
                     parser->context_mark.line + 1);
    return -EINVAL;
}

static int too_large(struct loader *loader, const struct yaml *node)
{
    return yaml_error(loader->error, node, "the file expands past the limit of %d nodes or %zu MiB",
                      YAML_NODE_LIMIT, YAML_TEXT_LIMIT / MIB);
}

static bool has_key(const struct buf *items, struct str key)
{
    for (size_t i = 0; i < BUF_COUNT(items, struct yaml *); i += 2)
        if (str_equal(BUF_ITEMS(items, const struct yaml *)[i]->text, key))
            return true;
    return false;
}

/* Adds the pairs of `map` to `pairs`: its own, then those it takes from others with "<<". */
static int collect_pairs(struct loader *loader, const struct yaml *map, bool merged, struct buf *pairs)
{
    if (map->kind != YAML_MAP)
        return yaml_error(loader->error, map, "'<<' merges only mappings");
    for (size_t i = 0; i < map->count; i++) {
        const struct yaml *key = yaml_key(map, i), *value = yaml_value(map, i);
        if (key->kind != YAML_SCALAR)
            return yaml_error(loader->error, key, "a key must be plain text");
        if (i >= YAML_KEY_LIMIT || BUF_COUNT(pairs, struct yaml *) / 2 >= YAML_KEY_LIMIT)
            return yaml_error(loader->error, key, "more than the limit of %d keys", YAML_KEY_LIMIT);
        bool repeated = has_key(pairs, key->text);
        if (repeated && !merged)
            return yaml_error(loader->error, key, "duplicate key '%s'", key->text.ptr);
        if (!repeated && !str_is(key->text, "<<")) {
            BUF_PUSH(pairs, key);
            BUF_PUSH(pairs, value);
        }
    }
    const struct yaml *sources = yaml_get(map, "<<"), *source;
    YAML_FOREACH (source, sources)
        TRY(collect_pairs(loader, source, true, pairs));
    return 0;
}

static int load_node(struct loader *loader, size_t depth, const struct yaml **ret);

static int load_children(struct loader *loader, struct yaml *node, size_t depth)
{
    CLEANUP(buf_done) struct buf items = {0}, pairs = {0};
    for (;;) {
        const struct yaml *child = NULL;
        TRY(load_node(loader, depth + 1, &child));
        if (!child)
            break;
        BUF_PUSH(&items, child);
        node->expanded_nodes += child->expanded_nodes;
        node->expanded_text += child->expanded_text;
        node->depth = MAX(node->depth, child->depth + 1);
        node->last_line = MAX(node->last_line, child->last_line);
        if (items.failed || node->expanded_nodes > YAML_NODE_LIMIT || node->expanded_text > YAML_TEXT_LIMIT)
            return too_large(loader, child);
    }
    struct buf *kept = &items;
    if (node->kind == YAML_MAP) {
        node->items = BUF_ITEMS(&items, const struct yaml *);
        node->count = BUF_COUNT(&items, struct yaml *) / 2;
        TRY(collect_pairs(loader, node, false, kept = &pairs));
    }
    node->items = (const struct yaml **)arena_copy(loader->arena, buf_str(kept)).ptr;
    node->count = BUF_COUNT(kept, struct yaml *) / (node->kind == YAML_MAP ? 2 : 1);
    return node->items && !kept->failed ? 0 : too_large(loader, node);
}

static int load_scalar(struct loader *loader, const yaml_event_t *event, struct yaml *node)
{
    struct str text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    if (str_contains(text, STR("\0")))
        return yaml_error(loader->error, node, "text may not hold a NUL");
    bool null = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                (!text.len || str_index(text, (const char *[]){"~", "null"}, 2) >= 0);
    node->kind = null ? YAML_NULL : YAML_SCALAR;
    node->text = arena_copy(loader->arena, text);
    node->expanded_text = text.len;
    return node->text.ptr ? 0 : too_large(loader, node);
}

/* Yields NULL at the end of the enclosing collection or of the file. */
static int load_node(struct loader *loader, size_t depth, const struct yaml **ret)
{
    CLEANUP(yaml_event_delete) yaml_event_t event = {0};
    do {
        yaml_event_delete(&event);
        if (!yaml_parser_parse(&loader->parser, &event))
            return syntax_error(loader);
    } while (event.type == YAML_STREAM_START_EVENT || event.type == YAML_DOCUMENT_START_EVENT ||
             event.type == YAML_DOCUMENT_END_EVENT);

    struct yaml node = {.file = loader->file,
                        .text = STR(""),
                        .line = (uint32_t)event.start_mark.line + 1,
                        .last_line = (uint32_t)event.end_mark.line + 1,
                        .expanded_nodes = 1};
    const struct yaml *target = NULL;
    if (event.type == YAML_ALIAS_EVENT) {
        target = map_get(&loader->anchors, hash_text(str_of((const char *)event.data.alias.anchor)));
        if (!target)
            return yaml_error(loader->error, &node,
                              "no anchor '%s' before this alias; quote text that starts with *",
                              event.data.alias.anchor);
    }
    if (depth + (target ? target->depth : 0) > YAML_DEPTH_LIMIT)
        return yaml_error(loader->error, &node, "nested deeper than the limit of %d levels",
                          YAML_DEPTH_LIMIT);
    const unsigned char *anchor;
    switch (event.type) {
    case YAML_SCALAR_EVENT:
        anchor = event.data.scalar.anchor;
        TRY(load_scalar(loader, &event, &node));
        break;
    case YAML_SEQUENCE_START_EVENT:
    case YAML_MAPPING_START_EVENT:
        node.kind = event.type == YAML_MAPPING_START_EVENT ? YAML_MAP : YAML_LIST;
        anchor = node.kind == YAML_MAP ? event.data.mapping_start.anchor : event.data.sequence_start.anchor;
        TRY(load_children(loader, &node, depth));
        break;
    default:
        *ret = target;
        return 0;
    }
    struct yaml *kept = ++loader->nodes <= YAML_NODE_LIMIT ? ARENA_NEW(loader->arena, struct yaml, 1) : NULL;
    if (!kept || (anchor && map_put(&loader->anchors, hash_text(str_of((const char *)anchor)), kept) < 0))
        return too_large(loader, &node);
    *kept = node;
    *ret = kept;
    return 0;
}

int yaml_load(struct arena *arena, const char *path, struct str source, const struct yaml **ret,
              struct error *error)
{
    struct yaml_file *file = ARENA_NEW(arena, struct yaml_file, 1);
    struct yaml *documents = ARENA_NEW(arena, struct yaml, 1);
    struct loader loader = {.arena = arena, .file = file, .error = error};
    if (!file || !documents || !yaml_parser_initialize(&loader.parser))
        return error_errno(error, ENOMEM, "%s", path);
    *file = (struct yaml_file){.path = path, .source = source};
    *documents = (struct yaml){.kind = YAML_LIST, .file = file, .line = 1};
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)source.ptr, source.len);
    int r = load_children(&loader, documents, 0);
    yaml_parser_delete(&loader.parser);
    map_done(&loader.anchors);
    if (r == 0)
        *ret = documents;
    return r;
}
