/* A call is announced before it has a pid, and its first points can come before word of that pid does. So
 * while a call awaits its pid, a point from an unknown process is held back. */
#pragma once

#include "decode/point.h"
#include "track/sandbox.h"

/* Makes the call's first process, which has no pid yet, from a start point. The sandbox takes a reference. */
int pairing_announce(struct sandbox *sandbox, struct call *call, const struct point *start);
/* The same, for a first process that has been restored. */
int pairing_await(struct sandbox *sandbox, struct process *first);
/* NULL unless the call awaits its pid. */
struct process *pairing_first_process(const struct sandbox *sandbox, const struct call *call);
/* Raises that process's execve. */
void pairing_emit_exec(struct sandbox *sandbox, const struct call *call, struct str_list argv);

void pairing_started(struct sandbox *sandbox, struct call *call, int32_t pid);
/* The input is CALL_IS_REFUSED or CALL_NEVER_STARTS. */
void pairing_abandon(struct sandbox *sandbox, struct call *call, enum call_input input);
/* Forgets its first process, and leaves its state to the caller. */
void pairing_drop(struct sandbox *sandbox, const struct call *call);

/* Whether the point must wait for a call that was announced before it came. */
bool pairing_holds_back(struct sandbox *sandbox, const struct point *point);
/* Those calls have taken too long. */
void pairing_stop_waiting(struct sandbox *sandbox);
/* Gives up on calls of which nothing more has been heard. */
void pairing_expire(struct sandbox *sandbox);
/* The sandbox has ended, and so have its calls. */
void pairing_end_all(struct sandbox *sandbox);
