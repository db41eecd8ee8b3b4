/* What `exec` gives back, once its call is over. */
#pragma once

#include "cli/commands.h"
#include "cli/relay.h"

#define AUDIT_NOTICE "audit mode is on, so nothing is held back or hidden"

struct exec_result {
    const struct config *config;
    json_t *verdict; /* NULL if there is none */
    struct buf output[STDIO_COUNT];
    bool is_released, is_truncated;
};

static inline bool exec_holds_output(const struct config *config)
{
    return config->hold_output || config->json || config->truncate;
}

/* How much of its output to hold, or 0. */
size_t exec_hold_limit(const struct config *config);
/* Gets the verdict on the announced call and, if its output is held, all of that which may go back. */
int exec_result_ask(struct exec_result *result, const json_t *call, const struct relays *relays,
                    struct error *error);
/* `reason` may be empty. */
int exec_result_print(const struct exec_result *result, const json_t *call, int exit_status,
                      const char *reason, struct error *error);
void exec_result_done(struct exec_result *result);
