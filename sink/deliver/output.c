#include "deliver/output.h"

#include <curl/curl.h>
#include <sodium.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_."
#define COMMON_KEYS                                                                                          \
    "name", "type", "url", "min_priority", "tags", "exclude_tags", "headers", "timeout", "tls", "username",  \
        "password"

const char *const output_kind_names[] = {"webhook", "splunk", "opensearch", "elasticsearch"};
static const char *const format_names[] = {"falco", "ocsf", "ecs"};

static const char *const *const keys_of_kind[] = {
    [OUTPUT_WEBHOOK] = (const char *[]){COMMON_KEYS, "format", "token", "signing_secret", NULL},
    [OUTPUT_SPLUNK] = (const char *[]){COMMON_KEYS, "format", "token", "index", "batch_size", NULL},
    [OUTPUT_OPENSEARCH] = (const char *[]){COMMON_KEYS, "token", "index", "batch_size", "ship", NULL},
};

struct reader {
    struct policy *policy;
    struct output *output;
    const struct yaml *map;
    struct error *error;
};

static struct arena *arena_of(const struct reader *reader)
{
    return &reader->policy->config.arena;
}

static int read_named_file(struct reader *reader, const struct yaml *map, const char *key, struct str *ret)
{
    const char *path = NULL;
    TRY(yaml_read_text(map, key, &path, reader->error));
    path = path ? config_path(&reader->policy->config, path) : NULL;
    if (path && files_read(&reader->policy->files, path, ret, reader->error) < 0)
        return yaml_error(reader->error, yaml_get(map, key), "%s", reader->error->text);
    return 0;
}

/* {file: PATH} or {env: NAME}, or where `may_be_inline`, the text itself. Errors never quote the value. */
static int read_secret(struct reader *reader, const struct yaml *node, const char *what, bool may_be_inline,
                       const char **ret)
{
    struct str value = STR_NONE;
    const char *variable = NULL;
    if (!node)
        return 0;
    if (node->kind == YAML_SCALAR && may_be_inline) {
        value = node->text;
    } else if (node->kind != YAML_MAP || node->count != 1 ||
               (!yaml_get(node, "file") && !yaml_get(node, "env"))) {
        return yaml_error(reader->error, node,
                          "'%s' must be {file: PATH} or {env: NAME}, so that no secret is in this file",
                          what);
    } else {
        TRY(read_named_file(reader, node, "file", &value));
        TRY(yaml_read_text(node, "env", &variable, reader->error));
        value = variable ? str_of(getenv(variable)) : value;
    }
    if (!value.ptr)
        return yaml_error(reader->error, node, "the environment variable %s is not set", variable);
    value = arena_copy(arena_of(reader),
                       str_trim(str_skip(value, str_starts(value, STR("\xef\xbb\xbf")) ? 3 : 0)));
    if (!value.len || strcspn(value.ptr, "\r\n") != value.len)
        return yaml_error(reader->error, node, "'%s' must be one line, and not empty", what);
    if (node->kind == YAML_MAP && reader->output->secret_count < OUTPUT_SECRET_LIMIT)
        reader->output->secrets[reader->output->secret_count++] = value.ptr;
    *ret = value.ptr;
    return 0;
}

static bool is_web_address(const char *url)
{
    CURLU *parsed = curl_url();
    bool valid = parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                 (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0);
    curl_url_cleanup(parsed);
    return valid;
}

static int add_header(struct reader *reader, const struct yaml *node, const char *name, const char *scheme,
                      const char *value)
{
    struct output *output = reader->output;
    const char *header = arena_printf(arena_of(reader), "%s: %s%s", name, scheme, value).ptr;
    if (!header || output->header_count == OUTPUT_HEADER_LIMIT)
        return yaml_error(reader->error, node, "more than the limit of %d headers", OUTPUT_HEADER_LIMIT);
    if (strpbrk(name, ": \t\r\n"))
        return yaml_error(reader->error, node, "a header's name cannot hold a colon or a space");
    output->headers[output->header_count++] = header;
    return 0;
}

static int read_credentials(struct reader *reader)
{
    static const char *const schemes[] = {"Bearer ", "Splunk ", "Bearer ", "ApiKey "};
    struct output *output = reader->output;
    const struct yaml *headers = yaml_get(reader->map, "headers");
    const char *value = NULL;
    TRY(yaml_read_text(reader->map, "username", &output->username, reader->error));
    TRY(read_secret(reader, yaml_get(reader->map, "password"), "password", false, &output->password));
    TRY(read_secret(reader, yaml_get(reader->map, "token"), "token", false, &value));
    if (value)
        TRY(add_header(reader, reader->map, "Authorization", schemes[output->kind], value));
    else if (output->kind == OUTPUT_SPLUNK)
        return yaml_error(reader->error, reader->map, "a splunk output needs a 'token'");
    if (headers && headers->kind != YAML_MAP)
        return yaml_error(reader->error, headers, "'headers' maps names to values");
    for (size_t i = 0; headers && i < headers->count; i++) {
        TRY(read_secret(reader, yaml_value(headers, i), yaml_key(headers, i)->text.ptr, true, &value));
        TRY(add_header(reader, yaml_key(headers, i), yaml_key(headers, i)->text.ptr, "", value));
    }
    return 0;
}

static int read_signing_keys(struct reader *reader)
{
    enum { SHORTEST = 24, LONGEST = 64 };
    const struct yaml *node;
    for (size_t i = 0; (node = yaml_item(yaml_get(reader->map, "signing_secret"), i)); i++) {
        const char *text = "";
        unsigned char *key = arena_alloc(arena_of(reader), LONGEST);
        size_t len = 0;
        TRY(read_secret(reader, node, "signing_secret", false, &text));
        text += str_starts(str_of(text), STR("whsec_")) ? strlen("whsec_") : 0;
        if (i == OUTPUT_SIGNING_KEY_LIMIT)
            return yaml_error(reader->error, node, "more than the limit of %d signing secrets",
                              OUTPUT_SIGNING_KEY_LIMIT);
        if (!key ||
            sodium_base642bin(key, LONGEST, text, strlen(text), "=", &len, NULL,
                              sodium_base64_VARIANT_ORIGINAL_NO_PADDING) < 0 ||
            len < SHORTEST)
            return yaml_error(reader->error, node,
                              "a signing secret is whsec_ and the base64 of %d to %d bytes", SHORTEST,
                              LONGEST);
        reader->output->signing_keys[i] = (struct str){(const char *)key, len};
    }
    return 0;
}

static int read_pem(struct reader *reader, const struct yaml *tls, const char *key, struct str *ret)
{
    TRY(read_named_file(reader, tls, key, ret));
    if (ret->ptr && !str_contains(*ret, STR("-----BEGIN ")))
        return yaml_error(reader->error, yaml_get(tls, key), "'%s' must name a PEM file", key);
    return 0;
}

static int read_tls(struct reader *reader, const struct yaml *tls)
{
    struct output *output = reader->output;
    bool verify = true;
    TRY(yaml_check_keys(tls, "'tls'", (const char *[]){"ca", "certificate", "key", "verify", NULL},
                        reader->error));
    TRY(read_pem(reader, tls, "ca", &output->ca));
    TRY(read_pem(reader, tls, "certificate", &output->certificate));
    TRY(read_pem(reader, tls, "key", &output->key));
    TRY(yaml_read_bool(tls, "verify", &verify, reader->error));
    output->skips_verification = !verify;
    return 0;
}

static int read_shipping(struct reader *reader, const struct yaml *ship)
{
    struct output *output = reader->output;
    const char *condition = NULL;
    output->ships_processes = output->ships_sandboxes = true;
    TRY(yaml_check_keys(ship, "'ship'", (const char *[]){"events", "processes", "sandboxes", NULL},
                        reader->error));
    TRY(yaml_read_bool(ship, "processes", &output->ships_processes, reader->error));
    TRY(yaml_read_bool(ship, "sandboxes", &output->ships_sandboxes, reader->error));
    TRY(yaml_read_text(ship, "events", &condition, reader->error));
    if (!condition || boolean_parse(str_of(condition)) == 0)
        return 0;
    struct str text = boolean_parse(str_of(condition)) > 0 ? STR("evt.type exists") : str_of(condition);
    return ruleset_condition(reader->policy->rules, "events to ship", text, yaml_get(ship, "events"),
                             &output->shipped_events, reader->error);
}

static int read_output(struct reader *reader)
{
    struct output *output = reader->output;
    const struct yaml *map = reader->map;
    struct error *error = reader->error;
    int kind = OUTPUT_WEBHOOK;
    TRY(yaml_read_choice(map, "type", output_kind_names, OUTPUT_KIND_COUNT, &kind, error));
    TRY(yaml_check_keys(map, "an output of this type", keys_of_kind[MIN(kind, OUTPUT_OPENSEARCH)], error));
    int format = kind >= OUTPUT_OPENSEARCH ? FORMAT_ECS : FORMAT_FALCO;
    output->kind = (enum output_kind)kind;
    output->name = output_kind_names[kind];
    output->batch_size = kind == OUTPUT_WEBHOOK ? 1 : 500;
    output->index = kind >= OUTPUT_OPENSEARCH ? "sandwatch" : NULL;
    TRY(yaml_read_text(map, "name", &output->name, error));
    TRY(yaml_read_text(map, "index", &output->index, error));
    TRY(yaml_read_choice(map, "format", format_names, ALERT_FORMAT_COUNT, &format, error));
    TRY(priority_read(map, "min_priority", &output->least_priority, error));
    TRY(yaml_read_scalars(map, "tags", &output->tags, error));
    TRY(yaml_read_scalars(map, "exclude_tags", &output->excluded_tags, error));
    TRY(yaml_read_int(map, "batch_size", 1, 10000, &output->batch_size, error));
    TRY(yaml_read_duration(map, "timeout", &output->timeout, error));
    TRY(read_secret(reader, yaml_get(map, "url"), "url", true, &output->url));
    output->format = (enum alert_format)format;
    if (!output->url || !is_web_address(output->url))
        return yaml_error(error, output->url ? yaml_get(map, "url") : map,
                          "an output needs a 'url' that starts with http:// or https://");
    if (strlen(output->name) >= sizeof(((struct output_vitals *)NULL)->name) || !output->timeout)
        return yaml_error(error, map,
                          output->timeout ? "the output's name is too long" : "'timeout' cannot be 0");
    if (kind >= OUTPUT_OPENSEARCH && output->index[strspn(output->index, NAME_CHARACTERS)])
        return yaml_error(error, yaml_get(map, "index"),
                          "'index' may hold only lower-case letters, digits, '-', '_' and '.'");
    TRY(read_credentials(reader));
    TRY(read_signing_keys(reader));
    if (yaml_get(map, "tls"))
        TRY(read_tls(reader, yaml_get(map, "tls")));
    return yaml_get(map, "ship") ? read_shipping(reader, yaml_get(map, "ship")) : 0;
}

static bool name_is_taken(const struct outputs *outputs, const char *name)
{
    for (size_t i = 0; i < outputs->count; i++)
        if (strcmp(outputs->items[i].name, name) == 0)
            return true;
    return false;
}

int outputs_load(struct policy *policy, struct outputs *ret, struct error *error)
{
    struct config *config = &policy->config;
    const struct output usual = {.hostname = config->hostname,
                                 .least_priority = PRIORITY_DEBUG,
                                 .batch_size = 1,
                                 .timeout = 15 * SECOND};
    size_t wanted = config->webhooks.count + (config->outputs ? MAX(config->outputs->count, 1) : 0);
    struct outputs outputs = {ARENA_NEW(&config->arena, struct output, wanted + 1)};
    const struct yaml *map;
    if (!outputs.items || wanted > VITALS_OUTPUTS)
        return error_set(error, "more than the limit of %d outputs", VITALS_OUTPUTS);
    YAML_FOREACH (map, config->outputs) {
        struct output *output = &outputs.items[outputs.count];
        *output = usual;
        TRY(read_output(&(struct reader){policy, output, map, error}));
        if (name_is_taken(&outputs, output->name))
            return yaml_error(error, map, "another output is called '%s'; give each its own 'name'",
                              output->name);
        outputs.count++;
    }
    for (size_t i = 0, number = 1; i < config->webhooks.count; i++) {
        struct output *output = &outputs.items[outputs.count];
        *output = usual;
        output->url = config->webhooks.items[i];
        for (output->name = "webhook"; output->name && name_is_taken(&outputs, output->name);)
            output->name = arena_printf(&config->arena, "webhook-%zu", ++number).ptr;
        if (!output->name || !is_web_address(output->url))
            return error_set(error, "--webhook needs a URL that starts with http:// or https://");
        outputs.count++;
    }
    *ret = outputs;
    return 0;
}

static bool has_any_tag(const json_t *alert, const struct yaml *tags)
{
    const json_t *its_tags = json_at(alert, "tags");
    const struct yaml *tag;
    YAML_FOREACH (tag, tags)
        for (size_t i = 0; i < json_array_size(its_tags); i++)
            if (str_equal(json_str(json_array_get(its_tags, i)), tag->text))
                return true;
    return false;
}

bool output_wants(const struct output *output, const json_t *alert)
{
    return str_index(json_str_at(alert, "priority"), priority_names, PRIORITY_COUNT) <=
               (int)output->least_priority &&
           (!yaml_item(output->tags, 0) || has_any_tag(alert, output->tags)) &&
           !has_any_tag(alert, output->excluded_tags);
}
