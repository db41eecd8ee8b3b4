/* The formats in which files keep secrets. */
#include <ctype.h>
#include <stdio.h>

#include "base/glob.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "secrets/finding.h"

#define JSON_DEPTH_LIMIT 32
#define SHORTEST_HASH 13

struct name {
    char text[VALUE_NAME_LIMIT + 1];
};

/* A file's path, or a variable's name, and then a key in it. */
static struct name name_of(struct str whole, struct str key)
{
    struct name name;
    key = str_skip(key, key.len - MIN(key.len, VALUE_NAME_LIMIT / 3));
    whole = str_skip(whole, whole.len - MIN(whole.len, VALUE_NAME_LIMIT - key.len - 1));
    snprintf(name.text, sizeof name.text, "%.*s%s%.*s", STR_ARG(whole), key.len ? " " : "", STR_ARG(key));
    return name;
}

struct setting_name {
    struct str whole, parent, key;
};

static void add_setting(struct finder *finder, struct setting_name name, struct str text)
{
    finding_in_text(finder, str_of(name_of(name.whole, name.key).text), text,
                    finding_is_secret_setting(finder, name.parent, name.key));
}

static void walk_json(struct finder *finder, struct setting_name name, json_t *value, unsigned depth)
{
    char digits[24];
    const char *inner;
    json_t *member;
    if (depth > JSON_DEPTH_LIMIT) {
        finder->has_doubt = true;
        return;
    }
    if (json_is_string(value))
        add_setting(finder, name, json_str(value));
    if (json_is_integer(value) && json_integer_value(value) > 9999) {
        snprintf(digits, sizeof digits, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        add_setting(finder, name, str_of(digits));
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        walk_json(finder, name, json_array_get(value, i), depth + 1);
    json_object_foreach (value, inner, member)
        walk_json(finder,
                  (struct setting_name){.whole = name.whole, .parent = name.key, .key = str_of(inner)},
                  member, depth + 1);
}

bool finding_in_json(struct finder *finder, struct str name, struct str text)
{
    JSON_AUTO json_t *document = json_parse(text);
    walk_json(finder, (struct setting_name){.whole = name}, document, 0);
    return json_is_object(document) || json_is_array(document);
}

static bool is_comment(struct str line)
{
    return str_starts(line, STR("#")) || str_starts(line, STR(";"));
}

/* NAME:HASH:..., where an old password file has several hashes with commas between. */
static bool read_password_file(struct finder *finder, struct str contents)
{
    bool is_understood = true;
    for (struct str line, user, field, hash; str_split(&contents, '\n', &line);) {
        if (!str_trim(line).len || is_comment(line))
            continue;
        is_understood &= memchr(line.ptr, ':', line.len) != NULL;
        str_split(&line, ':', &user);
        while (str_split(&line, ':', &field))
            while (str_split(&field, ',', &hash)) {
                hash = str_skip(hash, str_starts(hash, STR("!")));
                const char *dollar = memrchr(hash.ptr, '$', hash.len);
                if (hash.len >= SHORTEST_HASH || dollar)
                    finding_add_value(
                        finder, (struct secret){.name = str_of(name_of(finder->source, user).text),
                                                .text = hash,
                                                .secret_start = dollar ? (size_t)(dollar + 1 - hash.ptr) : 0,
                                                .secret_end = hash.len});
            }
    }
    return is_understood;
}

static struct str take_word(struct str *rest)
{
    struct str word;
    *rest = str_trim(*rest);
    size_t len = 0;
    if (str_starts(*rest, STR("\""))) {
        *rest = str_skip(*rest, 1);
        return str_split(rest, '"', &word) ? word : STR("");
    }
    while (len < rest->len && !isspace((unsigned char)rest->ptr[len]))
        len++;
    word = str_head(*rest, len);
    *rest = str_skip(*rest, len);
    return word;
}

static bool read_netrc(struct finder *finder, struct str contents)
{
    struct str machine = STR("default"), line;
    bool is_understood = true;
    for (struct str word; str_trim(contents).len;) {
        word = take_word(&contents);
        if (str_starts(word, STR("#")) && str_split(&contents, '\n', &line))
            finder->has_doubt |= str_contains(line, STR("password "));
        else if (str_is(word, "machine"))
            machine = take_word(&contents);
        else if (str_is(word, "password") || str_is(word, "login") || str_is(word, "account"))
            finding_in_text(finder, str_of(name_of(finder->source, machine).text), take_word(&contents),
                            str_is(word, "password"));
        else
            is_understood &= str_is(word, "default") || str_starts(word, STR("#"));
    }
    return is_understood;
}

/* HOST:PORT:DATABASE:USER:PASSWORD */
static bool read_pgpass(struct finder *finder, struct str contents)
{
    bool is_understood = true;
    for (struct str line, field = STR(""); str_split(&contents, '\n', &line);) {
        line = str_trim(line);
        if (!line.len || is_comment(line))
            continue;
        for (int i = 0; i < 4; i++)
            is_understood &= str_split(&line, ':', &field);
        finding_add(finder, str_of(name_of(finder->source, field).text), line);
    }
    return is_understood;
}

/* Less its quotes, or else any comment after it. */
static struct str bare_value(struct str text)
{
    text = str_trim(text);
    const char *end =
        text.len > 1 && strchr("\"'", text.ptr[0]) ? memrchr(text.ptr + 1, text.ptr[0], text.len - 1) : NULL;
    if (end)
        return str_skip(str_head(text, (size_t)(end - text.ptr)), 1);
    end = text.len ? memmem(text.ptr, text.len, " #", 2) : NULL;
    return end ? str_head(text, (size_t)(end - text.ptr)) : text;
}

/* KEY=VALUE or KEY: VALUE. False if the line is neither. */
static bool split_setting(struct str line, struct str *key, struct str *text)
{
    for (size_t at = 1; at < line.len; at++) {
        bool ends_key =
            line.ptr[at] == '=' || (line.ptr[at] == ':' && (at + 1 == line.len || line.ptr[at + 1] == ' '));
        if (!ends_key)
            continue;
        *key = bare_value(str_head(line, at));
        *text = bare_value(str_skip(line, at + 1));
        const char *space = memrchr(key->ptr, ' ', key->len); /* after `export`, or a list's dash */
        *key = space ? str_skip(*key, (size_t)(space + 1 - key->ptr)) : *key;
        return !str_contains(*key, STR("://")) && !(looks_random(*key) && text->len < 2); /* padded base64 */
    }
    return false;
}

/* Each KEY=VALUE among the words that follow the first: further variables, or a tag's attributes. */
static void read_assignments(struct finder *finder, struct str words)
{
    struct str key, subject = STR("");
    for (take_word(&words); str_split(&words, '=', &key) && words.len;) {
        struct str text = bare_value(take_word(&words));
        const char *space = memrchr(key.ptr, ' ', key.len);
        key = space ? str_skip(key, (size_t)(space + 1 - key.ptr)) : key;
        if (str_is(key, "key") || str_is(key, "name")) /* <add key="Password" value="..."/> */
            subject = text;
        else if (finding_is_secret_name(finder, key = str_is(key, "value") ? subject : key))
            add_setting(finder, (struct setting_name){.whole = finder->source, .key = key}, text);
    }
}

static void read_tags(struct finder *finder, struct str line)
{
    for (struct str text, tag; str_split(&line, '<', &text) && text.ptr;) {
        if (!str_split(&text, '>', &tag))
            continue;
        read_assignments(finder, tag);
        add_setting(finder, (struct setting_name){.whole = finder->source, .key = take_word(&tag)}, text);
    }
}

/* In YAML, the last key whose value is on the lines under it. */
struct block {
    struct str key;
    size_t indent;
    bool is_text;
};

/* Of an ini, env, YAML or XML file. */
static bool read_line(struct finder *finder, struct str whole_line, struct block *block)
{
    struct str line = str_trim(whole_line), key, text;
    size_t before = finder->found, indent = (size_t)(line.ptr - whole_line.ptr);
    bool was_comment = is_comment(line), is_item = str_starts(line, STR("- "));
    line = str_trim(str_skip(line, was_comment || is_item));
    if (!line.len || str_is(line, "---") || (str_starts(line, STR("[")) && str_ends(line, STR("]"))))
        return true;
    if (!was_comment && indent + is_item <= block->indent)
        *block = (struct block){0};
    if (str_starts(line, STR("<"))) {
        read_tags(finder, line);
        return true;
    }
    bool is_blocks_value = !was_comment && finding_is_secret_name(finder, block->key);
    if (!(is_blocks_value && block->is_text) && split_setting(line, &key, &text)) {
        /* A secret that has been commented out is one still; an explanation is not. */
        if (was_comment && memchr(text.ptr, ' ', text.len))
            return true;
        add_setting(finder, (struct setting_name){.whole = finder->source, .parent = block->key, .key = key},
                    text);
        read_assignments(finder, text);
        if (!was_comment && text.len <= 2 && (!text.len || strchr("|>", text.ptr[0])))
            *block = (struct block){.key = key, .indent = indent, .is_text = text.len > 0};
        return true;
    }
    finding_in_text(finder, finder->source, bare_value(line),
                    is_blocks_value || (!was_comment && looks_random(bare_value(line))));
    return was_comment || line.len <= 2 || finder->found > before || str_starts(line, STR("ssh-"));
}

static bool read_settings(struct finder *finder, struct str contents)
{
    struct block block = {0};
    bool is_understood = true;
    if (finding_in_json(finder, finder->source, contents))
        return true;
    while (contents.len)
        for (struct str text = finding_take_pem(finder, finder->source, &contents), line;
             str_split(&text, '\n', &line);)
            is_understood &= read_line(finder, line, &block);
    return is_understood;
}

static bool read_public_file(struct finder *finder, struct str contents)
{
    while (contents.len)
        finding_take_pem(finder, finder->source, &contents);
    return true;
}

/* Its name tells nothing, so one line may be a bare secret, whatever it looks like. */
static bool read_any_file(struct finder *finder, struct str contents)
{
    struct str line = str_trim(contents), key, text;
    bool is_document =
        memchr(line.ptr, '\n', line.len) || str_starts(line, STR("# ")) || str_starts(line, STR("{\""));
    if (is_document || (split_setting(line, &key, &text) && finding_is_secret_name(finder, key)))
        return read_settings(finder, contents);
    finding_in_text(finder, finder->source, line, true);
    return true;
}

/* The first with a pattern that fits the file's name reads it. */
static const struct {
    const char *patterns;
    bool (*read)(struct finder *finder, struct str contents);
} formats[] = {
    {.patterns = "shadow shadow- gshadow gshadow- opasswd .htpasswd", .read = read_password_file},
    {.patterns = "*netrc", .read = read_netrc},
    {.patterns = "*pgpass", .read = read_pgpass},
    {.patterns =
         "*.pub *.crt known_hosts* authorized_keys* namespace user username host hostname port database "
         "dbname region type provider name podname labels annotations",
     .read = read_public_file},
    {.patterns =
         ".*rc .env* *.env *.ini *.cfg *.conf *.cnf *.toml *.yml *.yaml *.json *.xml *.properties config",
     .read = read_settings},
    {.patterns = "*", .read = read_any_file},
};

bool finding_in_file(struct finder *finder, struct str contents)
{
    contents = str_skip_byte_order_mark(contents);
    /* Binary, or in another encoding. Whatever can be told of it is still worth hiding. */
    bool is_text = text_is_clean(contents);
    if (memchr(contents.ptr, '\0', contents.len))
        return false;
    for (size_t i = 0; i < COUNT(formats); i++)
        for (struct str rest = str_of(formats[i].patterns), pattern; str_split(&rest, ' ', &pattern);)
            if (glob_match(pattern, path_basename(finder->source), true))
                return formats[i].read(finder, contents) && is_text;
    return false;
}
