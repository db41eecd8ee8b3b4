/* The commands. Each returns its exit status, or a negative errno with the error set, unless it has been
 * shown already. */
#pragma once

#include "config/options.h"
#include "config/places.h"
#include "pipeline/rulebook.h"

#define EXIT_USAGE 2
#define EXIT_NOT_RELEASED 3
#define EXEC_LEAST_OPERANDS 2

struct invocation {
    const struct arguments *arguments;
    struct strings operands;
    struct rulebook *rulebook; /* its config is loaded; the rest is compiled for commands that take --rules */
    const struct config *config;
    struct error *error;
};

/* For wrong usage, which has its own exit status. */
#define usage_error(invocation, ...) (error_format((invocation)->error, __VA_ARGS__), -EUSERS)
#define already_reported(invocation) ((invocation)->error->text[0] = '\0', -EINVAL)

/* Shows the error, if there is one. */
static inline int exit_status_for(int result, const struct error *error)
{
    if (result >= 0)
        return result;
    if (error->text[0])
        log_failure(error);
    return result == -EUSERS ? EXIT_USAGE : EXIT_FAILURE;
}

typedef int command_function(struct invocation *invocation);

command_function command_session_config, command_status, command_control, command_setup, command_doctor;
command_function command_exec, command_verdict, command_calls, command_mcp, command_reload;
command_function command_call_begin, command_call_end, command_screen, command_secrets_add,
    command_secrets_list;
command_function command_replay, command_backtest, command_record;
command_function command_rules_check, command_rules_test, command_rules_list, command_rules_fields,
    command_rules_except, command_rules_explain;
command_function command_sandboxes, command_events, command_alerts, command_tree, command_report, command_sql,
    command_export;
command_function command_audit, command_learn, command_console;
command_function command_outputs_list, command_outputs_test, command_outputs_resend;

/* operate.c: `sandwatch run`. Returns only on failure. */
int become_supervisor(const struct arguments *arguments, struct error *error);
/* Asks the daemon. `target` may be NULL. */
int ask_daemon(const struct config *config, const char *command, const char *target, json_t **ret,
               struct error *error);

/* baselines.c */
command_function command_baselines, command_baselines_accept, command_baselines_reset;
