/* Facts about a container, from the OCI spec in its state file. The environment is never among them.
 *
 * Text: name, image, repository, tag, digest, pod, namespace, pod_uid, user, cap_effective, cap_permitted,
 * cap_inheritable. Also uid; the booleans privileged, host_network, host_pid and host_ipc; annotations; and
 * mounts, each [source, destination, mode, writable, propagation]. */
#pragma once

#include "base/json.h"

json_t *spec_facts(const json_t *spec);
