#include "workload/selector.h"

#include "base/glob.h"
#include "base/path.h"
#include "workload/image.h"

static int read_patterns(const struct yaml *match, const char *key, const struct yaml **ret,
                         struct error *error)
{
    const struct yaml *patterns = yaml_get(match, key);
    const char *text;
    if (patterns && patterns->kind != YAML_MAP)
        return yaml_error(error, patterns, "'%s' maps keys to values", key);
    for (size_t i = 0; patterns && i < patterns->count; i++)
        TRY(yaml_read_text(patterns, yaml_key(patterns, i)->text.ptr, &text, error));
    *ret = patterns;
    return 0;
}

int selector_read(const struct yaml *match, struct selector *ret, struct error *error)
{
    static const char *const keys[] = {"image", "namespace", "labels", "annotations", NULL};
    struct selector selector = {.definition = match};
    if (match)
        TRY(yaml_check_keys(match, "'match'", keys, error));
    TRY(yaml_read_text(match, "image", &selector.image, error));
    TRY(yaml_read_text(match, "namespace", &selector.namespace, error));
    TRY(read_patterns(match, "labels", &selector.labels, error));
    TRY(read_patterns(match, "annotations", &selector.annotations, error));
    *ret = selector;
    return 0;
}

static bool fits(const char *pattern, struct str fact)
{
    return !pattern || (fact.ptr && glob_match(str_of(pattern), fact, false));
}

static size_t pattern_count(const struct yaml *patterns)
{
    return patterns ? patterns->count : 0;
}

static bool all_fit(const struct yaml *patterns, struct labels labels)
{
    for (size_t i = 0; i < pattern_count(patterns); i++)
        if (!fits(yaml_value(patterns, i)->text.ptr, labels_find(labels, yaml_key(patterns, i)->text)))
            return false;
    return true;
}

static bool image_fits(const char *pattern, const struct workload *workload)
{
    CLEANUP(buf_done) struct buf spellings = {0};
    struct str glob = str_of(pattern), name = str_head(glob, strcspn(pattern, ":@"));
    if (fits(pattern, workload->image))
        return true;
    /* Most patterns are ruled out by the last part of their name. */
    struct str last = path_basename(name), own = path_basename(workload->repository);
    if (!strpbrk(pattern, "*?[\\") && !strchr(pattern + name.len, '/') && !str_equal(last, own))
        return false;
    image_add_spellings(&spellings, workload->repository, workload->tag, workload->digest);
    for (struct str rest = buf_str(&spellings), spelling; str_split(&rest, '\0', &spelling);)
        if (glob_match(glob, spelling, false))
            return true;
    return false;
}

/* Its engine gives a container's labels, and outside Kubernetes its image. Its spec gives the rest. */
static int closeness(const struct selector *selector, const struct workload *workload,
                     const struct workload *pod, bool hopes)
{
    bool awaits_spec = hopes && !workload->facts, awaits_engine = hopes && !workload->described;
    struct str namespace = str_or(workload->namespace, pod->namespace);
    if (!fits(selector->namespace, namespace) && !(awaits_spec && !namespace.ptr))
        return -1;
    if ((!awaits_engine && !all_fit(selector->labels, workload->labels)) ||
        (!awaits_spec && !all_fit(selector->annotations, workload->annotations)))
        return -1;
    bool awaits_image = awaits_spec || (awaits_engine && !workload->image.ptr && !workload->pod.ptr);
    if (selector->image && !awaits_image && !image_fits(selector->image, workload))
        return -1;
    return !!selector->image + !!selector->namespace +
           (int)(pattern_count(selector->labels) + pattern_count(selector->annotations));
}

int selector_closeness(const struct selector *selector, const struct workload *workload,
                       const struct workload *pod)
{
    return closeness(selector, workload, pod, false);
}

int selector_possible_closeness(const struct selector *selector, const struct workload *workload,
                                const struct workload *pod)
{
    return closeness(selector, workload, pod, true);
}

typedef bool pattern_relation(struct str first, struct str second);

static bool all_related(const struct yaml *first, const struct yaml *second, pattern_relation *holds)
{
    for (size_t i = 0; i < pattern_count(first); i++) {
        const struct yaml *other = yaml_get(second, yaml_key(first, i)->text.ptr);
        if (!other || !holds(yaml_value(first, i)->text, other->text))
            return false;
    }
    return pattern_count(first) == pattern_count(second);
}

static bool are_related(const struct selector *first, const struct selector *second, pattern_relation *holds)
{
    return !first->image == !second->image && !first->namespace == !second->namespace &&
           holds(str_of(first->image), str_of(second->image)) &&
           holds(str_of(first->namespace), str_of(second->namespace)) &&
           all_related(first->labels, second->labels, holds) &&
           all_related(first->annotations, second->annotations, holds);
}

bool selectors_tie(const struct selector *first, const struct selector *second)
{
    return are_related(first, second, str_equal);
}

/* A star in the other stands for more than any one character does. */
static bool takes_in(struct str wider, struct str other)
{
    return str_equal(wider, other) || ((str_contains(wider, STR("*")) || !str_contains(other, STR("*"))) &&
                                       glob_match(wider, other, false));
}

bool selector_covers(const struct selector *wider, const struct selector *other)
{
    return are_related(wider, other, takes_in);
}

static void add_term(struct buf *out, const char *kind, const char *key, const char *pattern)
{
    if (!pattern)
        return;
    buf_separate(out, ", ");
    buf_printf(out, "%s%s=%s", kind, key, pattern);
}

void selector_describe(const struct selector *selector, struct buf *out)
{
    add_term(out, "", "image", selector->image);
    add_term(out, "", "namespace", selector->namespace);
    for (size_t i = 0; i < pattern_count(selector->labels); i++)
        add_term(out, "label ", yaml_key(selector->labels, i)->text.ptr,
                 yaml_value(selector->labels, i)->text.ptr);
    for (size_t i = 0; i < pattern_count(selector->annotations); i++)
        add_term(out, "annotation ", yaml_key(selector->annotations, i)->text.ptr,
                 yaml_value(selector->annotations, i)->text.ptr);
    buf_puts(out, out->len ? "" : "every sandbox");
}
