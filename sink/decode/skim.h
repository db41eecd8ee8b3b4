/* Two points in three are raw entries or uses of a descriptor, which are a few numbers and seldom change
 * anything. One that is encoded in the plainest way is read in place, with nothing unpacked. */
#pragma once

#include "decode/point_shape.h"

/* Fills in all but `type` and `dropped`. False for any other message or encoding, which is protobuf-c's to
 * judge. */
bool skim(unsigned message, struct str body, struct point *ret, uint64_t *ret_sysno);
