#include "profile/variety.h"

#include "base/path.h"

/* With fewer, a fixed workload's odd run would pass for variety. */
#define LEAST_RUNS 8
#define STEADY_PERCENT 15

unsigned variety_of(const struct sightings *patterns, uint32_t runs)
{
    CLEANUP(map_done) struct map novel = {0};
    const struct sighting *pattern;
    MAP_FOREACH (pattern, &patterns->by_text)
        if (pattern->runs.first && pattern->runs.first == pattern->runs.last)
            (void)map_put_number(&novel, pattern->runs.first, 1); /* without it, the profile is stricter */
    return runs ? (unsigned)(100 * (uint64_t)novel.count / runs) : 0;
}

bool variety_is_high(unsigned variety, uint32_t runs)
{
    return runs >= LEAST_RUNS && variety > STEADY_PERCENT;
}

/* The system's own folders are never allowed whole. */
static void add_area(struct buf *out, struct str pattern)
{
    static const char *const shared[] = {"etc", "usr",  "var",  "opt", "run",  "dev", "proc",
                                         "sys", "root", "home", "bin", "sbin", "lib"};
    struct str rest = str_skip(pattern, 1), part;
    str_split(&rest, '/', &part);
    if (str_index(part, shared, COUNT(shared)) >= 0)
        str_split(&rest, '/', &part);
    buf_add(out, str_head(pattern, pattern.len - rest.len));
    buf_puts(out, rest.len ? "**" : "");
}

static void add_wide_form(struct buf *out, struct str pattern)
{
    if (str_starts(pattern, STR("unix:/tmp/"))) { /* elsewhere, a socket's neighbours are other services */
        buf_puts(out, "unix:");
        add_area(out, str_skip(pattern, strlen("unix:")));
    } else if (str_starts(pattern, STR("127.")) || str_starts(pattern, STR("0.0.0.0:"))) {
        struct str address;
        str_split(&pattern, ':', &address);
        buf_printf(out, "%.*s:*", STR_ARG(address));
    } else if (path_is_absolute(pattern)) {
        add_area(out, pattern);
    } else {
        buf_add(out, pattern);
    }
}

/* A job that keeps anything in one of a home's standard folders may keep something in the others. */
static void add_sibling_areas(struct str area, struct span runs, struct sightings *out)
{
    static const char *const standard[] = {"/.cache/**", "/.config/**", "/.local/**"};
    CLEANUP(buf_done) struct buf sibling = {0};
    struct str home = path_directory(path_directory(area));
    if (!home.len || str_index(str_skip(area, home.len), standard, COUNT(standard)) < 0)
        return;
    for (size_t i = 0; i < COUNT(standard); i++) {
        buf_clear(&sibling);
        buf_printf(&sibling, "%.*s%s", STR_ARG(home), standard[i]);
        sightings_add(out, buf_str(&sibling), runs);
    }
}

void variety_widen(const struct sightings *patterns, struct sightings *out)
{
    CLEANUP(buf_done) struct buf wide = {0};
    const struct sighting *pattern;
    MAP_FOREACH (pattern, &patterns->by_text) {
        buf_clear(&wide);
        add_wide_form(&wide, pattern->text);
        sightings_add(out, buf_str(&wide), pattern->runs);
        add_sibling_areas(buf_str(&wide), pattern->runs, out);
    }
}
