/* Clocks, and times, durations and sizes as people write them. Times are nanoseconds since the epoch. */
#pragma once

#include <time.h>

#include "base/str.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

struct formatted {
    char text[48];
};

int64_t clock_wall(void);
int64_t clock_steady(void);
/* The time for which this thread has run. Unlike the others, it costs a syscall. */
int64_t clock_cpu(void);
void clock_sleep(int64_t duration);
#define TIMESPEC(time) (&(struct timespec){(time) / SECOND, (time) % SECOND})

/* "250ms", "1.5s", "1h 30m", "14 days", "1y". A unit is required, except for "0". */
int duration_parse(struct str text, int64_t *ret);
/* Whether it has the unit "M", which is months to systemd, and minutes here. */
bool duration_has_capital_m(struct str text);
/* "512MB" (powers of 1000), "2GiB", "2Gi" or "2G" (powers of 1024), or bytes. */
int size_parse(struct str text, int64_t *ret);

struct formatted time_rfc3339(int64_t time);
/* strftime in the local zone, then `digits` of the fraction. */
struct formatted time_local(int64_t time, const char *format, int digits);
struct formatted duration_format(int64_t duration);
struct formatted size_format(int64_t bytes);
