/* Kills, pauses or resumes one identified sandbox, and confirms it. */
#pragma once

#include "detect/alert.h"
#include "respond/command.h"
#include "respond/identity.h"

struct deed;

struct target {
    const struct identity *identity;
    int pidfd; /* of its process, pinned when it was identified */
};

typedef void deed_callback(void *context, enum action action, const struct outcome *outcome);

/* Unless this fails, the callback comes once, later. The target must last until then. */
int deed_start(uv_loop_t *loop, const struct config *config, struct target target, enum action action,
               deed_callback *callback, void *context, struct deed **ret);
/* The owner, who polls the pidfd, says that the process has ended. Calls back at once. */
void deed_target_ended(struct deed *deed);

int pidfd_pin(pid_t pid);
bool pidfd_has_ended(int pidfd);

#define KILL_WINDOW_LIMIT 4096

/* The times of the latest kills on this host. */
struct kill_limit {
    int64_t times[KILL_WINDOW_LIMIT];
    size_t total;
};

/* Counts a kill, unless there have been `per_minute` (0 is no limit) in the last minute. */
bool kill_limit_admits(struct kill_limit *limit, int64_t per_minute, int64_t now);
