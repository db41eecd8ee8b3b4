#include "secrets/values.h"

#include <ctype.h>

#define LONGEST_PLAIN_WORD 12

struct values *values_new(void)
{
    return values_ref(calloc(1, sizeof(struct values)));
}

struct values *values_ref(struct values *values)
{
    if (values)
        values->refs++;
    return values;
}

void values_unref(struct values *values)
{
    if (!values || --values->refs)
        return;
    map_free_values(&values->by_text);
    buf_done(&values->items);
    free(values);
}

static struct str place(char **room, struct str text)
{
    struct str placed = {*room, text.len};
    str_copy(*room, text.len + 1, text);
    *room += text.len + 1;
    return placed;
}

static void tame_name(char *name, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if (!isalnum((unsigned char)name[i]) && !strchr(" ._-/:@+", name[i] ? name[i] : '?'))
            name[i] = '_';
}

int values_add(struct values *values, const struct secret *model)
{
    struct str name = str_head(model->name, VALUE_NAME_LIMIT),
               source = str_head(model->source, VALUE_NAME_LIMIT);
    uint64_t key = hash_text(model->text);
    if (map_get(&values->by_text, key))
        return 0;
    if (model->text.len > VALUE_SIZE_LIMIT || values->by_text.count == VALUE_COUNT_LIMIT ||
        values->bytes + model->text.len > VALUE_BYTES_LIMIT)
        return -E2BIG;
    struct secret *value = malloc(sizeof *value + name.len + source.len + model->text.len + 3);
    if (!value || map_put(&values->by_text, key, value) < 0) {
        free(value);
        return -ENOMEM;
    }
    char *room = (char *)(value + 1);
    value->name = place(&room, name);
    tame_name((char *)(value + 1), name.len);
    value->source = place(&room, source);
    value->text = place(&room, model->text);
    value->secret_end = MIN(model->secret_end, model->text.len);
    value->secret_start = MIN(model->secret_start, value->secret_end);
    values->bytes += model->text.len;
    BUF_PUSH(&values->items, value);
    return values->items.failed ? -ENOMEM : 1;
}

bool values_have_marker_in(const struct values *values, struct str text)
{
    CLEANUP(map_done) struct map names = {0};
    struct value_list list = values_list(values);
    for (const char *at; text.len && (at = memmem(text.ptr, text.len, MARKER_START, strlen(MARKER_START)));) {
        struct str name = STR_NONE;
        text = str_skip(text, (size_t)(at - text.ptr) + strlen(MARKER_START));
        str_split(&(struct str){text.ptr, MIN(text.len, VALUE_NAME_LIMIT + 1)}, MARKER_END[0], &name);
        if (!names.count)
            for (size_t i = 0; i < list.count; i++)
                (void)map_put_number(&names, hash_text(list.items[i]->name), 1);
        if (map_get(&names, hash_text(name)))
            return true;
    }
    return false;
}

bool value_is_screenable(const struct secret *value)
{
    struct str text = value->text;
    size_t letters = text.len && isupper((unsigned char)text.ptr[0]);
    while (letters < text.len && islower((unsigned char)text.ptr[letters]))
        letters++;
    return value->secret_end - value->secret_start >= SHORTEST_VALUE &&
           (letters < text.len || letters > LONGEST_PLAIN_WORD);
}
