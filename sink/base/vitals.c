#include "base/vitals.h"

#include <sys/mman.h>

#include "base/units.h"

#define SILENCE_LIMIT (3 * SECOND)
#define SHEDDING_MEMORY (5 * SECOND)

int vitals_map(int fd, struct vitals **ret)
{
    void *memory = mmap(NULL, sizeof **ret, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *ret = memory;
    return 0;
}

bool vitals_is_shedding(const struct vitals *vitals)
{
    int64_t last = vitals->last_shed;
    return last > 0 && last > clock_steady() - SHEDDING_MEMORY;
}

void vitals_add_problems(const struct vitals *vitals, struct buf *out)
{
    int64_t long_ago = clock_steady() - SILENCE_LIMIT;
    const struct {
        bool present;
        const char *text;
    } problems[] = {
        {.present = !vitals->listening, .text = "new sandboxes cannot connect"},
        {.present = vitals->full != 0, .text = "there is no room for another sandbox"},
        {.present = vitals->worker_missing != 0, .text = "no worker is running"},
        {.present = !vitals->worker_missing && vitals->worker_beat < long_ago, .text = "the worker is stuck"},
        {.present = vitals->worker_unstable != 0, .text = "the worker keeps crashing"},
        {.present = vitals->supervisor_beat < long_ago, .text = "the supervisor is stuck"},
        {.present = vitals->session_stale != 0, .text = "the trace configuration cannot be written"},
        {.present = vitals->unwatched > 0, .text = "some sandboxes are unwatched"},
        {.present = vitals->store_failing || vitals_is_shedding(vitals), .text = "events cannot be stored"},
    };
    for (size_t i = 0; i < COUNT(problems); i++)
        if (problems[i].present)
            buf_printf(out, "%s\n", problems[i].text);
}
