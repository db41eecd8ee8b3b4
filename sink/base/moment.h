/* Points in time, as people type them. */
#pragma once

#include "base/str.h"

/* "10m", "-10m" or "2 hours ago"; "now"; "@SECONDS"; or a day, a time of day or both, and perhaps a zone. A
 * day is a date, "today", "yesterday" or "tomorrow". A zone is "Z", "UTC", an offset, or a name from the zone
 * database. */
int time_parse(struct str text, int64_t now, int64_t *ret);
/* The last moment that the text stands for: "14:05" lasts a minute, and "yesterday" a day. */
int time_parse_end(struct str text, int64_t now, int64_t *ret);
