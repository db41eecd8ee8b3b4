/* Lists, macros and rules as the files define them, with overrides applied but nothing compiled. */
#pragma once

#include "base/map.h"
#include "kinds/reserved.h"
#include "language/condition.h"

#define RULES_ITEM_LIMIT 10000
#define BUILTIN "builtin:"
/* What ends a word of a condition, as far as the name of a list is concerned. */
#define LIST_NAME_BOUNDARIES " \t\n\v\f\r(),="

enum item_kind { ITEM_LIST, ITEM_MACRO, ITEM_RULE, ITEM_KIND_COUNT };

enum rule_key {
    KEY_CONDITION,
    KEY_OUTPUT,
    KEY_DESC,
    KEY_TAGS,
    KEY_EXCEPTIONS,
    KEY_EXAMPLES,
    KEY_ITEMS, /* these can be appended to */
    KEY_PRIORITY,
    KEY_ENABLED,
    KEY_WARN_EVTTYPES,
    KEY_SKIP_IF_UNKNOWN,
    KEY_CAPTURE,
    KEY_CAPTURE_DURATION,
    KEY_ACTION,
    KEY_COOLDOWN,
    KEY_WITHHOLD,
    KEY_TAINT,
    KEY_THRESHOLD,
    KEY_SEQUENCE,
    KEY_AUDIT,
    KEY_COOLDOWN_BY,
    KEY_MARK,
    KEY_UNMARK,
    KEY_COUNT
};
extern const char *const key_names[KEY_COUNT];

struct item {
    enum item_kind kind;
    const char *name, *what;
    const struct yaml *definition;
    size_t position, changed; /* by a count of definitions and changes */
    bool foreign;             /* a rule for another event source */
    bool is_reserved;         /* a list that the engine reads; a new definition of its name is another list */
    /* For each key, the mappings that gave it a value and appended to it, latest first. */
    const struct piece *holders[KEY_COUNT];
};

struct definitions {
    struct arena arena;
    struct buf items[ITEM_KIND_COUNT]; /* of pointers, in order of first definition */
    struct map by_name[ITEM_KIND_COUNT];
    const struct item *reserved[RESERVED_COUNT];
    size_t changes;
    struct buf oddly_named_lists; /* pointers to those whose names are not one word of a condition */
    struct buf touched;           /* pointers to the items that the latest file defined or changed */
    struct buf policies;          /* pointers to their mappings */
    struct buf early_exceptions;  /* likewise, of those whose rule had not been defined */
    bool has_all_files;
    struct buf warnings;
};

int definitions_read(struct definitions *definitions, const char *path, struct str source,
                     struct error *error);
/* After the last file. */
int definitions_finish(struct definitions *definitions, struct error *error);
void definitions_done(struct definitions *definitions);

static inline struct item *definitions_find(const struct definitions *definitions, enum item_kind kind,
                                            struct str name)
{
    return map_get(&definitions->by_name[kind], hash_text(name));
}

/* Offers the name of each item of that kind. */
void definitions_suggest(const struct definitions *definitions, enum item_kind kind,
                         struct suggestion *suggestion);

static inline struct item *definitions_at(const struct definitions *definitions, enum item_kind kind,
                                          size_t i)
{
    return i < BUF_COUNT(&definitions->items[kind], struct item *)
               ? BUF_ITEMS(&definitions->items[kind], struct item *)[i]
               : NULL;
}

/* The mapping that last set the key, or NULL. */
static inline const struct yaml *item_holder(const struct item *item, enum rule_key key)
{
    return item->holders[key] ? item->holders[key]->node : NULL;
}

/* Appends to `nodes` a pointer to each value of the key, earliest first, with lists opened out. */
void item_values(const struct item *item, enum rule_key key, struct buf *nodes);
void add_warning(struct buf *warnings, const struct yaml *node, const char *format, ...) PRINTF(3);
