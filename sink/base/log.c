#include "base/log.h"

#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/text.h"

static _Atomic bool never_block;
static atomic_uint dropped_lines;

/* Declares `name`, holding the formatted arguments of the enclosing function. */
#define FORMAT_ARGUMENTS(name, format)                                                                       \
    struct error name;                                                                                       \
    va_list args;                                                                                            \
    va_start(args, format);                                                                                  \
    vsnprintf((name).text, sizeof(name).text, format, args);                                                 \
    va_end(args)

void error_format(struct error *error, const char *format, ...)
{
    FORMAT_ARGUMENTS(message, format);
    *error = message;
}

int error_format_errno(struct error *error, int code, const char *format, ...)
{
    FORMAT_ARGUMENTS(message, format);
    error_format(error, "%s: %s", message.text, strerror(abs(code)));
    return code;
}

void error_prefix(struct error *error, const char *format, ...)
{
    FORMAT_ARGUMENTS(prefix, format);
    error_format(error, "%s: %s", prefix.text, error->text);
}

void log_never_block(void)
{
    never_block = true;
}

static void write_lines(const char *level, struct str text, bool keep_newlines)
{
    struct pollfd out = {.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
    if (never_block && poll(&out, 1, 0) <= 0) {
        dropped_lines++;
        return;
    }
    CLEANUP(buf_done) struct buf lines = {0};
    unsigned dropped = atomic_exchange(&dropped_lines, 0);
    if (dropped)
        buf_printf(&lines, "sandwatch: warning: %u log lines were dropped\n", dropped);
    buf_printf(&lines, "sandwatch: %s", level);
    for (struct str line; str_split(&text, '\n', &line);) {
        text_add_printable(&lines, line);
        buf_puts(&lines, keep_newlines || !text.len ? "\n" : "\\n");
    }
    if (write(STDERR_FILENO, buf_text(&lines), lines.len) < 0)
        dropped_lines++;
}

void log_info(const char *format, ...)
{
    FORMAT_ARGUMENTS(message, format);
    write_lines("", str_of(message.text), false);
}

void log_warning(const char *format, ...)
{
    FORMAT_ARGUMENTS(message, format);
    write_lines("warning: ", str_of(message.text), false);
}

void log_error(const char *format, ...)
{
    FORMAT_ARGUMENTS(message, format);
    write_lines("error: ", str_of(message.text), false);
}

void log_failure(const struct error *error)
{
    write_lines("error: ", str_of(error->text), true);
}
