#include "base/units.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

/* Leaves room to add a duration to any time of this century. */
#define QUANTITY_MAX 3e18

struct unit {
    const char *names; /* in any letter case; the first is the one that we print */
    double scale;
};

/* Years and months are as long as systemd's. */
static const struct unit time_units[] = {
    {.names = "y yr year years", .scale = 365.25 * DAY},
    {.names = "mo month months", .scale = 365.25 / 12 * DAY},
    {.names = "w week weeks", .scale = 7.0 * DAY},
    {.names = "d day days", .scale = DAY},
    {.names = "h hr hrs hour hours", .scale = HOUR},
    {.names = "m min mins minute minutes", .scale = MINUTE},
    {.names = "s sec secs second seconds", .scale = SECOND},
    {.names = "ms msec", .scale = MILLISECOND},
    {.names = "us usec \xc2\xb5s \xce\xbcs", .scale = MICROSECOND},
    {.names = "ns nsec", .scale = 1},
    {.names = NULL},
};
#define LARGEST_PRINTED_TIME_UNIT 3

static const struct unit size_units[] = {
    {.names = "TB", .scale = 1e12},         {.names = "GB", .scale = 1e9},
    {.names = "MB", .scale = 1e6},          {.names = "kB", .scale = 1e3},
    {.names = "B  byte bytes", .scale = 1}, /* the empty name is among these */
    {.names = "PiB Pi P", .scale = 0x1p50}, {.names = "TiB Ti T", .scale = 0x1p40},
    {.names = "GiB Gi G", .scale = 0x1p30}, {.names = "MiB Mi M", .scale = 0x1p20},
    {.names = "KiB Ki K", .scale = 0x1p10}, {.names = NULL},
};

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_steady(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_cpu(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void clock_sleep(int64_t duration)
{
    nanosleep(TIMESPEC(duration), NULL);
}

static bool is_named(const struct unit *unit, struct str word)
{
    for (struct str rest = str_of(unit->names), name; str_split(&rest, ' ', &name);)
        if (name.len == word.len && strncasecmp(name.ptr, word.ptr, word.len) == 0)
            return true;
    return false;
}

/* Takes a number and its unit off `*cursor`. */
static int take_quantity(const char **cursor, const struct unit *units, double *ret)
{
    char *end;
    size_t digits = strspn(*cursor, "0123456789.");
    double number = strtod(*cursor, &end);
    if (!digits || end != *cursor + digits)
        return -EINVAL;
    end += strspn(end, " ");
    struct str word = {end, strcspn(end, " 0123456789.")};
    for (; units->names; units++)
        if (is_named(units, word)) {
            *cursor = end + word.len + strspn(end + word.len, " ");
            *ret = number * units->scale;
            return 0;
        }
    return -EINVAL;
}

static int parse_sum(struct str text, const struct unit *units, size_t most_terms, int64_t *ret)
{
    struct {
        char text[128];
    } copy;
    text = str_trim(text);
    if (!text.len || text.len >= sizeof copy.text)
        return -EINVAL;
    str_copy(copy.text, sizeof copy.text, text);
    double sum = 0, term;
    for (const char *cursor = copy.text; *cursor; sum += term)
        if (!most_terms-- || take_quantity(&cursor, units, &term) < 0)
            return -EINVAL;
    if (sum > QUANTITY_MAX)
        return -ERANGE;
    *ret = (int64_t)sum;
    return 0;
}

int duration_parse(struct str text, int64_t *ret)
{
    return parse_sum(str_is(text, "0") ? STR("0s") : text, time_units, 8, ret);
}

bool duration_has_capital_m(struct str text)
{
    for (size_t i = 1; i < text.len; i++)
        if (text.ptr[i] == 'M' && !isalpha((unsigned char)text.ptr[i - 1]) &&
            (i + 1 == text.len || !isalpha((unsigned char)text.ptr[i + 1])))
            return true;
    return false;
}

int size_parse(struct str text, int64_t *ret)
{
    return parse_sum(text, size_units, 1, ret);
}

static struct formatted format_time(int64_t time, bool local, const char *format, int digits)
{
    struct formatted out = {""};
    time = MAX(time, 0);
    time_t seconds = time / SECOND;
    struct tm fields;
    size_t len =
        strftime(out.text, sizeof out.text - 12, format, (local ? localtime_r : gmtime_r)(&seconds, &fields));
    snprintf(out.text + len, 12, ".%09d%s", (int)(time % SECOND), local ? "" : "Z");
    if (local)
        out.text[len + (digits ? (size_t)digits + 1 : 0)] = '\0';
    return out;
}

struct formatted time_rfc3339(int64_t time)
{
    return format_time(time, false, "%Y-%m-%dT%H:%M:%S", 9);
}

struct formatted time_local(int64_t time, const char *format, int digits)
{
    return format_time(time, true, format, digits);
}

/* In the first unit, of a list that descends to 1, that is no larger than the quantity. */
static struct formatted format_quantity(int64_t quantity, const struct unit *units)
{
    struct formatted out;
    while (units->scale > 1 && (double)quantity < units->scale)
        units++;
    double scaled = (double)quantity / units->scale;
    snprintf(out.text, sizeof out.text, scaled < 100 ? "%.3g%.*s" : "%.0f%.*s", scaled,
             (int)strcspn(units->names, " "), units->names);
    return out;
}

struct formatted duration_format(int64_t duration)
{
    return duration ? format_quantity(duration, time_units + LARGEST_PRINTED_TIME_UNIT)
                    : (struct formatted){"0s"};
}

/* A limit is shown as it was written. */
struct formatted size_format(int64_t bytes)
{
    static const struct unit binary_units[] = {
        {.names = "MiB", .scale = MIB}, {.names = "KiB", .scale = KIB}, {.names = "B", .scale = 1}};
    bool is_power_of_two = bytes > 0 && !(bytes & (bytes - 1));
    return format_quantity(bytes, is_power_of_two && bytes < 1024 * (int64_t)MIB ? binary_units : size_units);
}
