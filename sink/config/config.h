/* Settings. One table serves the command line, sandwatch.yaml and --help; options win over the file. */
#pragma once

#include "base/document.h"
#include "config/files.h"
#include "kinds/network.h"
#include "kinds/withholding.h"

#define STRINGS_LIMIT 256

struct strings {
    const char **items;
    size_t count;
};

enum setting_type {
    SETTING_FLAG,
    SETTING_AUDIT, /* a flag that can also be "actions" */
    SETTING_TEXT,
    SETTING_PATH,
    SETTING_PROGRAM,
    SETTING_TEXTS,
    SETTING_PATHS,
    SETTING_NUMBER,
    SETTING_DURATION,
    SETTING_SIZE
};

struct setting {
    const char *name; /* as an option; its key has '_' for '-' */
    const char *placeholder;
    size_t offset;
    const char *fallback;
    const char *help;
    const char *least;
    enum setting_type type;
    bool option_only;
    bool is_retention_age; /* misread, it would erase history */
};

extern const struct setting settings[];
extern const size_t setting_count;

/* For `kubernetes`: the server that a pod's environment names. */
#define IN_CLUSTER "in-cluster"

struct kubernetes_access {
    const char *server;      /* NULL if there is none */
    const char *credentials; /* a folder with token and ca.crt */
};

struct config {
    struct arena arena;
    const char *file, *socket, *db, *runsc, *listen, *user, *hostname, *token_file;
    struct strings rules, profiles, runsc_roots, webhooks, keep_env, masks, only;
    bool no_default_rules, no_default_masks, sigkill_first, fail_open, attach_all, resolve_names;
    enum audit audit;
    const char *calls_listen, *calls_token_file, *tls_certificate, *tls_key;
    int64_t kill_deadline, max_kills_per_minute, retries, max_sandboxes;
    int64_t handshake_deadline, hang_deadline, sweep_interval, heartbeat;
    int64_t max_age, alert_max_age, max_size;
    int64_t pause_timeout;
    const char *after_pause;
    const struct yaml *outputs;
    int64_t facts_deadline, runsc_deadline;
    const char *containerd_root;
    struct kubernetes_access kubernetes;
    bool watch_files, no_witness, no_baselines, replays_baselines, record_input;
    struct strings resolvers;

    const char *format, *sandbox, *where, *since, *until, *by, *extend;
    int64_t limit, event;
    const char *outcome, *rule, *priority, *policy;
    bool follow, include_suspect, check, no_wrapper, apply, live;
    const char *sysroot, *wrapper, *engine;

    const char *call;
    struct strings labels, variables;
    const char *cwd, *input, *server, *tls_ca;
    int64_t timeout, max_output, truncate;
    bool hold_output, merge_output, json, end;
};

/* A parsed command line. It outlives each config made from it. */
struct arguments {
    struct given_option {
        const struct setting *setting;
        const char *value;
    } * options;
    size_t option_count;
    struct strings words; /* all that is not an option */
    bool help, version;
    bool as_root; /* decides the default paths, and so must not change when privileges are dropped */
    bool lenient; /* a bad key in the config file is only a warning */
    bool quiet;   /* and not even that */
    char **raw;
};

/* An error here is wrong usage. */
int arguments_parse(int argc, char **argv, struct arguments *ret, struct error *error);
bool arguments_have(const struct arguments *arguments, const char *name);
/* The same command line for `program`, with `word` put first. It ends in NULL; free it. */
char **arguments_repeat(const struct arguments *arguments, const char *program, const char *word);
void arguments_done(struct arguments *arguments);

int config_load(const struct arguments *arguments, struct files *files, struct config *ret,
                struct error *error);
/* What only the daemon needs to be true of its config. Every way of loading one for it comes through here. */
int config_check_for_daemon(const struct config *config, struct error *error);
int audit_parse(struct str text, enum audit *ret);
int config_read_resolvers(const struct config *config, struct resolvers *ret, struct error *error);
/* For work that takes runsc's time, and some of our own. */
int64_t config_long_deadline(const struct config *config);
/* For a verdict, which may wait out a new worker and then a runsc. The daemon and its clients agree on it. */
int64_t config_answer_deadline(const struct config *config);
/* `path` as named in the config file, where a relative one starts from that file's folder. */
const char *config_path(struct config *config, const char *path);
int strings_add(struct config *config, struct strings *list, const char *text, struct error *error);
void config_done(struct config *config);
