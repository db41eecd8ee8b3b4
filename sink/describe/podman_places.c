/* Where podman's settings have it keep its database and its images. */
#include <glob.h>

#include "base/io.h"
#include "base/toml.h"
#include "describe/description.h"

#define USUAL_TMP_DIR "/run/libpod"

struct setting_place {
    const char *table, *key;
};

/* Any file's value is worth a look, so there is no need to know which would win. */
static void add_settings(struct buf *out, const char *patterns, const char *variable,
                         const struct setting_place *places, size_t count)
{
    CLEANUP(globfree) glob_t files = {0};
    glob(getenv(variable) ? getenv(variable) : patterns, GLOB_BRACE, NULL, &files);
    for (size_t file = 0; file < files.gl_pathc; file++) {
        CLEANUP(buf_done) struct buf text = {.limit = MIB};
        (void)read_file(files.gl_pathv[file], &text);
        for (size_t i = 0; i < count; i++)
            for (struct str rest = toml_get(buf_str(&text), places[i].table, places[i].key), folder;
                 toml_take_string(&rest, &folder);)
                buf_printf(out, "%.*s%c", STR_ARG(folder), '\0');
    }
}

void podman_add_database_folders(struct buf *out, struct str storage)
{
    static const struct setting_place places[] = {{.table = "engine", .key = "static_dir"},
                                                  {.table = "engine", .key = "tmp_dir"}};
    buf_printf(out, "%.*s%c%.*s/libpod%c", STR_ARG(storage), '\0', STR_ARG(storage), '\0');
    add_settings(out, "{/usr/share,/etc}/containers/containers.conf{,.d/*.conf}", "CONTAINERS_CONF", places,
                 COUNT(places));
    buf_add(out, STR(USUAL_TMP_DIR "\0"));
}

void podman_add_image_stores(struct buf *out)
{
    static const struct setting_place places[] = {
        {.table = "storage", .key = "imagestore"},
        {.table = "storage.options", .key = "additionalimagestores"}};
    add_settings(out, "{/usr/share,/etc}/containers/storage.conf", "CONTAINERS_STORAGE_CONF", places,
                 COUNT(places));
}
