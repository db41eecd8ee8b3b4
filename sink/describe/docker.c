/* Docker keeps each container in DATA_ROOT/containers/ID. */
#include <glob.h>
#include <stdio.h>

#include "base/path.h"
#include "describe/description.h"
#include "workload/spec.h"

#define USUAL_DATA_ROOT "/var/lib/docker"

/* Docker mounts the container's hostname and hosts files from that folder. */
static struct str find_data_root(const struct description *description)
{
    char ending[NAME_MAX + 32];
    const json_t *mount;
    size_t i;
    snprintf(ending, sizeof ending, "/containers/%s", description->id);
    json_array_foreach (json_at(description->state, "spec.mounts"), i, mount) {
        struct str folder = path_directory(json_str_at(mount, "source"));
        if (str_ends(folder, str_of(ending)))
            return str_head(folder, folder.len - strlen(ending));
    }
    bool is_dockers = str_ends(path_directory(json_str_at(description->state, "bundleDir")), STR("/moby"));
    return is_dockers ? STR(USUAL_DATA_ROOT) : STR_NONE;
}

/* An image that was pulled has a name of the form REPOSITORY@DIGEST too. */
static void add_digest(struct description *description, const char *store, struct str image_id)
{
    JSON_AUTO json_t *all = NULL;
    const char *repository = json_str_at(description->facts, "repository").ptr, *name;
    json_t *id;
    if (!repository || description_read_json(description, &all, "%s/repositories.json", store) < 0)
        return;
    json_object_foreach (json_object_get(json_at(all, "Repositories"), repository), name, id)
        if (strchr(name, '@') && str_equal(json_str(id), image_id) && !json_at(description->facts, "digest"))
            facts_set_text(description->facts, "digest", str_of(strchr(name, '@') + 1));
}

/* Docker may leave its images to the host's containerd, or to one that it runs itself. An image's id is then
 * its digest. That may be of an index of which only one platform was pulled, which the manifest names. */
static int read_from_containerd(struct description *description, struct str data_root,
                                const json_t *container, json_t **ret)
{
    struct str image_id = json_str_at(container, "Image"),
               digest = str_or(json_str_at(container, "ImageManifest.digest"), image_id);
    char own_root[PATH_MAX];
    snprintf(own_root, sizeof own_root, "%.*s/containerd/daemon", STR_ARG(data_root));
    if (containerd_image_config(description, own_root, digest, ret) < 0)
        TRY(containerd_image_config(description, json_str_at(description->settings, "containerd_root").ptr,
                                    digest, ret));
    if (!json_at(description->facts, "digest"))
        facts_set_text(description->facts, "digest", image_id);
    return 0;
}

static int read_image(struct description *description, struct str data_root, const json_t *container,
                      json_t **ret)
{
    struct str image_id = json_str_at(container, "Image");
    CLEANUP(globfree) glob_t stores = {0};
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%.*s/image/*", STR_ARG(data_root));
    glob(pattern, 0, NULL, &stores);
    for (size_t i = 0; i < stores.gl_pathc; i++)
        if (description_read_json(description, ret, "%s/imagedb/content/sha256/%.*s", stores.gl_pathv[i],
                                  STR_ARG(digest_hex(image_id))) == 0) {
            add_digest(description, stores.gl_pathv[i], image_id);
            return 0;
        }
    return read_from_containerd(description, data_root, container, ret);
}

int docker_describe(struct description *description)
{
    JSON_AUTO json_t *container = NULL, *image = NULL;
    struct str data_root = find_data_root(description);
    if (!data_root.ptr)
        return 0;
    TRY(description_read_json(description, &container, "%.*s/containers/%s/config.v2.json",
                              STR_ARG(data_root), description->id));
    struct str name = json_str_at(container, "Name");
    facts_set_text(description->facts, "name", str_skip(name, str_starts(name, STR("/"))));
    facts_set_image(description->facts, json_str_at(container, "Config.Image"));
    facts_set_text(description->facts, "image_id", digest_hex(json_str_at(container, "Image")));
    json_t *labels = json_at(container, "Config.Labels");
    /* Without the image's labels, the container's own cannot be told from them. */
    if (read_image(description, data_root, container, &image) < 0 && json_object_size(labels))
        return error_set(description->error, "its image is not under %.*s, so its labels are unknown",
                         STR_ARG(data_root));
    description_set_labels(description, labels, image);
    return 1;
}
