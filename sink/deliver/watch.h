/* Follows the labels of one kind of Kubernetes object, on a thread of its own. */
#pragma once

#include <uv.h>

#include "base/json.h"
#include "config/config.h"

struct watch;

/* `node` is NULL for namespaces, and else that of the pods. `news` is signalled whenever a label changes. */
int watch_start(const struct kubernetes_access *access, const char *node, uv_async_t *news,
                struct watch **ret);
bool watch_uses(const struct watch *watch, const struct kubernetes_access *access);
/* A copy of the labels of the pod with that uid, or the namespace with that name. NULL unless they are known
 * to be current. Accepts NULL. */
json_t *watch_labels(struct watch *watch, struct str key);
void watch_stop(struct watch *watch);
