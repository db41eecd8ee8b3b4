/* systemd's notification protocol. */
#pragma once

/* Does nothing unless systemd started us. */
void notify_systemd(const char *state);
