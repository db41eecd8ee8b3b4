#include "language/definitions.h"

#include <stdarg.h>
#include <stdio.h>

#define ENGINE_MINOR_VERSION 65
#define CHANGES_PER_KEY_LIMIT 1000
#define BIT(key) (1u << (key))

const char *const key_names[] = {"condition",
                                 "output",
                                 "desc",
                                 "tags",
                                 "exceptions",
                                 "examples",
                                 "items",
                                 "priority",
                                 "enabled",
                                 "warn_evttypes",
                                 "skip-if-unknown-filter",
                                 "capture",
                                 "capture_duration",
                                 "action",
                                 "cooldown",
                                 "withhold",
                                 "taint",
                                 "threshold",
                                 "sequence",
                                 "audit",
                                 "cooldown_by",
                                 "mark",
                                 "unmark"};

static const char *const kind_names[] = {"list", "macro", "rule"};
static const unsigned keys_of_kind[] = {BIT(KEY_ITEMS), BIT(KEY_CONDITION),
                                        (BIT(KEY_COUNT) - 1) & ~BIT(KEY_ITEMS)};

/* One entry of a file, being applied. */
struct entry {
    struct definitions *definitions;
    const struct yaml *map;
    enum item_kind kind;
    const char *name;
    unsigned keys; /* those that it has */
    struct error *error;
};

void add_warning(struct buf *warnings, const struct yaml *node, const char *format, ...)
{
    struct error text;
    va_list args;
    va_start(args, format);
    vsnprintf(text.text, sizeof text.text, format, args);
    va_end(args);
    buf_printf(warnings, "%s:%u: %.*s\n", node->file->path, node->line, (int)strcspn(text.text, "\n"),
               text.text);
}

static void add_values(const struct piece *holder, enum rule_key key, struct buf *nodes)
{
    const struct yaml *value;
    if (!holder)
        return;
    add_values(holder->earlier, key, nodes);
    YAML_FOREACH (value, yaml_get(holder->node, key_names[key]))
        BUF_PUSH(nodes, value);
}

void item_values(const struct item *item, enum rule_key key, struct buf *nodes)
{
    add_values(item->holders[key], key, nodes);
}

static int find_key(const struct entry *entry, struct suggestion *suggestion)
{
    for (enum rule_key key = 0; key < KEY_COUNT; key++)
        if (keys_of_kind[entry->kind] & BIT(key)) {
            if (str_is(suggestion->word, key_names[key]))
                return (int)key;
            suggestion_offer(suggestion, key_names[key]);
        }
    return -ENOENT;
}

/* A near miss would silently disarm a rule, as "acton" does, or arm one, as "audti" does. So it is an error.
 */
static int collect_keys(struct entry *entry)
{
    const char *const others[] = {kind_names[entry->kind], "override", "append", "source"};
    for (size_t i = 0; i < entry->map->count; i++) {
        const struct yaml *name = yaml_key(entry->map, i);
        struct suggestion suggestion = {.word = name->text};
        int key = find_key(entry, &suggestion);
        bool known = key >= 0;
        for (size_t other = 0; other < COUNT(others); other++) {
            known |= str_is(name->text, others[other]);
            suggestion_offer(&suggestion, others[other]);
        }
        entry->keys |= key >= 0 ? BIT(key) : 0;
        /* A key such as "remark" is near "mark" by chance, if it has text where a mark has a mapping. */
        bool is_near_mark =
            str_ends(str_of(suggestion.best), STR("mark")) && yaml_value(entry->map, i)->kind == YAML_SCALAR;
        if (!known && suggestion.best && !is_near_mark)
            return yaml_error(entry->error, name, "unknown key '%s'%s", name->text.ptr,
                              suggestion_hint(&suggestion));
        if (!known)
            add_warning(&entry->definitions->warnings, name, "unknown key '%s' is ignored%s", name->text.ptr,
                        suggestion_hint(&suggestion));
    }
    return 0;
}

static int set_key(const struct entry *entry, struct item *item, enum rule_key key, bool append)
{
    const struct yaml *value = yaml_get(entry->map, key_names[key]);
    const char *text;
    if (key <= KEY_DESC)
        TRY(yaml_read_text(entry->map, key_names[key], &text, entry->error));
    if (key == KEY_TAGS || key == KEY_ITEMS)
        TRY(yaml_read_scalars(entry->map, key_names[key], &value, entry->error));
    if ((key == KEY_ITEMS && value->kind != YAML_LIST) ||
        (key == KEY_EXCEPTIONS && value->kind != YAML_LIST && value->kind != YAML_NULL))
        return yaml_error(entry->error, value, "'%s' must be a list", key_names[key]);
    size_t changes = 0;
    for (const struct piece *holder = item->holders[key]; append && holder; holder = holder->earlier)
        changes++;
    struct piece *holder =
        changes < CHANGES_PER_KEY_LIMIT ? ARENA_NEW(&entry->definitions->arena, struct piece, 1) : NULL;
    if (!holder)
        return yaml_error(entry->error, value, "more than the limit of %d appends to one key",
                          CHANGES_PER_KEY_LIMIT);
    *holder = (struct piece){.node = entry->map, .earlier = append ? item->holders[key] : NULL};
    item->holders[key] = holder;
    if (item->changed != entry->definitions->changes)
        BUF_PUSH(&entry->definitions->touched, item);
    item->changed = entry->definitions->changes;
    return 0;
}

static int set_keys(const struct entry *entry, struct item *item, unsigned keys, bool append)
{
    for (enum rule_key key = 0; key < KEY_COUNT; key++)
        if (keys & BIT(key))
            TRY(set_key(entry, item, key, append));
    return 0;
}

static int check_required_keys(const struct entry *entry)
{
    unsigned required = keys_of_kind[entry->kind];
    bool only_marks = entry->keys & (BIT(KEY_MARK) | BIT(KEY_UNMARK)) &&
                      !(entry->keys & (BIT(KEY_OUTPUT) | BIT(KEY_PRIORITY) | BIT(KEY_ACTION)));
    if (entry->kind == ITEM_RULE)
        required = (only_marks ? 0 : BIT(KEY_OUTPUT) | BIT(KEY_PRIORITY)) | BIT(KEY_DESC) |
                   (entry->keys & BIT(KEY_SEQUENCE) ? 0 : BIT(KEY_CONDITION));
    unsigned missing = required & ~entry->keys;
    if (!missing)
        return 0;
    bool exists = definitions_find(entry->definitions, entry->kind, str_of(entry->name));
    return yaml_error(entry->error, entry->map, "%s '%s' has no '%s'%s", kind_names[entry->kind], entry->name,
                      key_names[__builtin_ctz(missing)],
                      exists ? "; to change part of it, add 'override'" : "");
}

static bool is_built_in(const struct yaml *node)
{
    return str_starts(str_of(node->file->path), STR(BUILTIN));
}

static int define(const struct entry *entry, struct item *item, bool foreign)
{
    struct definitions *definitions = entry->definitions;
    TRY(check_required_keys(entry));
    if (item && item->foreign != foreign)
        return yaml_error(entry->error, entry->map, "rule '%s' was defined with another source", entry->name);
    if (item && item->kind == ITEM_LIST && is_built_in(item->definition) && !is_built_in(entry->map))
        add_warning(&definitions->warnings, entry->map,
                    item->is_reserved
                        ? "this %s is your own, and sandwatch goes on using the reserved list of that name; "
                          "to change that one, add 'override: {items: append}'"
                        : "this %s replaces the pack's; to add to that, write 'override: {items: append}', "
                          "or to say that you mean it, 'override: {items: replace}'",
                    item->what);
    if (item && item->is_reserved)
        item = NULL;
    size_t position = item ? item->position : definitions->changes;
    if (!item) {
        item =
            definitions->changes <= RULES_ITEM_LIMIT ? ARENA_NEW(&definitions->arena, struct item, 1) : NULL;
        BUF_PUSH(&definitions->items[entry->kind], item);
        if (entry->kind == ITEM_LIST && strpbrk(entry->name, LIST_NAME_BOUNDARIES))
            BUF_PUSH(&definitions->oddly_named_lists, item);
        if (!item || definitions->items[entry->kind].failed ||
            map_put(&definitions->by_name[entry->kind], hash_text(str_of(entry->name)), item) < 0)
            return yaml_error(entry->error, entry->map, "more than the limit of %d lists, macros and rules",
                              RULES_ITEM_LIMIT);
    }
    const char *what = arena_printf(&definitions->arena, "%s '%s'", kind_names[entry->kind], entry->name).ptr;
    *item = (struct item){.kind = entry->kind,
                          .name = entry->name,
                          .what = what ? what : entry->name,
                          .definition = entry->map,
                          .position = position,
                          .foreign = foreign};
    if (foreign)
        add_warning(&definitions->warnings, entry->map, "%s is skipped: its source is not syscall or gvisor",
                    item->what);
    return set_keys(entry, item, entry->keys, false);
}

void definitions_suggest(const struct definitions *definitions, enum item_kind kind,
                         struct suggestion *suggestion)
{
    const struct item *item;
    for (size_t i = 0; (item = definitions_at(definitions, kind, i)); i++)
        suggestion_offer(suggestion, item->name);
}

static int no_target(const struct entry *entry)
{
    struct suggestion suggestion = {.word = str_of(entry->name)};
    definitions_suggest(entry->definitions, entry->kind, &suggestion);
    return yaml_error(entry->error, entry->map, "there is no earlier %s '%s' to change%s",
                      kind_names[entry->kind], entry->name, suggestion_hint(&suggestion));
}

static int override(const struct entry *entry, struct item *item, const struct yaml *modes)
{
    static const char *const mode_names[] = {"replace", "append"};
    unsigned by_mode[2] = {0};
    if (modes->kind != YAML_MAP || !modes->count)
        return yaml_error(entry->error, modes, "'override' maps keys to append or replace");
    for (size_t i = 0; i < modes->count; i++) {
        const struct yaml *name = yaml_key(modes, i);
        struct suggestion suggestion = {.word = name->text};
        int key = find_key(entry, &suggestion), append = 0;
        if (key < 0)
            return yaml_error(entry->error, name, "'%s' cannot be overridden%s", name->text.ptr,
                              suggestion_hint(&suggestion));
        TRY(yaml_read_choice(modes, name->text.ptr, mode_names, key <= KEY_ITEMS ? 2 : 1, &append,
                             entry->error));
        by_mode[append] |= BIT(key);
    }
    unsigned mismatched = (by_mode[0] | by_mode[1]) ^ entry->keys;
    if (mismatched)
        return yaml_error(entry->error, modes, "'%s' must be both given and named under 'override'",
                          key_names[__builtin_ctz(mismatched)]);
    if (!item && by_mode[1] == entry->keys && entry->keys == BIT(KEY_EXCEPTIONS) &&
        !entry->definitions->has_all_files) {
        BUF_PUSH(&entry->definitions->early_exceptions, entry->map);
        return entry->definitions->early_exceptions.failed ? error_errno(entry->error, ENOMEM, "rules") : 0;
    }
    if (!item)
        return entry->kind != ITEM_RULE && by_mode[0] ? define(entry, NULL, false) : no_target(entry);
    TRY(set_keys(entry, item, by_mode[0], false));
    return set_keys(entry, item, by_mode[1], true);
}

static int apply_entry(struct entry *entry)
{
    const struct yaml *modes = yaml_get(entry->map, "override");
    const char *source = NULL;
    bool append = false;
    TRY(yaml_read_text(entry->map, kind_names[entry->kind], &entry->name, entry->error));
    TRY(yaml_read_text(entry->map, "source", &source, entry->error));
    TRY(yaml_read_bool(entry->map, "append", &append, entry->error));
    TRY(collect_keys(entry));
    struct item *item = definitions_find(entry->definitions, entry->kind, str_of(entry->name));
    bool foreign =
        entry->kind == ITEM_RULE && source && strcmp(source, "syscall") != 0 && strcmp(source, "gvisor") != 0;
    bool only_switches = entry->kind == ITEM_RULE && entry->keys == BIT(KEY_ENABLED);
    entry->definitions->changes++;
    if (modes && append)
        return yaml_error(entry->error, modes, "'override' cannot go with 'append: true'");
    if (!modes && !append && !only_switches)
        return define(entry, item, foreign);
    if (item && source && item->foreign != foreign)
        return yaml_error(entry->error, entry->map, "rule '%s' was defined with another source", entry->name);
    if (modes)
        return override(entry, item, modes);
    if (!item)
        return no_target(entry);
    unsigned keys =
        append ? entry->keys & (BIT(KEY_CONDITION) | BIT(KEY_EXCEPTIONS) | BIT(KEY_ITEMS)) : entry->keys;
    if (!keys)
        return yaml_error(entry->error, entry->map, "there is nothing here to append to %s", item->what);
    add_warning(&entry->definitions->warnings, entry->map,
                "this way of changing %s is deprecated; use 'override'", item->what);
    return set_keys(entry, item, keys, append);
}

static int check_engine_version(const struct yaml *version, struct error *error)
{
    struct str rest = version->text, part;
    int64_t numbers[3] = {0};
    size_t count = 0;
    while (count < COUNT(numbers) && str_split(&rest, '.', &part) && str_to_int(part, &numbers[count]) == 0)
        count++;
    if (rest.len || (count != 3 && (count != 1 || str_contains(version->text, STR(".")))))
        return yaml_error(error, version, "required_engine_version must be x.y.z or a whole number");
    if (count == 1 ? numbers[0] > ENGINE_MINOR_VERSION
                   : numbers[0] || numbers[1] > ENGINE_MINOR_VERSION ||
                         (numbers[1] == ENGINE_MINOR_VERSION && numbers[2]))
        return yaml_error(error, version, "the file needs rule engine %s, and this is 0.%d.0",
                          version->text.ptr, ENGINE_MINOR_VERSION);
    return 0;
}

static int check_plugins(struct definitions *definitions, const struct yaml *plugins, struct error *error)
{
    const struct yaml *plugin;
    YAML_FOREACH (plugin, plugins) {
        const struct yaml *name = yaml_get(plugin, "name");
        if (!name || !yaml_get(plugin, "version"))
            return yaml_error(error, plugin, "each required plugin needs a name and a version");
        if (!str_is(name->text, "container") && !str_is(name->text, "gvisor")) /* whose fields are built in */
            add_warning(&definitions->warnings, name,
                        "there is no plugin '%s'; rules for its source are skipped", name->text.ptr);
    }
    return 0;
}

static int read_entry(struct definitions *definitions, const struct yaml *map, struct error *error)
{
    if (map->kind == YAML_NULL)
        return 0;
    if (map->kind != YAML_MAP)
        return yaml_error(error, map, "expected a mapping that starts with 'rule:', 'macro:' or 'list:'");
    if (yaml_get(map, "required_engine_version"))
        return check_engine_version(yaml_get(map, "required_engine_version"), error);
    if (yaml_get(map, "required_plugin_versions"))
        return check_plugins(definitions, yaml_get(map, "required_plugin_versions"), error);
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++)
        if (yaml_get(map, kind_names[kind]))
            return apply_entry(
                &(struct entry){.definitions = definitions, .map = map, .kind = kind, .error = error});
    if (yaml_get(map, "policy")) {
        BUF_PUSH(&definitions->policies, map);
        return definitions->policies.failed ? error_errno(error, ENOMEM, "policies") : 0;
    }
    for (size_t i = 0; i < map->count; i++) {
        struct suggestion suggestion = {.word = yaml_key(map, i)->text};
        suggestion_offer(&suggestion, "policy");
        for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++)
            suggestion_offer(&suggestion, kind_names[kind]);
        if (suggestion.best)
            return yaml_error(error, yaml_key(map, i), "unknown key '%s'%s", suggestion.word.ptr,
                              suggestion_hint(&suggestion));
    }
    add_warning(&definitions->warnings, map,
                "this item is not a rule, macro, list or policy, and is ignored");
    return 0;
}

int definitions_read(struct definitions *definitions, const char *path, struct str source,
                     struct error *error)
{
    const struct yaml *documents, *document, *map;
    buf_clear(&definitions->touched);
    TRY(yaml_load(&definitions->arena, path, source, &documents, error));
    YAML_FOREACH (document, documents) {
        if (document->kind != YAML_LIST && document->kind != YAML_NULL)
            return yaml_error(error, document,
                              "a rule file is a list, with '- ' before each rule, macro or list");
        YAML_FOREACH (map, document)
            TRY(read_entry(definitions, map, error));
    }
    return 0;
}

int definitions_finish(struct definitions *definitions, struct error *error)
{
    definitions->has_all_files = true;
    for (size_t i = 0; i < BUF_COUNT(&definitions->early_exceptions, struct yaml *); i++)
        TRY(read_entry(definitions, BUF_ITEMS(&definitions->early_exceptions, const struct yaml *)[i],
                       error));
    return 0;
}

void definitions_done(struct definitions *definitions)
{
    buf_done(&definitions->early_exceptions);
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++) {
        buf_done(&definitions->items[kind]);
        map_done(&definitions->by_name[kind]);
    }
    buf_done(&definitions->warnings);
    buf_done(&definitions->touched);
    buf_done(&definitions->policies);
    buf_done(&definitions->oddly_named_lists);
    arena_done(&definitions->arena);
}
