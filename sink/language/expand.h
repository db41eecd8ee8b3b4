/* Lists and exceptions work on a condition's text, before it is parsed, exactly as they do in Falco. */
#pragma once

#include "language/definitions.h"

/* Lists' texts, each worked out when it is first needed. */
struct expanded_lists {
    const struct definitions *definitions;
    struct arena *arena;
    struct map texts;        /* by the item's position */
    struct map uses;         /* by an item's position, a struct use */
    const struct item *user; /* whose text is in hand; NULL while no uses are to be noted */
};

/* Each list, macro or rule that names an item. */
struct use {
    const struct item *user;
    const struct use *next;
};

/* -ENOMEM at the arena's limit. */
int lists_note_use(struct expanded_lists *lists, const struct item *used, const struct item *user);

int list_expand(struct expanded_lists *lists, const struct item *list, struct str *ret, struct error *error);
/* Puts each list's items in place of its name. The text fails if it grows past its limit. */
int lists_substitute(struct expanded_lists *lists, struct buf *text, struct error *error);
/* Appends " and not ..." for each of the rule's exceptions that has values, and to `fields`, as pointers to
 * YAML nodes, the fields that they name. */
int exceptions_expand(const struct item *rule, struct buf *text, struct buf *fields, struct error *error);
