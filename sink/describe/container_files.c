/* The container's own files. Its tenant made them, and may be changing them. */
#include <fcntl.h>
#include <stdio.h>

#include "base/ip.h"
#include "describe/description.h"
#include "runsc/container.h"

#define FILE_LIMIT (256 * KIB)
#define NAME_COUNT_LIMIT 128
#define NAME_LIMIT 32
#define RESOLVER_LIMIT 8

/* Returns when the file last changed, or 0. */
static int64_t read_beneath(int root, const char *path, struct buf *out)
{
    CLEANUP(closep) int fd = container_open(root, str_of(path), O_PATH);
    int64_t changed;
    return container_read(fd, out, &changed) < 0 ? 0 : changed;
}

/* From lines of NAME:PASSWORD:NUMBER, the first name of each number but root's. */
static json_t *read_names(int root, const char *path)
{
    CLEANUP(buf_done) struct buf text = {.limit = FILE_LIMIT};
    json_t *names = json_object();
    read_beneath(root, path, &text);
    for (struct str rest = buf_str(&text), line;
         json_object_size(names) < NAME_COUNT_LIMIT && str_split(&rest, '\n', &line);) {
        struct str name, field;
        int64_t number;
        char key[24];
        if (!str_split(&line, ':', &name) || !str_split(&line, ':', &field) ||
            !str_split(&line, ':', &field) || str_to_int(field, &number) < 0 || number <= 0)
            continue;
        snprintf(key, sizeof key, "%" PRId64, number);
        if (!json_object_get(names, key))
            json_object_set_new(names, key, json_text(str_head(name, NAME_LIMIT)));
    }
    return names;
}

static void add_resolvers(json_t *facts, int root)
{
    CLEANUP(buf_done) struct buf text = {.limit = FILE_LIMIT};
    int64_t changed = read_beneath(root, "/etc/resolv.conf", &text);
    if (!changed)
        return;
    json_t *resolvers = json_array();
    for (struct str rest = buf_str(&text), line;
         json_array_size(resolvers) < RESOLVER_LIMIT && str_split(&rest, '\n', &line);) {
        struct str value = str_trim(str_skip(line, strlen("nameserver")));
        struct ip address;
        /* Each line is followed by a newline or the buffer's NUL. */
        if (str_starts(line, STR("nameserver")) &&
            ip_parse(str_head(value, strcspn(value.ptr, " \t\r\n#;%/")), &address) == 0)
            json_array_append_new(resolvers, json_string(ip_format(&address).text));
    }
    json_put(facts, "resolvers", resolvers);
    json_put(facts, "resolvers_changed_ns", json_integer(changed));
}

void description_add_files(json_t *facts, int root)
{
    json_put(facts, "users", read_names(root, "/etc/passwd"));
    json_put(facts, "groups", read_names(root, "/etc/group"));
    add_resolvers(facts, root);
}
