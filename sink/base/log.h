/* Messages for people. Control characters are escaped, so text from a sandbox cannot forge a line. */
#pragma once

#include "base/str.h"

/* Why a call failed, for its caller to show. It may span lines. */
struct error {
    char text[1024];
};

static inline int failure_of(int code)
{
    if (code > 0)
        return -code;
    return code < 0 ? code : -EIO;
}

void error_format(struct error *error, const char *format, ...) PRINTF(2);
/* These yield the negative errno to return. error_errno appends that errno's description. */
#define error_set(error, ...) (error_format((error), __VA_ARGS__), -EINVAL)
#define error_errno(...) failure_of(error_format_errno(__VA_ARGS__))
/* Returns `code`, which may have either sign. */
int error_format_errno(struct error *error, int code, const char *format, ...) PRINTF(3);
void error_prefix(struct error *error, const char *format, ...) PRINTF(2);

void log_info(const char *format, ...) PRINTF(1);
void log_warning(const char *format, ...) PRINTF(1);
void log_error(const char *format, ...) PRINTF(1);
void log_failure(const struct error *error);

/* From now on a line is dropped, and counted in the next one, when stderr cannot take it at once. */
void log_never_block(void);
