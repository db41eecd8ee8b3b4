/* Runs another program to its end. */
#pragma once

#include "base/buf.h"
#include "base/log.h"

/* `argv` ends with NULL. What it prints is appended to `out`, which may be NULL. */
int child_run(const char *const *argv, int64_t timeout, struct buf *out, struct error *error);
