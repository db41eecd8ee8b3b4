#include "secrets/encodings.h"

static int hex_value(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

static int base64_value(char c)
{
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    if (c == '+' || c == '-')
        return 62;
    return c == '/' || c == '_' ? 63 : -1;
}

const struct encoding encodings[ENCODING_COUNT] = {
    [ENCODING_HEX] = {.digit_bits = 4, .alignments = 2, .digit_value = hex_value},
    [ENCODING_BASE64] = {.digit_bits = 6, .alignments = 4, .digit_value = base64_value},
};

size_t encoding_run_length(const struct encoding *encoding, struct str text)
{
    size_t len = 0;
    while (len < text.len && encoding->digit_value(text.ptr[len]) >= 0)
        len++;
    return len;
}

struct str encoding_decode(const struct encoding *encoding, struct str digits, char *room)
{
    size_t len = 0;
    unsigned bits = 0, bit_count = 0;
    for (size_t i = 0; i < digits.len; i++) {
        bits = bits << encoding->digit_bits | (unsigned)encoding->digit_value(digits.ptr[i]);
        bit_count += encoding->digit_bits;
        if (bit_count >= CHAR_BIT) {
            bit_count -= CHAR_BIT;
            room[len++] = (char)(bits >> bit_count);
        }
    }
    return (struct str){room, len};
}
