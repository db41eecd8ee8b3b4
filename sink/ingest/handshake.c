#include "ingest/handshake.h"

#define VERSION_FIELD 1

enum wire_type { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };

static bool take_varint(struct str *rest, uint64_t *ret)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && rest->len; shift += 7) {
        unsigned char byte = (unsigned char)rest->ptr[0];
        *rest = str_skip(*rest, 1);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *ret = number;
            return true;
        }
    }
    return false;
}

static bool skip_value(struct str *rest, enum wire_type type)
{
    uint64_t size = type == WIRE_32_BITS ? 4 : 8;
    if (type == WIRE_VARINT)
        return take_varint(rest, &size);
    bool sized = type == WIRE_BYTES ? take_varint(rest, &size) : type == WIRE_32_BITS || type == WIRE_64_BITS;
    if (!sized || size > rest->len)
        return false;
    *rest = str_skip(*rest, size);
    return true;
}

bool handshake_is_valid(struct str packet)
{
    uint64_t tag, version = 0;
    if (packet.len > HANDSHAKE_SIZE_LIMIT)
        return false;
    while (packet.len) {
        if (!take_varint(&packet, &tag) || tag >> 3 == 0)
            return false;
        enum wire_type type = tag & 7;
        bool taken = tag >> 3 == VERSION_FIELD ? type == WIRE_VARINT && take_varint(&packet, &version)
                                               : skip_value(&packet, type);
        if (!taken)
            return false;
    }
    return (uint32_t)version >= 1;
}
