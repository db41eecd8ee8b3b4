#include "base/units.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

/* Leaves room to add a duration to any time of this century. */
#define QUANTITY_MAX 3e18

struct unit {
    const char *name;
    double scale;
};

static const struct unit time_units[] = {
    {"w", 7.0 * DAY}, {"d", DAY},          {"h", HOUR},         {"m", MINUTE}, {"min", MINUTE},
    {"s", SECOND},    {"ms", MILLISECOND}, {"us", MICROSECOND}, {"ns", 1},     {NULL, 0},
};

static const struct unit size_units[] = {
    {"TB", 1e12},    {"GB", 1e9},     {"MB", 1e6},     {"kB", 1e3},     {"B", 1},
    {"TiB", 0x1p40}, {"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}, {"T", 0x1p40},
    {"G", 0x1p30},   {"M", 0x1p20},   {"K", 0x1p10},   {"", 1},         {NULL, 0},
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

void clock_sleep(int64_t duration)
{
    nanosleep(TIMESPEC(duration), NULL);
}

/* Takes a number and its unit off `*cursor`. */
static int take_quantity(const char **cursor, const struct unit *units, double *ret)
{
    char *end;
    size_t digits = strspn(*cursor, "0123456789.");
    double number = strtod(*cursor, &end);
    if (!digits || end != *cursor + digits)
        return -EINVAL;
    end += *end == ' ';
    size_t letters = 0;
    while (isalpha((unsigned char)end[letters]))
        letters++;
    for (; units->name; units++)
        if (strlen(units->name) == letters && strncasecmp(units->name, end, letters) == 0) {
            *cursor = end + letters;
            *ret = number * units->scale;
            return 0;
        }
    return -EINVAL;
}

static int parse_sum(struct str text, const struct unit *units, size_t most_terms, int64_t *ret)
{
    struct formatted copy;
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

int size_parse(struct str text, int64_t *ret)
{
    return parse_sum(text, size_units, 1, ret);
}

int time_parse(struct str text, int64_t now, int64_t *ret)
{
    int64_t ago = 0, fraction = 0;
    if (str_is(text, "now") || duration_parse(text, &ago) == 0) {
        *ret = now - ago;
        return 0;
    }
    char copy[64];
    str_copy(copy, sizeof copy, text);
    struct tm fields = {.tm_isdst = -1}, zone = {0};
    const char *rest = strptime(copy, "%Y-%m-%d", &fields);
    if (rest && *rest && strchr("Tt ", *rest))
        rest = strptime(rest + 1, "%H:%M", &fields);
    if (rest && *rest == ':')
        rest = strptime(rest + 1, "%S", &fields);
    if (rest && *rest == '.')
        for (int64_t weight = SECOND / 10; isdigit((unsigned char)*++rest); weight /= 10)
            fraction += weight * (*rest - '0');
    bool zoned = rest && *rest;
    if (zoned)
        rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &zone);
    if (!rest || *rest || fields.tm_year < 70 || fields.tm_year > 250)
        return -EINVAL;
    int day = fields.tm_mday;
    int64_t seconds = zoned ? timegm(&fields) - zone.tm_gmtoff : mktime(&fields);
    if (fields.tm_mday != day)
        return -EINVAL; /* such as February 30 */
    *ret = seconds * SECOND + fraction;
    return 0;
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
    snprintf(out.text, sizeof out.text, scaled < 100 ? "%.3g%s" : "%.0f%s", scaled, units->name);
    return out;
}

struct formatted duration_format(int64_t duration)
{
    return duration ? format_quantity(duration, time_units + 1) : (struct formatted){"0s"};
}

struct formatted size_format(int64_t bytes)
{
    return format_quantity(bytes, size_units);
}
