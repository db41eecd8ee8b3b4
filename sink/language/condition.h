/* Conditions: parsed into trees, bound to fields, then evaluated against events. */
#pragma once

#include "language/operand.h"

#define CONDITION_DEPTH_LIMIT 100
/* Nodes in one condition, with macros expanded. */
#define CONDITION_WEIGHT_LIMIT 50000
#define CONDITION_TEXT_LIMIT MIB
#define CONSTANT_LIMIT 255
#define REGEX_COUNT_LIMIT 4096
#define REGEX_BYTES_LIMIT (32 * MIB)

/* Text in the rule language, and the YAML scalars that it was put together from. */
struct origin {
    const char *what; /* such as "rule 'x'" */
    struct str text;
    const struct piece {
        const struct yaml *node;
        const struct piece *earlier;
    } * pieces;
};

/* Says where in the file `culprit`, a part of the origin's text, stands, and points at it with a caret. */
void origin_format_error(const struct origin *origin, struct str culprit, struct error *error,
                         const char *format, ...) PRINTF(4);
#define origin_error(...) (origin_format_error(__VA_ARGS__), -EINVAL)

enum comparator {
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS_OR_EQUAL,
    OP_LESS,
    OP_GREATER_OR_EQUAL,
    OP_GREATER,
    OP_CONTAINS,
    OP_ICONTAINS,
    OP_STARTSWITH,
    OP_ENDSWITH,
    OP_BCONTAINS,
    OP_BSTARTSWITH,
    OP_GLOB,
    OP_IGLOB,
    OP_REGEX,
    OP_IN,
    OP_INTERSECTS,
    OP_PMATCH,
    OP_EXISTS,
    OP_COUNT
};
enum quantifier { ANY_OF, ALL_OF, ONE_OF, QUANTIFIER_COUNT };
extern const char *const comparator_names[OP_COUNT], *const quantifier_names[QUANTIFIER_COUNT];

struct constant {
    union scalar value;
    struct str source;
    bool quoted;
    uint16_t plain_head, plain_tail; /* of a glob */
    struct regex *regex;
};

enum node_kind { NODE_AND, NODE_OR, NODE_NOT, NODE_MACRO, NODE_COMPARE };

struct node {
    enum node_kind kind;
    enum comparator comparator;
    enum quantifier quantifier;
    bool has_quantifier, bound;
    bool is_plain_number; /* operand_number against one constant */
    size_t count;         /* of children or constants */
    struct node **children;
    struct constant *constants;
    struct operand *left, *right;
    uint64_t lengths;             /* a bit for each length, modulo 64, among the texts of an `in` */
    uint64_t *needed_bytes;       /* for each pattern of a long list: see glob_bytes_needed */
    const struct type_set *types; /* if the event's type alone decides: the types for which it holds */

    uint8_t memo_slot; /* 0 if it has none */
    const struct origin *origin;
    struct str source;
    uint32_t weight, depth;
    unsigned flags; /* of every field inside it */
};

/* Owns all that is parsed and bound with it. */
struct language {
    struct arena arena;
    struct map regexes; /* by pattern */
    size_t regex_bytes;
    struct buf host_names;
    struct buf *warnings; /* lines of "FILE:LINE: text"; may be NULL */
    struct map groups;    /* those that condition_specialise has made */
    bool resolves_names;
    bool binds_output;     /* where an argument that we do not know is only missing */
    bool met_unknown_name; /* the last failure to bind was an unknown field or event type */
};

void language_done(struct language *language);

/* Finds a macro's tree, or offers the names that it knows. */
typedef struct node *macro_finder(void *context, struct str name, struct suggestion *suggestion);

int condition_parse(struct language *language, const struct origin *origin, struct node **ret,
                    struct error *error);
/* Parses an operand at the start of `text`, which is within the origin. `source` tells how far it went. */
int operand_parse(struct language *language, const struct origin *origin, struct str text,
                  struct operand **ret, struct error *error);
/* Links the tree to the macros that it names, and weighs it. */
int condition_link(struct node *node, macro_finder *find, void *context, struct error *error);
int condition_bind(struct language *language, struct node *node, struct error *error);
int operand_bind(struct language *language, const struct origin *origin, struct operand *operand,
                 struct error *error);

bool condition_holds(const struct node *node, const struct evaluation *evaluation);
/* Whether it would hold for any value of the remembered fields that have none now. */
bool condition_holds_whatever_was_lost(const struct node *node, const struct evaluation *evaluation);
/* The order in which the texts of an `in` are kept. */
int constant_order(const void *a, const void *b);
/* Appends the tree, each line marked with whether it held, and the values that were compared. */
void condition_explain(const struct node *node, const struct evaluation *evaluation,
                       const struct privacy *privacy, struct buf *out);
