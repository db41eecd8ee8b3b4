#include "fields/field.h"

const char *const value_type_names[] = {"text", "number", "port", "boolean", "address", "network", "bytes"};

static const struct field *const families[] = {event_fields, process_fields, file_fields,    container_fields,
                                               call_fields,  context_fields, network_fields, absent_fields};

const struct field *field_at(size_t i)
{
    for (size_t family = 0; family < COUNT(families); family++)
        for (const struct field *field = families[family]; field->name; field++)
            if (i-- == 0)
                return field;
    return NULL;
}

const struct field *field_find(struct str name)
{
    for (size_t family = 0; family < COUNT(families); family++)
        for (const struct field *field = families[family]; field->name; field++)
            if (strncmp(field->name, name.ptr, name.len) == 0 && !field->name[name.len])
                return field;
    return NULL;
}

bool yield_buf(struct lookup *lookup, struct buf *buf)
{
    struct str copy = buf->failed ? STR_NONE : arena_copy(lookup->scratch, buf_str(buf));
    buf_done(buf);
    return yield_text(lookup, copy);
}
