/* The fields that conditions and outputs can name. Each family has its table in a file of its name. */
#pragma once

#include "base/arena.h"
#include "secrets/masks.h"
#include "track/sandbox.h"

enum value_type { VALUE_TEXT, VALUE_NUMBER, VALUE_PORT, VALUE_BOOL, VALUE_IP, VALUE_NET, VALUE_BYTES };
extern const char *const value_type_names[];

union scalar {
    struct str text;
    int64_t number;
    struct ip ip;
};

enum shape {
    SHAPE_ONE,
    SHAPE_LIST,
    SHAPE_ANY,  /* the ancestors: a comparison holds if it holds for any */
    SHAPE_ENDS, /* a socket's two ends: likewise, but != must hold for both */
};

enum field_flag {
    FIELD_TAKES_ARG = 1 << 0,
    FIELD_NEEDS_ARG = 1 << 1 | FIELD_TAKES_ARG,
    FIELD_INDEXED = 1 << 2 | FIELD_TAKES_ARG, /* the argument is a number */
    FIELD_LIST = 1 << 3,
    FIELD_ENDS = 1 << 4,
    FIELD_BY_TYPE = 1 << 5,  /* the event's type alone decides its value */
    FIELD_OF_OPENS = 1 << 6, /* so it does, for all but opens */
    FIELD_RESULT = 1 << 7,   /* has to wait for the call to return */
    FIELD_MASKED = 1 << 8,
    FIELD_ENVIRONMENT = 1 << 9,
    FIELD_NOT_STORED = 1 << 10,
    FIELD_BINARY_INFO = 1 << 11,
    FIELD_BINARY_HASH = 1 << 12,
    FIELD_HOST_NAME = 1 << 13, /* yields an address, which is compared with the addresses of names */
    FIELD_FILE_READ = 1 << 14,
    FIELD_REGEX_ARG = 1 << 15,
    FIELD_EVENT_ARG = 1 << 16,
    FIELD_DOTTED_ARG =
        1 << 17, /* though optional, its argument may follow a dot, as one that is needed may */
    FIELD_ANY_ITEM = 1 << 18 | FIELD_LIST,  /* any text operator applies, and holds if it does for any item */
    FIELD_MARK = 1 << 19 | FIELD_NEEDS_ARG, /* the argument's index is the hash of a mark's name */
    FIELD_DOMAIN = 1 << 20, /* letter case and a last dot do not matter in what it is compared with */
    FIELD_PEER_NAME =
        1 << 21 | FIELD_HOST_NAME | FIELD_DOMAIN, /* the witness's answers name that address too */
    FIELD_REMEMBERED = 1 << 22,  /* it is missing, or false, if what the tracker remembered has been lost */
    FIELD_FROM_ENGINE = 1 << 23, /* it is missing until the engine, or the API server, has been heard */
    FIELD_IN_OUTLINE = 1 << 24,  /* in an open, what outline_key covers decides its value */
};

/* What alone decides its value in a stored event, so that a search can test that before it builds one. */
enum field_source {
    FROM_EVENT,
    FROM_PROCESS,
    FROM_PATH,         /* it is one of the row's two strings, or is empty */
    FROM_PATH_OR_ENDS, /* the same, except for an IP socket */
};

/* Its part in an alert's exception, if it will be the same when the cause comes again. In order of use. */
enum exception_part {
    EXCEPT_NEVER,
    EXCEPT_WHO,
    EXCEPT_HOST,
    EXCEPT_ADDRESS, /* only if there is no host */
    EXCEPT_WHAT,
    EXCEPT_CONNECTION, /* its server's end, since the client's port changes */
    EXCEPT_COMMAND,    /* only if there is none of the last four, or the program is an interpreter */
    EXCEPT_PARENT,     /* likewise */
    EXCEPT_WHERE,
};

/* What a field is about, and so where it is missing. */
enum subject { OF_EVENT, OF_FILE, OF_PROCESS, OF_PARENT, OF_ANCESTOR, OF_SESSION_LEADER };

/* What stands in brackets after a field's name, in each form that the field's flags ask for. */
struct field_argument {
    struct str text;
    int64_t index;
    struct regex *regex;
};

struct lookup {
    const struct event *event;
    const struct process *process; /* the subject, if that is one */
    const struct field_argument *argument;
    struct arena *scratch;
    int which;   /* the field's own selector */
    size_t item; /* of a list, or which end */
    bool is_for_show;
    union scalar result;
};

struct field {
    const char *name;
    enum value_type type;
    enum subject subject;
    bool (*get)(struct lookup *lookup); /* NULL if gVisor cannot feed it */
    int which;
    unsigned flags;
    enum field_source source;
    enum exception_part exception;
    const char *help;
    /* If it has a fixed set of values, so that any other is a mistake. */
    struct choices {
        const char *const *names;
        size_t count;
    } choices;
};

#define CHOICES(array)                                                                                       \
    {                                                                                                        \
        .names = (array), .count = COUNT(array)                                                              \
    }

/* Each ends with a nameless entry. */
extern const struct field event_fields[], process_fields[], file_fields[], container_fields[], call_fields[],
    context_fields[], network_fields[], absent_fields[];

const struct field *field_find(struct str name);
/* Every field in turn; NULL past the last. */
const struct field *field_at(size_t i);

static inline bool field_has(const struct field *field, unsigned flag)
{
    return (field->flags & flag) == flag;
}

static inline bool yield_text(struct lookup *lookup, struct str text)
{
    lookup->result.text = text;
    return text.ptr != NULL;
}

static inline bool yield_number(struct lookup *lookup, int64_t number)
{
    lookup->result.number = number;
    return true;
}

/* Yields a copy, and frees the buffer. */
bool yield_buf(struct lookup *lookup, struct buf *buf);

/* arguments.c: evt.arg.NAME */
bool argument_is_known(struct str name);
/* Where we have the argument, and where the call has it, or may have, and gVisor does not report it. */
void argument_types(struct str name, struct type_set *present, struct type_set *unreported);
bool argument_get_text(struct lookup *lookup);
bool argument_get_number(struct lookup *lookup);
bool argument_get_all(struct lookup *lookup);
/* Reads names joined by '|', as evt.arg.flags prints them for an open. */
int open_flags_parse(struct str text, enum arch arch, int64_t *ret);
