/* Notices that the operator's files have changed. It looks at them, since inotify would miss a link that is
 * swapped above them. */
#pragma once

#include <uv.h>

#include "config/files.h"

struct file_watch;

/* Watches what a load read, or failed to. NULL if memory runs out. */
struct file_watch *file_watch_new(const struct files *files);
/* Call it once a second. True, once for each change, when the files have changed and come to rest. */
bool file_watch_poll(struct file_watch *watch, uv_loop_t *loop);
/* Accepts NULL. */
void file_watch_free(struct file_watch *watch);
