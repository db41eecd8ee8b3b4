/* The container's own files. Its tenant made them, and may be changing them. */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/ip.h"
#include "describe/description.h"
#include "runsc/container.h"

#define FILE_LIMIT (256 * KIB)
#define NAME_COUNT_LIMIT 128
#define NAME_LIMIT 32
#define RESOLVER_LIMIT 8
#define SEARCH_LIMIT 32
#define PINNED_NAME_LIMIT 256
#define HOST_NAME_LIMIT 253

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

/* The next before any comment; empty if there is none. */
static struct str take_word(struct str *line)
{
    *line = str_trim(*line);
    size_t len = 0;
    while (len < line->len && !strchr(" \t#;", line->ptr[len]))
        len++;
    struct str word = str_head(*line, len);
    *line = str_skip(*line, len);
    return word;
}

/* In lower case, and with no last dot. NULL unless it could be a host's. */
static json_t *name_of(struct str word)
{
    char name[HOST_NAME_LIMIT + 1];
    str_copy(name, sizeof name, str_head(word, word.len - str_ends(word, STR("."))));
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-")] ? json_string(name) : NULL;
}

static int parse_address(struct str word, struct ip *ret)
{
    struct str address = STR("");
    str_split(&word, '%', &address);
    return str_contains(address, STR("/")) ? -EINVAL : ip_parse(address, ret);
}

static void add_resolvers(json_t *facts, int root)
{
    CLEANUP(buf_done) struct buf text = {.limit = FILE_LIMIT};
    int64_t changed = read_beneath(root, "/etc/resolv.conf", &text);
    if (!changed)
        return;
    json_t *resolvers = json_array(), *search = json_array();
    for (struct str rest = buf_str(&text), line; str_split(&rest, '\n', &line);) {
        struct str key = take_word(&line);
        struct ip address;
        if (str_is(key, "nameserver") && json_array_size(resolvers) < RESOLVER_LIMIT &&
            parse_address(take_word(&line), &address) == 0)
            json_array_append_new(resolvers, json_string(ip_format(&address).text));
        for (struct str word; (str_is(key, "search") || str_is(key, "domain")) &&
                              json_array_size(search) < SEARCH_LIMIT && (word = take_word(&line)).len;)
            json_array_append_new(search, name_of(word));
    }
    json_put(facts, "resolvers", resolvers);
    json_put(facts, "search", search);
    json_put(facts, "resolvers_changed_ns", json_integer(changed));
}

/* Unspecified, loopback, or of IPv6's link or multicast. */
static bool is_local(const struct ip *address)
{
    uint8_t first = address->bytes[0];
    return first == 0 || (address->version == 4 ? first == 127 : first >= 0xfe);
}

/* By address, its names with a space between each. */
static void add_hosts(json_t *facts, int root)
{
    CLEANUP(buf_done) struct buf text = {.limit = FILE_LIMIT};
    JSON_AUTO json_t *hosts = json_object();
    int64_t changed = read_beneath(root, "/etc/hosts", &text);
    size_t count = 0;
    for (struct str rest = buf_str(&text), line, word; str_split(&rest, '\n', &line);) {
        struct ip address;
        if (parse_address(take_word(&line), &address) < 0 || is_local(&address))
            continue;
        struct formatted key = ip_format(&address);
        for (; count < PINNED_NAME_LIMIT && (word = take_word(&line)).len; count++) {
            JSON_AUTO json_t *name = name_of(word);
            const char *others = json_string_value(json_object_get(hosts, key.text));
            if (name)
                json_object_set_new(
                    hosts, key.text,
                    json_sprintf("%s%s%s", others ? others : "", others ? " " : "", json_string_value(name)));
        }
    }
    if (!json_object_size(hosts))
        return;
    json_put(facts, "hosts", STEAL(hosts));
    json_put(facts, "hosts_changed_ns", json_integer(changed));
}

void description_add_files(json_t *facts, int root)
{
    json_put(facts, "users", read_names(root, "/etc/passwd"));
    json_put(facts, "groups", read_names(root, "/etc/group"));
    add_resolvers(facts, root);
    add_hosts(facts, root);
}
