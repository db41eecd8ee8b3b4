/* The container engines: how each is told about us, and how a sandbox is started through it. Each has a file
 * of its own. */
#pragma once

#include "cli/plan.h"

#define ENGINE_COUNT 3

/* `doctor --live`'s sandbox. It has the host's programs, read-only, and no network. */
struct trial {
    const struct engine *engine;
    const char *name, *folder, *program;
    struct error *error;
};

struct engine {
    const char *name;
    int (*make_plan)(struct plan *plan);
    void (*add_instructions)(struct buf *out, const struct plan *plan);
    int (*start_trial)(const struct trial *trial);
    void (*end_trial)(const struct trial *trial);
};

extern const struct engine docker_engine, containerd_engine, podman_engine;
extern const struct engine *const engines[ENGINE_COUNT];

/* NULL, with a usage error, if there is none. */
const struct engine *engine_find(const char *name, struct error *error);
/* An error names the file. */
int engine_make_plan(const struct engine *engine, struct plan *plan);

/* What follows is for the engines' own files. */

#define TRIAL_LABEL "sandwatch.doctor"
#define TRIAL_SECONDS "300"

/* As a JSON or TOML string. */
void add_quoted(struct buf *out, const char *prefix, const char *text);
/* Runs a command whose words are separated by newlines. */
int trial_run(const struct trial *trial, const char *format, ...) PRINTF(2);
/* Appends `before`, the folder, `between`, the folder and `after`, for each folder of the host's that the
 * program needs. */
void trial_add_mounts(struct buf *words, const char *before, const char *between, const char *after);
/* engine_docker.c: podman takes the same commands. */
int docker_start_trial(const struct trial *trial);
void docker_end_trial(const struct trial *trial);
