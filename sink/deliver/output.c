#include "deliver/output.h"

#include <curl/curl.h>
#include <sodium.h>

#include "ingest/socket.h"

#define KEY_LIMIT 32
#define NAME_OF_ROW(name, type) name,
#define TYPE_OF_ROW(name, type) &(type),

static const char *const type_names[] = {OUTPUT_TYPE_ROWS(NAME_OF_ROW)};
static const struct output_type *const types[] = {OUTPUT_TYPE_ROWS(TYPE_OF_ROW)};
static const char *const format_names[] = {"falco", "ocsf", "ecs"};

struct reader {
    struct rulebook *rulebook;
    struct output *output;
    const struct yaml *map;
    struct error *error;
};

static struct arena *arena_of(const struct reader *reader)
{
    return &reader->rulebook->config.arena;
}

static int read_named_file(struct reader *reader, const struct yaml *map, const char *key, struct str *ret)
{
    const char *path = NULL;
    TRY(yaml_read_text(map, key, &path, reader->error));
    path = path ? config_path(&reader->rulebook->config, path) : NULL;
    if (path && files_read(&reader->rulebook->files, path, ret, reader->error) < 0)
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
    value = arena_copy(arena_of(reader), str_trim(str_skip_byte_order_mark(value)));
    if (!value.len || strcspn(value.ptr, "\r\n") != value.len)
        return yaml_error(reader->error, node, "'%s' must be one line, and not empty", what);
    if (node->kind == YAML_MAP && reader->output->secret_count < OUTPUT_SECRET_LIMIT)
        reader->output->secrets[reader->output->secret_count++] = value.ptr;
    *ret = value.ptr;
    return 0;
}

int output_check_web_address(const struct output *output, const struct yaml *map, struct error *error)
{
    const char *url = output->url ? output->url : "";
    CURLU *parsed = curl_url();
    bool valid = parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                 (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0);
    curl_url_cleanup(parsed);
    if (valid)
        return 0;
    if (!map)
        return error_set(error, "--webhook needs a URL that starts with http:// or https://");
    return yaml_error(error, output->url ? yaml_get(map, "url") : map,
                      "an output needs a 'url' that starts with http:// or https://");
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
    /* The user's own Authorization takes the place of the token's. */
    if (output->has_token && strcasecmp(name, "Authorization") == 0)
        output->headers[0] = header;
    else
        output->headers[output->header_count++] = header;
    return 0;
}

static int read_credentials(struct reader *reader)
{

    struct output *output = reader->output;
    const struct yaml *headers = yaml_get(reader->map, "headers");
    const char *value = NULL;
    TRY(yaml_read_text(reader->map, "username", &output->username, reader->error));
    TRY(read_secret(reader, yaml_get(reader->map, "password"), "password", false, &output->password));
    TRY(read_secret(reader, yaml_get(reader->map, "token"), "token", false, &value));
    if (value)
        TRY(add_header(reader, reader->map, "Authorization", output->type->token_scheme, value));
    output->has_token = value != NULL;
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
    return ruleset_condition(reader->rulebook->rules, "events to ship", text, yaml_get(ship, "events"),
                             &output->shipped_events, reader->error);
}

static void set_type(struct output *output, int row)
{
    output->type = types[row];
    output->name = output->type_name = type_names[row];
    output->batch_size = output->type->batch_size;
    output->index = output->type->index;
}

static int check_keys(const struct yaml *map, const struct output_type *type, struct error *error)
{
    const char *keys[KEY_LIMIT] = {"name", "type",         "url",     "min_priority",
                                   "tags", "exclude_tags", "timeout", "tls"};
    size_t count = 0;
    while (keys[count])
        count++;
    for (const char *const *key = type->keys; *key; key++)
        keys[count++] = *key;
    assert(count < KEY_LIMIT);
    return yaml_check_keys(map, "an output of this type", keys, error);
}

static int read_output(struct reader *reader)
{
    struct output *output = reader->output;
    const struct yaml *map = reader->map, *url = yaml_get(map, "url");
    struct error *error = reader->error;
    int row = 0;
    TRY(yaml_read_choice(map, "type", type_names, COUNT(type_names), &row, error));
    set_type(output, row);
    TRY(check_keys(map, output->type, error));
    int format = output->type->format;
    TRY(yaml_read_text(map, "name", &output->name, error));
    TRY(yaml_read_text(map, "index", &output->index, error));
    TRY(yaml_read_choice(map, "format", format_names, ALERT_FORMAT_COUNT, &format, error));
    TRY(priority_read(map, "min_priority", &output->least_priority, error));
    TRY(yaml_read_scalars(map, "tags", &output->tags, error));
    TRY(yaml_read_scalars(map, "exclude_tags", &output->excluded_tags, error));
    TRY(yaml_read_int(map, "batch_size", 1, 10000, &output->batch_size, error));
    TRY(yaml_read_duration(map, "timeout", &output->timeout, error));
    TRY(read_secret(reader, url, "url", true, &output->url));
    output->format = (enum alert_format)format;
    output->url_is_secret = url && url->kind == YAML_MAP;
    if (strlen(output->name) >= sizeof(((struct output_counters *)NULL)->name) || !output->timeout)
        return yaml_error(error, map,
                          output->timeout ? "the output's name is too long" : "'timeout' cannot be 0");

    TRY(read_credentials(reader));
    TRY(read_signing_keys(reader));
    if (yaml_get(map, "tls"))
        TRY(read_tls(reader, yaml_get(map, "tls")));
    TRY(output->type->check(output, map, error));
    return yaml_get(map, "ship") ? read_shipping(reader, yaml_get(map, "ship")) : 0;
}

static bool name_is_taken(const struct outputs *outputs, const char *name)
{
    for (size_t i = 0; i < outputs->count; i++)
        if (strcmp(outputs->items[i].name, name) == 0)
            return true;
    return false;
}

int outputs_load(struct rulebook *rulebook, struct outputs *ret, struct error *error)
{
    struct config *config = &rulebook->config;
    const struct output usual = {.hostname = config->hostname,
                                 .kubernetes = config->kubernetes,
                                 .least_priority = PRIORITY_DEBUG,
                                 .dial = socket_connect_to_log,
                                 .timeout = 15 * SECOND};
    size_t wanted = config->webhooks.count + (config->outputs ? MAX(config->outputs->count, 1) : 0);
    struct outputs outputs = {.items = ARENA_NEW(&config->arena, struct output, wanted + 1)};
    const struct yaml *map;
    if (!outputs.items || wanted > COUNTERS_OUTPUTS)
        return error_set(error, "more than the limit of %d outputs", COUNTERS_OUTPUTS);
    YAML_FOREACH (map, config->outputs) {
        struct output *output = &outputs.items[outputs.count];
        *output = usual;
        TRY(read_output(
            &(struct reader){.rulebook = rulebook, .output = output, .map = map, .error = error}));
        if (name_is_taken(&outputs, output->name))
            return yaml_error(error, map, "another output is called '%s'; give each its own 'name'",
                              output->name);
        outputs.count++;
    }
    for (size_t i = 0, number = 1; i < config->webhooks.count; i++) {
        struct output *output = &outputs.items[outputs.count];
        *output = usual;
        set_type(output, 0);
        output->url = config->webhooks.items[i];
        for (output->name = "webhook"; output->name && name_is_taken(&outputs, output->name);)
            output->name = arena_printf(&config->arena, "webhook-%zu", ++number).ptr;
        if (!output->name)
            return error_errno(error, ENOMEM, "outputs");
        TRY(output->type->check(output, NULL, error));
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
    return alert_priority(alert) <= output->least_priority &&
           (!output->type->wants || output->type->wants(alert)) &&
           (!yaml_item(output->tags, 0) || has_any_tag(alert, output->tags)) &&
           !has_any_tag(alert, output->excluded_tags);
}
