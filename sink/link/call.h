/* How a tool call is made known to the daemon, and how its verdict is asked for.
 *
 * A control request is a line of JSON for the supervisor, and then perhaps more JSON, which it passes to the
 * worker unread. Each may be repeated without harm, so a client outlasts a worker or an upgrade by asking
 * again.
 *
 * "call", with the sandbox's "target" and "pid", and "stop" to have it killed. For the worker:
 *     "key", a random number that tells it from others with its id; "step", one of those below;
 *     "id", "labels", "container", "path", "args", "env", "cwd", "uid", "gid", "terminal"; and once it runs,
 * "pid". The answer is empty, or has "refusal" and "exit_status". "verdict". For the worker: "key", "call" or
 * "sandbox". calls/verdict.h describes the answer. */
#pragma once

#define CALL_ID_LIMIT 128

enum call_step { STEP_ANNOUNCE, STEP_STARTED, STEP_NEVER_STARTED, STEP_STOP };

/* Of `sandwatch exec`, and where they apply, of the wrapper. */
enum { EXIT_TIMED_OUT = 124, EXIT_WITHHELD = 125, EXIT_DENIED = 126, EXIT_STOPPED = 137 };
