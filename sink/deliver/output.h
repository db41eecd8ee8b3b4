/* Where alerts go, as sandwatch.yaml and --webhook describe it. */
#pragma once

#include "detect/alert.h"
#include "link/counters.h"
#include "pipeline/rulebook.h"

#define OUTPUT_HEADER_LIMIT 32
#define OUTPUT_SIGNING_KEY_LIMIT 4
#define OUTPUT_SECRET_LIMIT (OUTPUT_HEADER_LIMIT + OUTPUT_SIGNING_KEY_LIMIT + 4)

/* ROW(the value of `type`, its struct output_type) */
#define OUTPUT_TYPE_ROWS(ROW)                                                                                \
    ROW("webhook", webhook_type)                                                                             \
    ROW("splunk", splunk_type)                                                                               \
    ROW("opensearch", opensearch_type)                                                                       \
    ROW("elasticsearch", elasticsearch_type)                                                                 \
    ROW("syslog", syslog_type)                                                                               \
    ROW("kubernetes", kubernetes_type)

enum alert_format { FORMAT_FALCO, FORMAT_OCSF, FORMAT_ECS, ALERT_FORMAT_COUNT };

struct output;
struct request;

/* One thing to be sent. */
struct document {
    const json_t *body;
    struct str id;
    const char *dataset; /* with the time, it chooses an index, so that a resent copy meets the first */
    int64_t time;
    enum priority priority;
};

struct output_type {
    const char *const *keys; /* beyond those of every output; it ends with NULL */
    enum alert_format format;
    int64_t batch_size;
    const char *index, *token_scheme;
    /* Refuses settings that this type cannot work with. `map` is NULL for --webhook. */
    int (*check)(const struct output *output, const struct yaml *map, struct error *error);
    /* Optional: false for an alert that this type has no use for. */
    bool (*wants)(const json_t *alert);
    /* Appends the document as the receiver takes it. */
    void (*frame)(struct buf *out, const struct output *output, const struct document *document);
    /* Optional: what must be done once before the first delivery. */
    void (*prepare)(struct request *request);
    /* Makes one request, and marks the records that it settles. */
    void (*send)(struct request *request);
};

#define DECLARE_OUTPUT_TYPE(name, type) extern const struct output_type type;
OUTPUT_TYPE_ROWS(DECLARE_OUTPUT_TYPE)

#define HTTP_KEYS "headers", "username", "password", "token"

struct output {
    const char *name, *url, *hostname;
    const char *type_name;
    const struct output_type *type;
    enum alert_format format;
    enum priority least_priority;
    const struct yaml *tags, *excluded_tags;
    int64_t batch_size, timeout;

    const char *headers[OUTPUT_HEADER_LIMIT + 1], *username, *password, *index;
    size_t header_count;
    struct str signing_keys[OUTPUT_SIGNING_KEY_LIMIT];
    struct str ca, certificate, key;
    bool skips_verification;
    struct kubernetes_access kubernetes;
    bool has_token, url_is_secret;
    /* Returns a connection to a unix socket. The worker, which may not make one, has the supervisor do it. */
    int (*dial)(const char *path);
    /* To be struck from whatever a receiver says back. */
    const char *secrets[OUTPUT_SECRET_LIMIT];
    size_t secret_count;

    bool ships_processes, ships_sandboxes;
    struct node *shipped_events;
};

struct outputs {
    struct output *items; /* in the rulebook's memory */
    size_t count;
};

/* Reads secrets and certificates through the rulebook's files. The rulebook must be compiled. */
int outputs_load(struct rulebook *rulebook, struct outputs *ret, struct error *error);
/* The check for a type that speaks HTTP. */
int output_check_web_address(const struct output *output, const struct yaml *map, struct error *error);
bool output_wants(const struct output *output, const json_t *alert);

static inline bool output_ships_history(const struct output *output)
{
    return output->ships_processes || output->ships_sandboxes || output->shipped_events;
}
