#include "worker/clock.h"

/* The two clocks are slewed alike, so they part only by steps, or while the host is suspended. */
#define LEAST_STEP (50 * MILLISECOND)

static void step_all(struct worker *worker, int64_t step)
{
    struct worker_sandbox *sandbox;
    log_info("the clock has been set %s by %s", step < 0 ? "back" : "forward",
             duration_format(imaxabs(step)).text);
    MAP_FOREACH (sandbox, &worker->sandboxes) {
        pipeline_sandbox_step_clock(&sandbox->piped, step);
        sandbox->held_arrival += step;
        for (enum action action = 0; action < ACTION_COUNT; action++)
            sandbox->repeats[action].answered_through = 0;
    }
}

int64_t worker_now(struct worker *worker)
{
    int64_t steady = clock_steady(), wall = clock_wall(), step = wall - steady - worker->clock_offset;
    if (imaxabs(step) < LEAST_STEP)
        return wall;
    /* We may only have been stopped between the two readings. */
    if (clock_steady() - steady > LEAST_STEP / 4)
        return worker_now(worker);
    if (worker->clock_offset)
        step_all(worker, step);
    worker->clock_offset += step;
    return wall;
}
