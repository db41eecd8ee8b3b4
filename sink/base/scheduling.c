/* Apart from the rest, since these kernel headers clash with libc's <sched.h>. */
#include "base/scheduling.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_TURN_NS 100000

void ask_for_short_turns(void)
{
    struct sched_attr attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0 ||
        attributes.sched_policy != SCHED_NORMAL || attributes.sched_nice < 0)
        return;
    attributes.sched_runtime = SHORTEST_TURN_NS;
    attributes.sched_flags = SCHED_FLAG_RESET_ON_FORK;
    (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
}
