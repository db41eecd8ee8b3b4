/* The worker's part in `kill-call`: it names the processes, and says when a call has been stopped. */
#pragma once

#include "worker/calls/barrier.h"

/* Begins the stop that a client has asked for. NULL until that is over. */
json_t *stops_answer_caller(struct barrier *barrier, struct worker_sandbox *sandbox);
void stops_handle_pid_list(struct worker_sandbox *sandbox, struct message *message, json_t *request);
/* `began` is on the steady clock. */
void stops_note_listing(struct worker_sandbox *sandbox, int64_t began, bool has_worked);

/* Whether a rule's stop is under way. */
bool stops_are_owed(const struct worker_sandbox *sandbox);
/* Takes up the stop of an alert that an earlier worker left waiting. False if its call cannot be found. */
bool stops_inherit(struct worker_sandbox *sandbox, const json_t *alert);

typedef void stop_listener(struct worker_sandbox *sandbox, const struct call *call,
                           const struct outcome *outcome);
/* Ends each stop with the action's outcome, which it may correct, and tells the listener of those that no
 * rule asked for. False if the action is needed again: a stop began too late to be covered, or the worker
 * was too late with its list. */
bool stops_settle(struct worker_sandbox *sandbox, struct outcome *outcome, stop_listener *listener);
