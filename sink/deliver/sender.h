/* Delivers from the store, with a thread for each output.
 *
 * 1. Only what is committed is sent, so a receiver never knows of an alert that the store could lose.
 * 2. An output's place moves past an alert only once that is delivered, filtered out, set aside or deferred.
 * A crash can lose the move, so an alert can come twice, with the same uuid; it cannot fail to come. */
#pragma once

#include "deliver/output.h"
#include "store/store.h"

struct senders;

/* A new output starts with the next alert. One that is no longer configured stops holding back retention. */
void senders_register(const struct outputs *outputs, struct store *store);
/* The outputs, and the rulebook that holds them, must last until senders_stop. */
int senders_start(const struct outputs *outputs, int64_t heartbeat, struct store *store,
                  struct counters *counters, struct senders **ret, struct error *error);
/* First gives working outputs up to `grace` to send what they have. Accepts NULL. */
void senders_stop(struct senders *senders, int64_t grace);
/* Queues the alerts that were set aside for this output, or for all if it is empty. */
void senders_resend(struct store *store, struct str output);
/* Copies an output's name from the counters, while a reload may be changing them. */
void output_counters_name(const struct output_counters *counters, char *name, size_t size);
