/* Alerts and events in other people's schemas. */
#pragma once

#include "deliver/output.h"

json_t *format_alert(json_t *alert, enum alert_format format);
/* `id` is the document's. `sandbox_uid` is unique across hosts. */
json_t *format_event_ecs(const struct event *event, const char *dataset, const char *hostname, const char *id,
                         const char *sandbox_uid);

/* Appends a body of any format. One that is over `limit` bytes has its longest texts cut, and says so. */
void format_add_within(struct buf *out, const json_t *body, size_t limit);
