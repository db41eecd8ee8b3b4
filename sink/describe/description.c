#include "describe/description.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/io.h"
#include "workload/spec.h"

#define SHA256_DIGITS 64

int description_add_engine(struct description *description)
{
    /* Docker and Kubernetes run containers through containerd, and know more than it does. */
    static const struct {
        const char *name;
        engine_describer *describe;
    } engines[] = {
        {.name = "podman", .describe = podman_describe},
        {.name = "docker", .describe = docker_describe},
        {.name = "kubernetes", .describe = kubernetes_describe},
        {.name = "containerd", .describe = containerd_describe},
    };
    for (size_t i = 0; i < COUNT(engines); i++) {
        int r = engines[i].describe(description);
        if (!r)
            continue;
        json_put(description->facts, "engine", json_string(engines[i].name));
        return MIN(r, 0);
    }
    return 0;
}

int description_read_json(struct description *description, json_t **ret, const char *path_format, ...)
{
    CLEANUP(buf_done) struct buf text = {.limit = STATE_FILE_PARSE_LIMIT};
    char path[PATH_MAX];
    va_list args;
    va_start(args, path_format);
    vsnprintf(path, sizeof path, path_format, args);
    va_end(args);
    int r = read_file(path, &text);
    if (r < 0)
        return error_errno(description->error, r, "%s", path);
    *ret = json_parse(buf_str(&text));
    return *ret ? 0 : error_set(description->error, "%s: not JSON", path);
}

void description_set_labels(struct description *description, json_t *labels, const json_t *image_config)
{
    JSON_AUTO json_t *own = json_object(), *inherited = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (labels, key, value) {
        bool is_inherited = json_equal(value, json_object_get(json_at(image_config, "config.Labels"), key));
        json_object_set(is_inherited ? inherited : own, key, value);
    }
    facts_set_labels(description->facts, "labels", own);
    facts_set_labels(description->facts, "image_labels", inherited);
}

struct str digest_hex(struct str digest)
{
    struct str hex = str_skip(digest, str_starts(digest, STR("sha256:")) ? strlen("sha256:") : 0);
    for (size_t i = 0; i < hex.len; i++)
        if (!hex.ptr[i] || !strchr("0123456789abcdef", hex.ptr[i]))
            return STR_NONE;
    return hex.len == SHA256_DIGITS ? hex : STR_NONE;
}
