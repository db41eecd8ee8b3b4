#include <stdio.h>

#include "trial.h"
#include "unit.h"

#define SCRIPT "exec /usr/bin/cat -n Notes; open /etc/app/key.pem O_RDONLY|O_CLOEXEC"

static void operators_hold_where_they_should(void **state)
{
    static const struct {
        const char *condition;
        bool holds;
    } cases[] = {
        {"fd.name = /etc/app/key.pem", true},
        {"fd.name != /etc/app/key.pem", false},
        {"fd.num >= 3 and fd.num < 4", true},
        {"fd.name contains app and proc.args icontains NOTES", true},
        {"fd.name startswith anyof (/usr, /etc)", true},
        {"fd.name endswith allof (.pem, .key)", false},
        {"fd.name glob /etc/*.pem", true},
        {"fd.name glob anyof (a, b, c, d, e, f, g, \"/e?c/[a-z]pp/*.pem\")", true},
        {"fd.name glob anyof (a, b, c, d, e, f, g, \"/etc/*.epm\")", false},
        {"fd.name contains anyof (z1, z2, z3, z4, z5, z6, z7, p/k)", true},
        {"fd.name = /etc/app/key.pem and not (fd.name = /etc/app/key.pe or not fd.name = /etc/app/key.pem)",
         true},
        {"fd.name regex key", false},
        {"fd.name regex \".*key[.]pem\"", true},
        {"fd.name pmatch (/etc/ap)", false},
        {"fd.name pmatch (/etc/app)", true},
        {"proc.name in (ls, cat)", true},
        {"toupper(basename(fd.name)) = KEY.PEM", true},
        {"len(proc.name) = val(fd.num)", true},
        {"evt.arg.flags contains O_CLOEXEC", true},
        /* Every comparison with a missing field is false. */
        {"fd.sip != 192.0.2.1", false},
        {"not fd.sip = 192.0.2.1", true},
        {"(proc.name = cat or proc.name = ls and fd.num = 9)", true},
        {"not proc.name = cat and fd.num = 9", false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char keys[256];
        snprintf(keys, sizeof keys, "condition: 'evt.type = openat and %s'", cases[i].condition);
        if (count_alerts(keys, SCRIPT) != cases[i].holds)
            fail_msg("%s", cases[i].condition);
    }
}

static void errors_name_their_cause(void **state)
{
    static const char *const cases[][2] = {
        {"condition: 'proc.nmae = a'", "did you mean 'proc.name'"},
        {"condition: 'fd.name contians a'", "did you mean 'contains'"},
        {"condition: 'fd.num => 3'", "unknown operator '=>'; did you mean '>='"},
        {"condition: 'evt.dir=> x'", "unknown operator '=>'"},
        {"condition: '(fd.num = 3'", "the text ends"},
        {"condition: 'no_such_macro'", "no_such_macro"},
        {"condition: 'fd.num = 3', acton: kill", "did you mean 'action'"},
        {"condition: 'fd.num = 3', exceptions: [{name: e, fields: [proc.name], comps: [like]}]", "like"},
        {"condition: 'fd.num = 3', exceptions: [{name: e, fields: proc.name, comps: like}]", "like"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(trial_done) struct trial trial = {0};
        if (trial_load_rule(&trial, cases[i][0]) >= 0 || !strstr(trial.error.text, cases[i][1]) ||
            !strstr(trial.error.text, ":1:"))
            fail_msg("%s: %s", cases[i][0], trial.error.text);
    }
}

static void a_rule_on_entry_is_told_why_it_cannot_fire(void **state)
{
    CLEANUP(trial_done) struct trial trial = {0};
    const struct rule *rule;
    assert_int_equal(trial_load_rule(&trial, "condition: 'evt.type = openat and evt.dir=>'"), 0);
    assert_int_equal(ruleset_find(trial.rulebook->rules, "r", &rule, &trial.error), 0);
    assert_non_null(strstr(rule->never_fires, "evt.dir is always <"));
}

static void later_items_change_earlier_ones(void **state)
{
    CLEANUP(trial_done) struct trial trial = {0};
    assert_int_equal(trial_load(&trial, "- {list: names, items: [/a]}\n"
                                        "- {macro: named, condition: fd.name in (names)}\n"
                                        "- {rule: r, desc: d, priority: info, output: '%fd.name', condition: "
                                        "evt.type = openat and named}\n"
                                        "- {list: names, items: [/b, /c], override: {items: append}}\n"
                                        "- {rule: r, exceptions: [{name: e, fields: fd.name, values: [/c]}],"
                                        " override: {exceptions: append}}\n"),
                     0);
    assert_int_equal(trial_play(&trial, "open /a; open /b; open /c; open /d"), 2);
}

static void a_macro_may_not_name_itself(void **state)
{
    CLEANUP(trial_done) struct trial trial = {0};
    assert_true(trial_load(&trial, "- {macro: m, condition: fd.num = 1 or m}\n"
                                   "- {rule: r, desc: d, priority: info, output: o, condition: m}") < 0);
}

int test_language(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_hold_where_they_should),
        cmocka_unit_test(errors_name_their_cause),
        cmocka_unit_test(a_rule_on_entry_is_told_why_it_cannot_fire),
        cmocka_unit_test(later_items_change_earlier_ones),
        cmocka_unit_test(a_macro_may_not_name_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
