/* Takes the supervisor through its phases. */
#pragma once

#include "supervisor/context.h"

/* Loads the operator's files, and goes on from there on the loop, which it stops at the end. */
void lifecycle_begin(struct supervisor *supervisor);
