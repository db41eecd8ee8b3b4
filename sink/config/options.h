/* The options that commands share, as names with a space after each. The table of commands in cli/main.c says
 * which each takes. */
#pragma once

#include "config/config.h"

#define RULE_OPTIONS "rules no-default-rules "
#define DETECTION_OPTIONS RULE_OPTIONS "profile keep-env mask no-default-masks hostname "
#define SEARCH_OPTIONS "db sandbox call where since until limit "
#define LIST_OPTIONS RULE_OPTIONS SEARCH_OPTIONS "format follow "
#define PICK_OPTIONS "outcome policy label "
#define EXEC_OPTIONS                                                                                         \
    "socket call label hold-output json merge-output truncate max-output timeout env cwd user record-input "
#define SERVER_OPTIONS "socket server token-file tls-ca "
#define VERDICT_OPTIONS "socket call sandbox "
#define RUN_OPTIONS                                                                                          \
    DETECTION_OPTIONS                                                                                        \
    "socket db fail-open retries runsc runsc-root audit kill-deadline sigkill-first max-kills-per-minute "   \
    "pause-timeout after-pause user attach-all sweep-interval handshake-deadline hang-deadline "             \
    "runsc-deadline facts-deadline containerd-root kubernetes kubernetes-credentials watch-files "           \
    "no-baselines no-witness resolvers max-sandboxes resolve-names max-age alert-max-age max-size webhook "  \
    "heartbeat "                                                                                             \
    "listen token-file calls-listen calls-token-file tls-certificate tls-key check "

/* Whether a command with these options lists the setting in its help. */
bool options_include(const char *options, const struct setting *setting);
/* The first of the given options that such a command does not take, or NULL. Any command takes --socket and
 * --db, which name a daemon as --config does, so that a script can pass the same ones to each. */
const struct setting *options_find_misplaced(const char *options, const struct arguments *arguments);
