/* The container engines: how each is told about us, and how a sandbox is started through it. Each has a file
 * of its own. */
#pragma once

#include "cli/commands.h"

#define ENGINE_FILE_LIMIT 2
#define ENGINE_COUNT 3

/* What an engine is to run. */
struct engine_setup {
    const char *runsc, *session, *root;
    const char *sysroot; /* or empty */
    struct buf *notes;   /* for the operator */
};

/* `doctor --live`'s sandbox. It has the host's programs, read-only, and no network. */
struct trial {
    const struct engine *engine;
    const char *name, *folder, *program;
    struct error *error;
};

struct engine {
    const char *name;
    struct engine_file {
        const char *path;
        mode_t mode;
        /* Changes its text, which is empty for a new file. */
        int (*edit)(const struct engine_setup *setup, struct buf *text, struct error *error);
    } files[ENGINE_FILE_LIMIT];
    const char
        *reload; /* the verb by which systemctl has the service of that name take a change up, or NULL */
    void (*add_instructions)(struct buf *out, const struct engine_setup *setup);
    int (*start_trial)(const struct trial *trial);
    void (*end_trial)(const struct trial *trial);
};

extern const struct engine docker_engine, containerd_engine, podman_engine;
extern const struct engine *const engines[ENGINE_COUNT];

/* NULL, with a usage error, if there is none. */
const struct engine *engine_find(const char *name, struct error *error);
/* Appends the text of all its files. */
void engine_read_files(const struct engine *engine, struct buf *out);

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
