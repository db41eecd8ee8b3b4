#include "secrets/finding.h"

#include <ctype.h>
#include <sodium.h>

#include "base/path.h"
#include "secrets/shapes.h"

#define SHORTEST_RANDOM_WORD 20
#define NAME_LIMIT 256
/* Announced values can lie within each other, as in token=a?sig=b. Past this depth, each is taken to be
 * short. */
#define NESTING_LIMIT 4
#define DEEP_VALUE_LIMIT 64

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

/* How much of the start is letters, digits and `others`. */
static size_t span_of(struct str text, const char *others)
{
    size_t len = 0;
    while (len < text.len && (isalnum((unsigned char)text.ptr[len]) || is_among(text.ptr[len], others)))
        len++;
    return len;
}

static size_t span_until(struct str text, const char *ends)
{
    size_t len = 0;
    while (len < text.len && !is_among(text.ptr[len], ends))
        len++;
    return len;
}

static size_t count_of(struct str text, int (*is_wanted)(int c))
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += is_wanted((unsigned char)text.ptr[i]) != 0;
    return count;
}

bool looks_random(struct str text)
{
    return text.len >= SHORTEST_RANDOM_WORD && !count_of(text, isspace) && count_of(text, isdigit) &&
           count_of(text, isalpha) && !str_contains(text, STR("://"));
}

/* The length of the public start of a token with a well-known shape, or 0. */
static size_t public_prefix_of(struct str text)
{
#define AS_ITEM(prefix) {prefix, sizeof(prefix) - 1},
    static const struct str prefixes[] = {TOKEN_PREFIXES(AS_ITEM)};
    for (size_t i = 0; i < COUNT(prefixes) && text.len > SHORTEST_TOKEN_BODY; i++) {
        if (text.ptr[0] != prefixes[i].ptr[0] || !str_starts(text, prefixes[i]))
            continue;
        /* A JSON web token's first part is the same in many. */
        size_t len = str_is(prefixes[i], "eyJ") ? span_until(text, ".") + 1 : prefixes[i].len;
        struct str body = str_skip(text, len);
        bool is_words = !count_of(body, isdigit) && !count_of(body, isupper);
        return body.len >= SHORTEST_TOKEN_BODY && !is_words ? len : 0;
    }
    return 0;
}

void finding_add_value(struct finder *finder, struct secret value)
{
    value.source = finder->source;
    finder->found++;
    finder->has_unscreenable |= !value_is_screenable(&value);
    finder->on_value(finder->context, &value);
}

static bool is_placeholder(struct str text)
{
    static const char *const words[] = {"true", "false", "null", "none", "yes", "no", "0", "1",
                                        "{}",   "[]",    "|",    "|-",   ">",   ">-", "~"};
    bool is_reference = str_starts(text, STR("$")) && span_of(str_skip(text, 1), "_") == text.len - 1 &&
                        !count_of(text, islower);
    return !text.len || str_index(text, words, COUNT(words)) >= 0 || is_reference ||
           (str_starts(text, STR("${")) && str_ends(text, STR("}")));
}

void finding_add(struct finder *finder, struct str name, struct str text)
{
    if (!is_placeholder(text))
        finding_add_value(finder, (struct secret){.name = name,
                                                  .text = text,
                                                  .secret_start = public_prefix_of(text),
                                                  .secret_end = text.len});
}

/* Docker's and npm's files, and HTTP's Basic scheme, have USER:PASSWORD in base64. */
static void add_password_within(struct finder *finder, struct str name, struct str encoded)
{
    char bytes[KIB];
    size_t len;
    if (sodium_base642bin((unsigned char *)bytes, sizeof bytes, encoded.ptr, encoded.len, NULL, &len, NULL,
                          sodium_base64_VARIANT_ORIGINAL) < 0)
        return;
    struct str password = {bytes, len}, user;
    if (count_of(password, isgraph) == len && str_split(&password, ':', &user) && password.len)
        finding_add(finder, name, password);
}

/* `rest` follows a URL's "://". People do not always escape a slash in the password. */
static void add_url_secret(struct finder *finder, struct str name, struct str rest)
{
    const char *next = memmem(rest.ptr, MIN(rest.len, KIB), "://", strlen("://"));
    rest = str_head(rest, next ? (size_t)(next - rest.ptr) : KIB);
    struct str url = str_head(rest, span_until(rest, " \t\r\n\"'"));
    size_t user = span_until(url, ":/@"), host = span_until(url, "/");
    const char *at = memrchr(url.ptr, '@', host);
    struct str port = str_skip(str_head(url, host), user + 1);
    if (!at && count_of(port, isdigit) < port.len)
        at = memrchr(url.ptr, '@', url.len);
    if (!at || url.ptr[user] == '/')
        return;
    struct str password = str_skip(str_head(url, (size_t)(at - url.ptr)), user + 1);
    if (user >= SHORTEST_RANDOM_WORD && (password.len < SHORTEST_VALUE || str_is(password, "x-oauth-basic")))
        finding_add(finder, name, str_head(url, user));
    else
        finding_add(finder, name, password);
}

static bool starts_with_word(struct str text, const char *word)
{
    return text.len >= strlen(word) && strncasecmp(text.ptr, word, strlen(word)) == 0;
}

/* What announces a secret, within a longer text. Returns the length of a key's value, or 0. */
static size_t add_announced(struct finder *finder, struct str name, struct str text, bool is_deep)
{
    static const char *const schemes[] = {"bearer ", "basic "};
    static const char *const keys[] = {"password=", "pwd=",    "accountkey=", "sharedaccesskey=", "sig=",
                                       "token=",    "secret=", "api_key=",    "apikey="};
    for (size_t i = 0; i < COUNT(schemes); i++) {
        struct str word = starts_with_word(text, schemes[i]) ? str_skip(text, strlen(schemes[i])) : STR("");
        word = str_head(word, span_of(word, "+/=._~-"));
        if (word.len < SHORTEST_TOKEN_BODY)
            continue;
        finding_add(finder, name, word);
        add_password_within(finder, name, word);
    }
    for (size_t i = 0; i < COUNT(keys); i++) {
        if (!starts_with_word(text, keys[i]))
            continue;
        struct str rest = str_head(str_skip(text, strlen(keys[i])), is_deep ? DEEP_VALUE_LIMIT : KIB);
        struct str value = str_head(rest, span_until(rest, is_deep ? ";& \"'\n\t," : ";& \"'\n"));
        finding_add(finder, name, value);
        return value.len;
    }
    return 0;
}

static void add_those_within(struct finder *finder, struct str name, struct str text)
{
    for (size_t at = 0, token_end = 0, value_end = 0, depth = 0; at < text.len; at++) {
        struct str rest = str_skip(text, at);
        if (str_starts(rest, STR("://")))
            add_url_secret(finder, name, str_skip(rest, strlen("://")));
        if (!isalpha((unsigned char)rest.ptr[0]) || (at && isalnum((unsigned char)text.ptr[at - 1])))
            continue;
        depth = at < value_end ? depth : 0;
        size_t value = add_announced(finder, name, rest, depth >= NESTING_LIMIT);
        if (value && !depth++)
            value_end = at + value;
        if (at < token_end)
            continue;
        struct str token = str_head(rest, span_of(rest, str_starts(rest, STR("https://hooks")) ||
                                                                str_starts(rest, STR("https://discord"))
                                                            ? ":/._-"
                                                            : "._-"));
        token_end = at + token.len;
        if (public_prefix_of(token))
            finding_add(finder, name, token);
    }
}

/* Of a list, a cookie or a connection string: each that is more than a word or a host's name. */
static void add_pieces(struct finder *finder, struct str name, struct str text)
{
    while (text.len) {
        struct str piece = str_head(text, span_until(text, ";, "));
        text = str_skip(text, piece.len + 1);
        size_t key = span_until(piece, "=");
        piece = str_skip(piece, key + 2 < piece.len ? key + 1 : 0); /* base64 has its '=' last */
        if (piece.len >= SHORTEST_VALUE && count_of(piece, isdigit) && !str_contains(piece, STR("://")) &&
            (looks_random(piece) || span_until(piece, ".") == piece.len))
            finding_add(finder, name, piece);
    }
}

/* Of ${NAME:-DEFAULT}; any other text is returned as it is. */
static struct str default_of(struct str text)
{
    struct str rest = str_skip(text, strlen("${"));
    rest = str_skip(rest, span_of(rest, "_"));
    rest = str_skip(rest, str_starts(rest, STR(":")));
    bool has_default = str_starts(text, STR("${")) && rest.len > 1 && is_among(rest.ptr[0], "-=") &&
                       str_ends(rest, STR("}"));
    return has_default ? str_skip(str_head(rest, rest.len - 1), 1) : text;
}

void finding_in_text(struct finder *finder, struct str name, struct str text, bool is_secret)
{
    size_t before = finder->found;
    bool is_pem = str_contains(text, STR("-----BEGIN ")) && str_contains(text, STR("-----END "));
    text = default_of(str_trim(text));
    bool is_json = str_starts(text, STR("{")) && finding_in_json(finder, name, text);
    if (!is_json)
        for (struct str rest = text; rest.len;)
            add_those_within(finder, name, finding_take_pem(finder, name, &rest));
    if (is_pem || str_starts(text, STR("ssh-")))
        return;
    /* Of a URL, a document or a connection string, only the part that was found is secret. */
    bool is_compound = finder->found > before && span_until(text, ":; ") < text.len;
    if (is_secret && !is_compound) {
        finding_add(finder, name, text);
        add_password_within(finder, name, text);
    }
    if (is_secret && !is_json && span_until(text, ";, ") < text.len)
        add_pieces(finder, name, text);
    finder->has_doubt |= finder->found == before && !path_is_absolute(text) && looks_random(text);
}

/* In capitals, and with '_' between words. */
static struct str canonical_name(struct str name, char room[static 2 * NAME_LIMIT])
{
    size_t len = 0;
    name = str_skip(name, name.len - MIN(name.len, NAME_LIMIT));
    for (size_t i = 0; i < name.len; i++) {
        unsigned char c = (unsigned char)name.ptr[i];
        if (i && isupper(c) && islower((unsigned char)name.ptr[i - 1]))
            room[len++] = '_';
        room[len++] = (char)(isalnum(c) ? toupper(c) : '_');
    }
    return (struct str){room, len};
}

static bool fits_list(const struct finder *finder, enum reserved_list list, struct str name)
{
    char room[2 * NAME_LIMIT];
    return reserved_fits(finder->reserved, list, name) ||
           reserved_fits(finder->reserved, list, canonical_name(name, room));
}

bool finding_is_secret_name(const struct finder *finder, struct str name)
{
    return fits_list(finder, RESERVED_SECRET_VARIABLES, name) &&
           !fits_list(finder, RESERVED_PUBLIC_VARIABLES, name);
}

bool finding_is_secret_setting(const struct finder *finder, struct str parent, struct str key)
{
    bool is_plural = str_ends(parent, STR("s")) || str_ends(parent, STR("S"));
    return (fits_list(finder, RESERVED_SECRET_VARIABLES, key) ||
            (is_plural && finding_is_secret_name(finder, parent))) &&
           !fits_list(finder, RESERVED_PUBLIC_VARIABLES, key);
}

/* One, or several with colons between. Base64 can begin with a slash too. */
static bool is_path_list(struct str text)
{
    for (struct str path; str_split(&text, ':', &path);)
        if (!path_is_absolute(path) || span_of(path, "/._-") < path.len ||
            (count_of(path, isupper) && !memchr(path.ptr, '.', path.len)))
            return false;
    return true;
}

void finding_in_variable(struct finder *finder, struct str entry)
{
    struct str name, text = entry;
    if (!str_split(&text, '=', &name) || !text.len)
        return;
    bool names_key_files = finder->on_key_file && fits_list(finder, RESERVED_SECRET_VARIABLES, name);
    for (struct str rest = text, path;
         names_key_files && str_split(&rest, ':', &path) && path_is_absolute(path);)
        finder->on_key_file(finder->context, path);
    finding_in_text(finder, name, text, finding_is_secret_name(finder, name) && !is_path_list(text));
}
