#include "base/moment.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/single_threaded.h>

#include "base/units.h"

#define LAST_SECOND INT64_C(5700000000) /* in 2150 */
#define ZONE_FOLDER "/usr/share/zoneinfo/"

struct moment {
    struct tm fields;
    bool has_date;
    int days_from_today;
    int64_t fraction;
    int64_t length; /* of its smallest part; 0 if there is no time of day */
};

static const char *take_fraction(const char *rest, int64_t *ret)
{
    *ret = 0;
    if (*rest == '.')
        for (int64_t weight = SECOND / 10; isdigit((unsigned char)*++rest); weight /= 10)
            *ret += weight * (*rest - '0');
    return rest;
}

static int parse_epoch(const char *digits, int64_t *ret)
{
    size_t len = strspn(digits, "0123456789");
    int64_t seconds, fraction;
    if (str_to_int((struct str){digits, len}, &seconds) < 0 || seconds > LAST_SECOND ||
        *take_fraction(digits + len, &fraction))
        return -EINVAL;
    *ret = seconds * SECOND + fraction;
    return 0;
}

/* Each `take` returns what follows, or `text` itself if that does not start with one. */
static const char *take_day(const char *text, struct moment *moment)
{
    static const char *const names[] = {"yesterday", "today", "tomorrow"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strncasecmp(text, names[i], strlen(names[i])) == 0) {
            moment->days_from_today = (int)i - 1;
            return text + strlen(names[i]);
        }
    struct tm fields = {0};
    const char *rest = strptime(text, isalpha((unsigned char)*text) ? "%a %Y-%m-%d" : "%Y-%m-%d", &fields);
    if (!rest)
        return text;
    moment->has_date = true;
    moment->fields = fields;
    return rest + (*rest == 'T' || *rest == 't');
}

static const char *take_time_of_day(const char *text, struct moment *moment)
{
    struct tm fields = moment->fields;
    const char *rest = strptime(text, " %H:%M", &fields);
    bool has_seconds = rest && *rest == ':';
    if (has_seconds)
        rest = strptime(rest + 1, "%S", &fields);
    if (!rest)
        return text;
    moment->length = has_seconds ? SECOND : MINUTE;
    if (*rest == '.')
        moment->length = 1;
    moment->fields = fields;
    return take_fraction(rest, &moment->fraction);
}

/* In the local zone, unless there is an offset. */
static int resolve(struct moment moment, const long *offset, int64_t now, int64_t *ret)
{
    struct tm *fields = &moment.fields;
    if (!moment.has_date) {
        struct tm today;
        time_t seconds = now / SECOND + (offset ? *offset : 0);
        (offset ? gmtime_r : localtime_r)(&seconds, &today);
        fields->tm_year = today.tm_year;
        fields->tm_mon = today.tm_mon;
        fields->tm_mday = today.tm_mday + moment.days_from_today;
    }
    int day = fields->tm_mday;
    fields->tm_isdst = -1;
    if (fields->tm_year < 70 || fields->tm_year > 250)
        return -EINVAL;
    int64_t seconds = offset ? timegm(fields) - *offset : mktime(fields);
    if (moment.has_date && fields->tm_mday != day)
        return -EINVAL; /* such as February 30 */
    *ret = seconds * SECOND + moment.fraction;
    return 0;
}

/* libc has one zone for the whole process, so the console's threads cannot do this. */
static int resolve_in_named_zone(struct moment moment, const char *zone, int64_t now, int64_t *ret)
{
    char path[sizeof ZONE_FOLDER + 128];
    snprintf(path, sizeof path, ZONE_FOLDER "%s", zone);
    if (!__libc_single_threaded && strchr(zone, '/'))
        return -EOPNOTSUPP;
    if (!strchr(zone, '/') || strchr(zone, '.') || access(path, R_OK) < 0)
        return -EINVAL;
    const char *current = getenv("TZ");
    CLEANUP(freep) char *before = current ? strdup(current) : NULL;
    setenv("TZ", zone, true);
    tzset();
    int r = resolve(moment, NULL, now, ret);
    if (before)
        setenv("TZ", before, true);
    else
        unsetenv("TZ");
    tzset();
    return r;
}

static int resolve_in_zone(struct moment moment, const char *zone, int64_t now, int64_t *ret)
{
    struct tm parsed = {0};
    tzset();
    if (str_index(str_of(zone), (const char *[]){"z", "utc", "gmt"}, 3) >= 0)
        return resolve(moment, &(long){0}, now, ret);
    if (!*zone || strcmp(zone, tzname[0]) == 0 || strcmp(zone, tzname[1]) == 0)
        return resolve(moment, NULL, now, ret);
    const char *rest = strptime(zone, "%z", &parsed);
    if (rest && !*rest)
        return resolve(moment, &parsed.tm_gmtoff, now, ret);
    return resolve_in_named_zone(moment, zone, now, ret);
}

static void move_to_end(struct moment *moment)
{
    if (!moment->length) {
        moment->fields.tm_hour = 23;
        moment->fields.tm_min = 59;
    }
    moment->fraction += (moment->length ? moment->length : MINUTE) - 1;
}

static int parse(struct str text, int64_t now, bool wants_end, int64_t *ret)
{
    struct moment moment = {0};
    char copy[128];
    int64_t ago = 0;
    text = str_trim(text);
    struct str span = str_ends(text, STR(" ago")) ? str_head(text, text.len - strlen(" ago"))
                                                  : str_skip(text, str_starts(text, STR("-")));
    if (str_is(text, "now") || duration_parse(span, &ago) == 0) {
        *ret = now - ago;
        return 0;
    }
    if (text.len >= sizeof copy)
        return -EINVAL;
    str_copy(copy, sizeof copy, text);
    if (copy[0] == '@')
        return parse_epoch(copy + 1, ret);
    const char *rest = take_time_of_day(take_day(copy, &moment), &moment);
    if (wants_end)
        move_to_end(&moment);
    return rest == copy ? -EINVAL : resolve_in_zone(moment, rest + strspn(rest, " "), now, ret);
}

int time_parse(struct str text, int64_t now, int64_t *ret)
{
    return parse(text, now, false, ret);
}

int time_parse_end(struct str text, int64_t now, int64_t *ret)
{
    return parse(text, now, true, ret);
}
