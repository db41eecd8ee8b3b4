/* One side of a comparison, or one hole in an output: a field, or transformers applied to fields. */
#pragma once

#include "fields/field.h"

struct operand {
    struct str source;              /* as written */
    struct str name;                /* of the field or transformer; missing for a constant or a list */
    struct field_argument argument; /* in brackets; a constant's text */
    struct operand **inputs;
    size_t input_count;
    bool is_call;

    /* Set by operand_bind. */
    const struct field *field;
    const struct transformer *transformer;
    enum value_type type;
    enum shape shape;
    unsigned flags; /* of every field inside it */
};

struct value {
    size_t count;
    union scalar *items;
    union scalar only; /* where `items` points if there is one */
};

/* The results, for one event, of comparisons that several rules share. Each has a slot; the first stays
 * unknown. */
#define MEMO_SLOTS 256
enum { MEMO_UNKNOWN, MEMO_FAILS, MEMO_HOLDS };
struct memo {
    uint8_t results[MEMO_SLOTS];
};

struct evaluation {
    const struct event *event;
    struct arena *scratch;
    const struct host_names *names;
    const struct privacy *privacy; /* set when the value is to be shown, not matched */
    struct budget *budget;         /* optional. A comparison that it refuses does not hold. */
    struct memo *memo;             /* optional */
};

/* False if the value is missing. */
bool operand_evaluate(const struct operand *operand, const struct evaluation *evaluation, struct value *ret);
/* The same, and quicker, for a number that is a field of the event or its file. */
static inline bool operand_number(const struct operand *operand, const struct evaluation *evaluation,
                                  int64_t *ret)
{
    const struct field *field = operand->field;
    struct lookup lookup = {.event = evaluation->event,
                            .process = evaluation->event->process,
                            .argument = &operand->argument,
                            .scratch = evaluation->scratch,
                            .which = field->which};
    bool found = (field->subject == OF_EVENT || evaluation->event->file) && field->get(&lookup);
    *ret = lookup.result.number;
    return found;
}

/* The name to show for the address that a FIELD_HOST_NAME yielded, or missing. */
struct str operand_host_name(const struct operand *operand, const struct evaluation *evaluation,
                             const struct ip *address);
/* As an output shows it: "<NA>" if missing. */
void operand_add_text(const struct operand *operand, const struct evaluation *evaluation, struct buf *out);
json_t *operand_json(const struct operand *operand, const struct evaluation *evaluation);
/* Stands for the value, missing included. */
uint64_t operand_hash(const struct operand *operand, const struct evaluation *evaluation);

/* transformers.c */
struct transformer {
    const char *name;
    size_t least_inputs, most_inputs;
    /* Either changes each item of its one input, or makes one value from all of its inputs. */
    struct str (*map)(struct str text, struct arena *scratch);
    bool (*combine)(const struct operand *call, const struct value *inputs, struct arena *scratch,
                    struct value *ret);
    enum value_type type;
};

#define TRANSFORMER_INPUT_LIMIT 32

const struct transformer *transformer_find(struct str name);
void transformer_suggest(struct suggestion *suggestion);
