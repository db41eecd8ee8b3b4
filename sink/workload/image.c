#include "workload/image.h"

#define OFFICIAL "library/"

static const char *const hub_prefixes[] = {"", "docker.io/", "index.docker.io/", "registry-1.docker.io/"};

/* Missing if it is in another registry. A first part is a registry's name only if it could be a host's. */
static struct str path_on_hub(struct str repository)
{
    struct str rest = repository, first;
    for (size_t i = 1; i < COUNT(hub_prefixes); i++)
        if (str_starts(repository, str_of(hub_prefixes[i])))
            return str_skip(repository, strlen(hub_prefixes[i]));
    str_split(&rest, '/', &first);
    bool names_registry = rest.len && (str_contains(first, STR(".")) || str_contains(first, STR(":")) ||
                                       str_is(first, "localhost"));
    return names_registry ? STR_NONE : repository;
}

static void add_versions(struct buf *out, const char *host, const char *folder, struct str path,
                         struct str tag, struct str digest)
{
    for (int with_tag = 0; with_tag <= (tag.len > 0); with_tag++)
        for (int with_digest = 0; with_digest <= (digest.len > 0); with_digest++) {
            buf_printf(out, "%s%s%.*s", host, folder, STR_ARG(path));
            if (with_tag)
                buf_printf(out, ":%.*s", STR_ARG(tag));
            if (with_digest)
                buf_printf(out, "@%.*s", STR_ARG(digest));
            buf_add_char(out, '\0');
        }
}

void image_add_spellings(struct buf *out, struct str repository, struct str tag, struct str digest)
{
    struct str path = repository.len ? path_on_hub(repository) : STR_NONE;
    if (repository.len && !path.ptr)
        add_versions(out, "", "", repository, tag, digest);
    path = str_skip(path, str_starts(path, STR(OFFICIAL)) ? strlen(OFFICIAL) : 0);
    for (size_t i = 0; path.ptr && i < COUNT(hub_prefixes); i++) {
        add_versions(out, hub_prefixes[i], "", path, tag, digest);
        if (!str_contains(path, STR("/")))
            add_versions(out, hub_prefixes[i], OFFICIAL, path, tag, digest);
    }
}
