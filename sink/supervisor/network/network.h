/* What the supervisor does with a sandbox's network namespace: it has it witnessed, and cuts it off. */
#pragma once

#include "supervisor/sandboxes/sandbox.h"

/* As the sandbox is verified. The kernel keeps an isolation through our restarts, and it is taken up here. */
void network_begin(struct supervised *sandbox);
/* Lifts what a daemon before us did not live to. That waits for the first sweep, which may find the owner. */
void network_lift_stale_cuts(struct supervised *sandbox);
/* Takes the socket that the program before us had, with what is queued on it. */
void network_inherit_witness(struct supervised *sandbox, int fd);
/* Opens or closes the witness, if the setting has changed. */
void network_follow_setting(struct supervised *sandbox);
/* Its process has ended, and the namespace may be given to another. */
void network_end(struct supervised *sandbox);
void network_done(struct supervised *sandbox);

/* Why it must not be cut off, or NULL. */
const char *network_obstacle(const struct supervised *sandbox);
int network_isolate(struct supervised *sandbox);
/* Tries again to filter a link that could not be. */
void network_mend_isolation(struct supervised *sandbox);
int network_end_isolation(struct supervised *sandbox);
/* Cuts it off, where that may be done, for the time that a kill or a pause takes. */
void network_hold(struct supervised *sandbox);
void network_release(struct supervised *sandbox);
