/* Where our own files and programs are. */
#pragma once

#include "config/config.h"

/* Beside the socket. */
#define CONTROL_SUFFIX ".control"
#define SESSION_SUFFIX ".pod-init.json"
#define TOKEN_SUFFIX ".token"
#define CALLS_TOKEN_SUFFIX ".calls-token"
#define WATCHED_SUFFIX ".watched"
#define FAILURE_SUFFIX ".failure"
#define CALLS_SUFFIX ".calls"

#define MAIN_PROGRAM "sandwatch"
#define WRAPPER_PROGRAM "sandwatch-runsc"
#define CORE_PROGRAM "sandwatch-core"
#define SUPERVISOR_PROGRAM "sandwatch-supervisor"
/* Tells the supervisor how `sandwatch` was named, links and all: an upgrade may be a link that has moved. */
#define PROGRAM_VARIABLE "SANDWATCH_PROGRAM"

struct path {
    char text[PATH_MAX];
};

struct path beside_socket(const struct config *config, const char *suffix);
struct path own_program(void);
struct path beside_own_program(const char *name);
/* The full path of a program that may be on PATH. False if there is none. */
bool find_program(const char *name, char path[static PATH_MAX]);
