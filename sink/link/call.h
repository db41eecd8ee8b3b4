/* How a tool call is made known to the daemon, and how its verdict is asked for.
 *
 * A control request is a line of JSON for the supervisor, and then perhaps more JSON, which it passes to the
 * worker unread. Each may be repeated without harm, so a client outlasts a worker or an upgrade by asking
 * again.
 *
 * "call" has the sandbox's "target" and "pid", and with STEP_STOP, "stop". The worker gets:
 *     "key"      a random number that tells the call from others with its id
 *     "step"     one of those below
 *     "id", "labels", "container", "path", "args", "env", "cwd", "uid", "gid", "terminal"
 *     "command"  its call_command_hash, if it came from an engine with no id, and so may be a probe
 *     "pid"      once it runs
 *     "timed_out"    with STEP_STOP, if that is why
 * The answer is empty, or has "refusal" and "exit_status", or the "failure" of a stop.
 *
 * "verdict" gives the worker a question: see link/question.h. */
#pragma once

#include "base/units.h"

#define CALL_ID_LIMIT 128

#define SANDBOX_HAS_ENDED "The sandbox has ended; a new one is needed."

enum call_step { STEP_ANNOUNCE, STEP_STARTED, STEP_NEVER_STARTED, STEP_STOP };

/* How long runsc has to write a call's pid. It is less than the worker keeps an announcement for. */
#define CALL_START_TIMEOUT (20 * SECOND)

/* A lease has the daemon stop a call for `sandwatch exec`, whatever becomes of either meanwhile. It is the
 * file KEY.lease in the folder of calls, beside KEY, to which runsc writes the pid. It holds JSON: "format",
 * "deadline" on the steady clock or 0, the "header" of a stop, and the "call" without its arguments. The
 * client keeps it locked, and removes it once the call has ended. The daemon stops the call if the deadline
 * passes, or the lock is let go. */
#define LEASE_SUFFIX ".lease"
#define LEASE_FORMAT 1

/* Among a sandbox's files in the folder of watched ones: the hashes of its probes, each an int64_t. */
#define PROBES_SUFFIX ".probes"
#define PROBE_LIMIT 1024

/* Of `sandwatch exec`, and where they apply, of the wrapper. */
enum { EXIT_TIMED_OUT = 124, EXIT_WITHHELD = 125, EXIT_DENIED = 126, EXIT_STOPPED = 137 };
