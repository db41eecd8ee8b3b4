/* Puts the operator's files into effect, at the start and on SIGHUP. */
#pragma once

#include "supervisor/context.h"

/* Starts a load that is checked, as supervisor->load. */
int reload_read_files(struct supervisor *supervisor, load_callback *callback);
/* Fails if `config` changes what only a restart can. */
int reload_check_fixed_settings(const struct supervisor *supervisor, const struct config *config,
                                struct error *error);
/* Takes the snapshot. */
void reload_adopt(struct supervisor *supervisor, struct snapshot *snapshot);
/* Writes a snapshot's trace configuration for the engines, if it has changed, and has sandboxes brought up to
 * it. */
int reload_publish_session(struct supervisor *supervisor, const struct snapshot *snapshot,
                           struct error *error);
/* Reloads, now or once the daemon is free to. */
void reload_request(struct supervisor *supervisor);
/* Once a second: takes up what had to wait. */
void reload_tick(struct supervisor *supervisor);
