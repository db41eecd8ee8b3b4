/* A pidfd cannot come to mean another process, as a pid can. */
#pragma once

#include "base/common.h"

int pidfd_pin(pid_t pid);
bool pidfd_has_ended(int pidfd);
/* Succeeds too if the process has ended. */
int pidfd_kill(int pidfd);
