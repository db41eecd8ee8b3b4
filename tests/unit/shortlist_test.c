#include "trial.h"
#include "unit.h"

#define PICK(array) (array)[random_below(COUNT(array))]

static struct shortlists shortlists; /* outlasts each set of rules, as the worker's does */
static size_t omitted, held;

static void add_condition(struct buf *out, int depth)
{
    static const char *const comparisons[] = {"fd.name = /a",
                                              "fd.name startswith /b",
                                              "fs.path.name = /b/c",
                                              "file.read glob \"/b/*\"",
                                              "file.read exists",
                                              "basename(fd.name) in (names)",
                                              "fs.path.name = val(fd.name)",
                                              "fd.name regex \".*c\"",
                                              "evt.failed = true",
                                              "evt.is_open_write = true",
                                              "evt.is_open_exec = true",
                                              "evt.is_open_create = true",
                                              "fd.is_created = true",
                                              "evt.type = openat",
                                              "evt.res = EACCES",
                                              "proc.name = a",
                                              "basename(fd.name) = val(proc.name)",
                                              "user.uid = 0",
                                              "fd.num > 4"};
    if (!depth || !random_below(3)) {
        buf_puts(out, PICK(comparisons));
        return;
    }
    buf_puts(out, random_below(3) ? "(" : "not (");
    add_condition(out, depth - 1);
    buf_puts(out, random_below(2) ? " and " : " or ");
    add_condition(out, depth - 1);
    buf_puts(out, ")");
}

static void add_rules(struct buf *out, uint32_t count)
{
    buf_puts(out, "- {list: names, items: [z]}\n");
    for (uint32_t i = 0; i < count; i++) {
        buf_printf(out, "- rule: r%u\n  desc: d\n  priority: info\n  output: o\n  condition: ", i);
        buf_puts(out, "evt.type in (open, openat) and ");
        add_condition(out, 3);
        buf_puts(out, "\n");
    }
    for (uint32_t i = 0; i < 2; i++) {
        buf_printf(out, "- {policy: p%u, match: {image: i%u}, disable: [r%u], append: {names: [%c]}}\n", i, i,
                   i, "ac"[i]);
    }
}

static void check_policy(const struct ruleset *rules, const struct policy *policy, const struct event *event)
{
    CLEANUP(arena_done) struct arena scratch = {0};
    struct evaluation evaluation = {.event = event, .scratch = &scratch};
    struct shortlist shortlist = shortlist_for(&shortlists, rules, policy, &evaluation);
    struct trigger_walk walk = trigger_walk_of(rules, policy, event->type);
    const struct trigger *trigger;
    const struct rule *rule;
    for (size_t place = 0; (trigger = trigger_walk_next(&walk, &rule)); place++) {
        bool holds = trigger_suits(trigger, event) && condition_holds(trigger->condition, &evaluation);
        bool is_omitted = shortlist.is_empty || shortlist_omits(&shortlist, place);
        if (holds && is_omitted)
            fail_msg("%s holds, but is not on the shortlist", rule->name);
        held += holds;
        omitted += is_omitted;
    }
}

static void check_event(struct pipeline_sandbox *piped, const struct event *event)
{
    const struct ruleset *rules = piped->pipeline->rulebook->rules;
    check_policy(rules, NULL, event);
    for (size_t i = 0; policy_at(rules, i); i++)
        check_policy(rules, policy_at(rules, i), event);
}

static void a_shortlist_never_omits_a_trigger_that_holds(void **state)
{
    static const char *const paths[] = {"/a", "/b/a", "/b/c"},
                             *const modes[] = {"", " O_WRONLY", " O_RDWR|O_CREAT", " O_WRONLY|O_TRUNC"},
                             *const results[] = {"", "", " ENOENT", " EACCES"},
                             *const others[] = {"exec /bin/a", "exec /bin/c", "user 0", "user 7"};
    for (int load = 0; load < 30; load++) {
        CLEANUP(trial_done) struct trial trial = {0};
        CLEANUP(buf_done) struct buf rules = {0}, script = {0};
        add_rules(&rules, load % 10 ? 3 + random_below(4) : SHORTLIST_TRIGGERS + 20);
        if (trial_load(&trial, buf_text(&rules)) < 0)
            fail_msg("%s", trial.error.text);
        for (int step = 0; step < 100; step++) {
            const char *path = PICK(paths), *mode = PICK(modes), *result = PICK(results);
            buf_printf(&script, "open %s%s%s; %s; ", path, mode, result, PICK(others));
        }
        buf_puts(&script, "open /a; read /b/c");
        trial.pipeline.on_event = check_event;
        trial_play(&trial, buf_text(&script));
    }
    shortlists_done(&shortlists);
    assert_true(held > 10000 && omitted > 10000);
}

int test_shortlist(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_shortlist_never_omits_a_trigger_that_holds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
