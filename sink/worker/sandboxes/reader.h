/* Reads one sandbox's connection, giving it no more than its share of the loop. */
#pragma once

#include "worker/context.h"

/* Takes the descriptor. */
void reader_start(struct worker_sandbox *sandbox, int fd);
/* Asks the supervisor, and holds the sandbox's points for the answer, since it may explain them. */
void reader_ask(struct worker_sandbox *sandbox, enum track_want want);
/* `cost` is how long the answer took to take in, which the sandbox pays for as it does for a long turn. */
void reader_answered(struct worker_sandbox *sandbox, enum track_want want, int64_t cost);
/* Feeds what is held, and lets go of the stream without telling the supervisor. */
void reader_stop(struct worker_sandbox *sandbox);
/* A place in the stream, after all that the sandbox has sent so far. */
uint64_t reader_mark(const struct worker_sandbox *sandbox);
/* Whether all before that place has been judged, or never will be. */
bool reader_has_passed(const struct worker_sandbox *sandbox, uint64_t mark);
/* After a turn of the loop that brought little, lets more gather. */
void reader_nap(struct worker *worker);
