/* podman's bundle is STORAGE/DRIVER-containers/ID/userdata. With a transient store, STORAGE is its run root.
 */
#include <sodium.h>
#include <stdio.h>

#include "base/path.h"
#include "base/units.h"
#include "describe/bolt.h"
#include "describe/description.h"
#include "store/database.h"
#include "workload/spec.h"

#define CONTAINERS_ENDING "-containers"
#define BUSY_TIMEOUT_MS 2000
#define IMAGE_KEY_SIZE 72

static int read_from_sqlite(struct description *description, const char *path, json_t **ret)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    JSON_AUTO json_t *rows = NULL;
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK)
        return error_set(description->error, "%s: %s", path, sqlite3_errmsg(db));
    sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
    TRY(database_objects(db, "SELECT CAST(JSON AS TEXT) AS config FROM ContainerConfig WHERE ID = ?",
                         CELLS(cell_text(str_of(description->id))), &rows, description->error));
    *ret = json_parse(json_str_at(json_array_get(rows, 0), "config"));
    return 0;
}

/* `*ret` stays NULL if that folder's databases do not have it. */
static int read_from_folder(struct description *description, struct str folder, json_t **ret)
{
    JSON_AUTO json_t *text = NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/bolt_state.db", STR_ARG(folder));
    int r = bolt_read(path, (const char *[]){"ctr", description->id, "config", NULL}, &text);
    if (r < 0 && r != -ENOENT)
        return error_errno(description->error, r, "%s", path);
    snprintf(path, sizeof path, "%.*s/db.sql", STR_ARG(folder));
    *ret = json_parse(json_str(text));
    return *ret || access(path, F_OK) < 0 ? 0 : read_from_sqlite(description, path, ret);
}

static int read_container(struct description *description, struct str storage, json_t **ret)
{
    CLEANUP(buf_done) struct buf folders = {0};
    podman_add_database_folders(&folders, storage);
    for (struct str rest = buf_str(&folders), folder; !*ret && str_split(&rest, '\0', &folder);)
        TRY(read_from_folder(description, folder, ret));
    return *ret ? 0
                : error_set(description->error,
                            "podman's database is not under %.*s, its static_dir or its tmp_dir",
                            STR_ARG(storage));
}

/* `driver` is the path up to "-images". The config's file is named by the base64 of its digest. */
static int read_image(struct description *description, struct str driver, struct str id, json_t **ret)
{
    JSON_AUTO json_t *images = NULL;
    char key[IMAGE_KEY_SIZE], name[sodium_base64_ENCODED_LEN(IMAGE_KEY_SIZE, sodium_base64_VARIANT_ORIGINAL)];
    const json_t *image;
    size_t i;
    TRY(description_read_json(description, &images, "%.*s-images/images.json", STR_ARG(driver)));
    json_array_foreach (images, i, image)
        if (str_equal(json_str_at(image, "id"), id) && !json_at(description->facts, "digest"))
            facts_set_text(description->facts, "digest", json_str_at(image, "digest"));
    snprintf(key, sizeof key, "sha256:%.*s", STR_ARG(id));
    sodium_bin2base64(name, sizeof name, (const unsigned char *)key, strlen(key),
                      sodium_base64_VARIANT_ORIGINAL);
    return description_read_json(description, ret, "%.*s-images/%.*s/=%s", STR_ARG(driver), STR_ARG(id),
                                 name);
}

/* The container's staticDir is its folder in the main store. */
static int find_image(struct description *description, struct str containers, const json_t *container,
                      json_t **ret)
{
    CLEANUP(buf_done) struct buf stores = {0};
    struct str driver = path_basename(str_head(containers, containers.len - strlen(CONTAINERS_ENDING)));
    struct str home = path_directory(path_directory(json_str_at(container, "staticDir")));
    char path[PATH_MAX];
    int r = 0;
    buf_printf(&stores, "%.*s%c", STR_ARG(path_directory(home.len ? home : containers)), '\0');
    podman_add_image_stores(&stores);
    for (struct str rest = buf_str(&stores), store; !*ret && str_split(&rest, '\0', &store);) {
        snprintf(path, sizeof path, "%.*s/%.*s", STR_ARG(store), STR_ARG(driver));
        r = read_image(description, str_of(path), digest_hex(json_str_at(container, "rootfsImageID")), ret);
    }
    return r;
}

int podman_describe(struct description *description)
{
    JSON_AUTO json_t *container = NULL, *image = NULL;
    struct str containers = path_directory(path_directory(json_str_at(description->state, "bundleDir")));
    const json_t *manager =
        json_object_get(json_at(description->state, "spec.annotations"), "io.container.manager");
    if (!str_ends(containers, STR(CONTAINERS_ENDING)) || !str_is(json_str(manager), "libpod"))
        return 0;
    TRY(read_container(description, path_directory(containers), &container));
    struct str image_id = digest_hex(json_str_at(container, "rootfsImageID"));
    facts_set_text(description->facts, "name", json_str_at(container, "name"));
    facts_set_image(description->facts, json_str_at(container, "rootfsImageName"));
    facts_set_text(description->facts, "image_id", image_id);
    if (image_id.ptr) /* else it runs from a folder */
        TRY(find_image(description, containers, container, &image));
    description_set_labels(description, json_at(container, "labels"), image);
    return 1;
}
