/* Where alerts go, as sandwatch.yaml and --webhook describe it. */
#pragma once

#include "base/vitals.h"
#include "detect/alert.h"
#include "pipeline/policy.h"

#define OUTPUT_HEADER_LIMIT 32
#define OUTPUT_SIGNING_KEY_LIMIT 4
#define OUTPUT_SECRET_LIMIT (OUTPUT_HEADER_LIMIT + OUTPUT_SIGNING_KEY_LIMIT + 4)

enum output_kind {
    OUTPUT_WEBHOOK,
    OUTPUT_SPLUNK,
    OUTPUT_OPENSEARCH,
    OUTPUT_ELASTICSEARCH,
    OUTPUT_KIND_COUNT
};
enum alert_format { FORMAT_FALCO, FORMAT_OCSF, FORMAT_ECS, ALERT_FORMAT_COUNT };
extern const char *const output_kind_names[OUTPUT_KIND_COUNT];

struct output {
    const char *name, *url, *hostname;
    enum output_kind kind;
    enum alert_format format;
    enum priority least_priority;
    const struct yaml *tags, *excluded_tags;
    int64_t batch_size, timeout;

    const char *headers[OUTPUT_HEADER_LIMIT + 1], *username, *password, *index;
    size_t header_count;
    struct str signing_keys[OUTPUT_SIGNING_KEY_LIMIT];
    struct str ca, certificate, key;
    bool skips_verification;
    /* To be struck from whatever a receiver says back. */
    const char *secrets[OUTPUT_SECRET_LIMIT];
    size_t secret_count;

    bool ships_processes, ships_sandboxes;
    struct node *shipped_events;
};

struct outputs {
    struct output *items; /* in the policy's memory */
    size_t count;
};

/* Reads secrets and certificates through the policy's files. The policy must be compiled. */
int outputs_load(struct policy *policy, struct outputs *ret, struct error *error);
bool output_wants(const struct output *output, const json_t *alert);

static inline bool output_ships_history(const struct output *output)
{
    return output->ships_processes || output->ships_sandboxes || output->shipped_events;
}
