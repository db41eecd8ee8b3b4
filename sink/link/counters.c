#include "link/counters.h"

#include <sys/mman.h>

#include "base/units.h"

#define SILENCE_LIMIT (3 * SECOND)
#define SHEDDING_MEMORY (5 * SECOND)

int counters_map(int fd, struct counters **ret)
{
    void *memory = mmap(NULL, sizeof **ret, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *ret = memory;
    return 0;
}

bool counters_is_shedding(const struct counters *counters)
{
    int64_t last = counters->last_shed;
    return last > 0 && last > clock_steady() - SHEDDING_MEMORY;
}

void counters_add_problems(const struct counters *counters, struct buf *out)
{
    int64_t long_ago = clock_steady() - SILENCE_LIMIT;
    const struct {
        bool present;
        const char *text;
    } problems[] = {
        {.present = !counters->listening, .text = "new sandboxes cannot connect"},
        {.present = counters->full != 0, .text = "there is no room for another sandbox"},
        {.present = counters->worker_missing != 0, .text = "no worker is running"},
        {.present = !counters->worker_missing && counters->worker_beat < long_ago,
         .text = "the worker is stuck"},
        {.present = counters->worker_unstable != 0, .text = "the worker keeps crashing"},
        {.present = counters->supervisor_beat < long_ago, .text = "the supervisor is stuck"},
        {.present = counters->session_stale != 0, .text = "the trace configuration cannot be written"},
        {.present = counters->unwatched > 0, .text = "some sandboxes are unwatched"},
        {.present = counters->store_failing || counters_is_shedding(counters),
         .text = "events cannot be stored"},
    };
    for (size_t i = 0; i < COUNT(problems); i++)
        if (problems[i].present)
            buf_printf(out, "%s\n", problems[i].text);
}
