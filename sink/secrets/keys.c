/* Private keys in PEM. A key's body also holds its public key, which must not be hidden wherever it appears.
 */
#include <ctype.h>
#include <sodium.h>

#include "secrets/finding.h"

#define BEGIN "-----BEGIN "
#define END "-----END "
#define DASHES "-----"
#define OPENSSH_MAGIC "openssh-key-v1"
#define PUBLIC_TAIL 32
#define DER_HEADER_LIMIT 48
#define SMALL_KEY_LIMIT 256

/* The text before `part`, which is taken off `rest` along with that. */
static struct str take_until(struct str *rest, const char *part)
{
    const char *at = rest->len ? memmem(rest->ptr, rest->len, part, strlen(part)) : NULL;
    struct str before = at ? str_head(*rest, (size_t)(at - rest->ptr)) : *rest;
    *rest = str_skip(*rest, before.len + strlen(part));
    return before;
}

static size_t big_endian(struct str bytes)
{
    size_t number = 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | (unsigned char)bytes.ptr[i];
    return number;
}

static struct str take_ssh_string(struct str *rest)
{
    struct str string = str_head(str_skip(*rest, 4), big_endian(str_head(*rest, 4)));
    *rest = str_skip(*rest, 4 + string.len);
    return string;
}

/* Three names, a count and the public key; then two checks, the public key's fields again, and the secret. An
 * Ed25519 key ends with its public half once more. */
static struct str secret_of_openssh(struct str key)
{
    struct str rest = str_skip(key, sizeof OPENSSH_MAGIC);
    for (int i = 0; i < 3; i++)
        take_ssh_string(&rest);
    rest = str_skip(rest, 4);
    struct str public = take_ssh_string(&rest), secret = str_skip(take_ssh_string(&rest), 8 + public.len);
    const char *again = public.len >= PUBLIC_TAIL ? memmem(secret.ptr, secret.len,
                                                           public.ptr + public.len - PUBLIC_TAIL, PUBLIC_TAIL)
                                                  : NULL;
    return again ? str_head(secret, (size_t)(again - secret.ptr)) : secret;
}

/* A curve's secret is its first octet string of a scalar's size. RSA's is all that follows the modulus. */
static struct str secret_of_der(struct str key)
{
    for (size_t at = 4; at + 4 < MIN(key.len, DER_HEADER_LIMIT); at++) {
        size_t header = big_endian(str_head(str_skip(key, at), 2));
        if (key.len < SMALL_KEY_LIMIT && (header == 0x0420 || header == 0x0430 || header == 0x0442))
            return str_head(str_skip(key, at + 2), header & 0xff);
        if (header == 0x0282)
            return str_skip(key, at + 4 + big_endian(str_head(str_skip(key, at + 2), 2)));
    }
    return key;
}

/* Without its headers, such as Proc-Type, and whatever breaks its lines. */
static void add_base64_of(struct str body, struct buf *out)
{
    for (struct str line; str_split(&body, '\n', &line);)
        for (size_t i = memchr(line.ptr, ':', line.len) ? line.len : 0; i < line.len; i++) {
            if (line.ptr[i] == '\\')
                i += i + 1 < line.len && isalpha((unsigned char)line.ptr[i + 1]);
            else if (isalnum((unsigned char)line.ptr[i]) || strchr("+/=", line.ptr[i]))
                buf_add_char(out, line.ptr[i]);
        }
}

static void add_key(struct finder *finder, struct str name, struct str body)
{
    CLEANUP(buf_done) struct buf text = {0};
    char bytes[VALUE_SIZE_LIMIT];
    struct str key = {bytes, 0};
    add_base64_of(body, &text);
    struct secret value = {.name = name, .text = buf_str(&text), .secret_end = text.len};
    if (sodium_base642bin((unsigned char *)bytes, sizeof bytes, buf_text(&text), text.len, NULL, &key.len,
                          NULL, sodium_base64_VARIANT_ORIGINAL) == 0) {
        struct str secret = str_starts(key, STR(OPENSSH_MAGIC)) ? secret_of_openssh(key) : secret_of_der(key);
        if (secret.len >= PUBLIC_TAIL) {
            value.secret_start = (size_t)(secret.ptr - bytes) * 4 / 3;
            value.secret_end = (size_t)(secret.ptr + secret.len - bytes) * 4 / 3;
        }
    }
    if (text.len)
        finding_add_value(finder, value);
}

struct str finding_take_pem(struct finder *finder, struct str name, struct str *rest)
{
    struct str before = take_until(rest, BEGIN), ahead = *rest;
    if (!str_contains(take_until(&ahead, BEGIN), STR(END))) {
        finder->has_doubt |= rest->len > 0;
        return before;
    }
    struct str kind = take_until(rest, DASHES), body = take_until(rest, END);
    take_until(rest, DASHES);
    if (str_contains(kind, STR("PRIVATE")))
        add_key(finder, name, body);
    else if (kind.len && !str_contains(kind, STR("PUBLIC")) && !str_contains(kind, STR("CERTIFICATE")))
        finder->has_doubt = true;
    return before;
}
