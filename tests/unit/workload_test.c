#include <stdio.h>

#include "unit.h"
#include "workload/selector.h"
#include "workload/spec.h"

static void facts_split_the_image_and_leave_out_the_environment(void **state)
{
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *spec = json_pack(
        "{s{s[s],s{s[ss]}},s{ss,ss},s[{ss,ss,s[ss]}]}", "process", "env", "K=hidden", "capabilities",
        "effective", "CAP_KILL", "CAP_CHOWN", "annotations", "io.kubernetes.cri.image-name",
        "host:5000/a/b:1.2@sha256:ff", "applied", "{\"env\":\"hidden\"}", "mounts", "source", "/data",
        "destination", "/in", "options", "rbind", "ro");
    JSON_AUTO json_t *facts = spec_facts(spec);
    assert_str(json_str_at(facts, "repository"), "host:5000/a/b");
    assert_str(json_str_at(facts, "tag"), "1.2");
    assert_str(json_str_at(facts, "digest"), "sha256:ff");
    assert_str(json_str_at(facts, "cap_effective"), "CAP_KILL CAP_CHOWN");
    json_add(&text, facts);
    assert_true(str_contains(buf_str(&text), STR("[\"/data\",\"/in\",\"ro\",\"false\",\"rprivate\"]")));
    assert_false(str_contains(buf_str(&text), STR("hidden")));
}

/* What the engine says comes after the tenant's filler. */
static struct workload *workload_with_filler(int count)
{
    JSON_AUTO json_t *spec = json_pack("{s{}}", "annotations");
    json_t *annotations = json_at(spec, "annotations");
    char key[32];
    for (int i = 0; i < count; i++) {
        snprintf(key, sizeof key, "filler-%d", i);
        json_object_set_new(annotations, key, json_string("x"));
    }
    json_object_set_new(annotations, "io.kubernetes.cri.image-name", json_string("example.com/agent:1"));
    json_object_set_new(annotations, "io.kubernetes.cri.sandbox-namespace", json_string("team-a"));
    json_object_set_new(annotations, "tier", json_string("notebook"));
    return workload_new(spec_facts(spec));
}

static void many_annotations_cost_no_other_fact(void **state)
{
    CLEANUP(workload_unrefp)
    struct workload *some = workload_with_filler(200), *flood = workload_with_filler(5000);
    assert_str(labels_find(some->annotations, STR("tier")), "notebook");
    assert_false(some->incomplete);
    assert_str(flood->namespace, "team-a");
    assert_str(flood->repository, "example.com/agent");
    assert_true(flood->incomplete);
}

static void a_selector_counts_what_fits(void **state)
{
    static const struct {
        const char *match;
        int closeness;
    } cases[] = {
        {"{}", 0},
        {"{image: example.com/agent}", 1},
        {"{image: 'example.com/*', namespace: 'team-?'}", 2},
        {"{namespace: team-a, annotations: {tier: 'note*'}}", 2},
        {"{namespace: team-b}", -1},
        {"{annotations: {absent: '*'}}", -1},
    };
    CLEANUP(workload_unrefp) struct workload *workload = workload_with_filler(0);
    CLEANUP(arena_done) struct arena arena = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const struct yaml *documents;
        struct selector selector;
        struct error error;
        assert_int_equal(yaml_load(&arena, "match", str_of(cases[i].match), &documents, &error), 0);
        assert_int_equal(selector_read(yaml_item(documents, 0), &selector, &error), 0);
        assert_int_equal(selector_closeness(&selector, workload, &unknown_workload), cases[i].closeness);
    }
}

static void an_image_fits_however_either_side_spells_it(void **state)
{
    static const struct {
        const char *pattern, *image;
        bool fits;
    } cases[] = {
        {"python:3.12", "docker.io/library/python:3.12", true},
        {"docker.io/library/python:3.12", "python:3.12", true},
        {"python:3.12", "python:3.12@sha256:ff", true},
        {"python@sha256:ff", "docker.io/library/python:3.12@sha256:ff", true},
        {"python:latest", "python", true},
        {"acme/runner", "docker.io/acme/runner:1", true},
        {"docker.io/acme/*", "acme/runner:1", true},
        {"host:5000/a", "host:5000/a:1", true},
        {"python:3.12", "python:3.11", false},
        {"node:22", "other.test/x/node:22", false},
        {"node:22", "localhost/node:22", false},
        {"runner", "acme/runner", false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_t *facts = json_object();
        facts_set_image(facts, str_of(cases[i].image));
        CLEANUP(workload_unrefp) struct workload *workload = workload_new(facts);
        if ((selector_closeness(&(struct selector){.image = cases[i].pattern}, workload, workload) > 0) !=
            cases[i].fits)
            fail_msg("%s and %s", cases[i].pattern, cases[i].image);
    }
}

int test_workload(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(facts_split_the_image_and_leave_out_the_environment),
        cmocka_unit_test(many_annotations_cost_no_other_fact),
        cmocka_unit_test(a_selector_counts_what_fits),
        cmocka_unit_test(an_image_fits_however_either_side_spells_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
