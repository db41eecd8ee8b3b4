/* Freezes a sandbox so that it can always be thawed exactly once, even by the supervisor after this one.
 *
 * gVisor cannot be asked whether it is frozen, and we could be killed between sending a request and noting
 * that we had. So the kernel notes it: sendmmsg writes each message's length back, and ours lie in a mapped
 * file. */
#pragma once

#include "runsc/control_socket.h"
#include "supervisor/sandboxes/sandbox.h"

struct freeze_record;

/* NULL if the file cannot be made, or an earlier freeze is still to be undone. Do not freeze then. */
struct freeze_record *freeze_record_new(struct supervised *sandbox);
/* Sends one request on a control socket. Each name is sent to freeze, and later each to thaw. */
int freeze_send(struct freeze_record *record, int socket, enum freezing which, size_t name);
/* Leaves the rest to freeze_undo. */
void freeze_record_free(struct freeze_record *record);
/* Sends the thaws that the sandbox's file shows to be owed. If that fails, owes_thaw is left set. */
void freeze_undo(struct supervised *sandbox);
