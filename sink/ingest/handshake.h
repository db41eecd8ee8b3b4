/* The first packet on a connection. Root answers it, and so reads it without a protobuf library. */
#pragma once

#include "base/str.h"

#define HANDSHAKE_SIZE_LIMIT KIB
/* Handshake{version: 1} */
#define HANDSHAKE_REPLY STR("\x08\x01")

/* Whether it is a protobuf message whose field 1, the version, is at least 1. */
bool handshake_is_valid(struct str packet);
