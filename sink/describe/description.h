/* What an engine knows of a container, and its OCI spec leaves out. It comes from the engine's own files,
 * since an engine's socket is as good as root, and does not answer for a container while that is starting. */
#pragma once

#include "base/json.h"
#include "base/log.h"

struct description {
    const json_t *settings; /* as link/start.h lists them */
    const json_t *state;    /* runsc's state file */
    const char *id;
    json_t *facts; /* those of the spec, to be added to */
    struct error *error;
};

/* Each returns 1 if the container is that engine's, and has been described; 0 if it is not; or why it could
 * not be. */
typedef int engine_describer(struct description *description);
engine_describer podman_describe, docker_describe, kubernetes_describe, containerd_describe;

/* Tries each engine. */
int description_add_engine(struct description *description);
/* container_files.c: the names of users and groups, the resolvers and the pinned hosts, from beneath the
 * container's root. */
void description_add_files(json_t *facts, int root);

/* What follows is for the engines. */

int description_read_json(struct description *description, json_t **ret, const char *path_format, ...)
    PRINTF(3);
/* Engines merge an image's labels into the container's, so those that the image's config has too are set
 * apart. */
void description_set_labels(struct description *description, json_t *labels, const json_t *image_config);
/* containerd.c: the config of the image with that digest, in the content store under `root`. */
int containerd_image_config(struct description *description, const char *root, struct str digest,
                            json_t **ret);
/* podman_places.c: each appends folders, with a NUL after each. `storage` is where the container's bundle is.
 */
void podman_add_database_folders(struct buf *out, struct str storage);
void podman_add_image_stores(struct buf *out);
/* The hex part of sha256:HEX, or of a bare one. Missing unless it is fit for a path. */
struct str digest_hex(struct str digest);
