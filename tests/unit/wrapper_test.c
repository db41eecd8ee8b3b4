#include "calls/naming.h"
#include "runsc/command_line.h"
#include "unit.h"

static void describe(const char *words, struct buf *out)
{
    CLEANUP(freep) char *copy = strdup(words);
    CLEANUP(command_line_done) struct command_line line;
    char *argv[32] = {0}, *rest = copy;
    for (size_t i = 0; (argv[i] = strsep(&rest, " ")); i++)
        ;
    command_line_parse(argv, &line);
    const char *parts[] = {line.root,         argv[line.subcommand], line.container,
                           line.process_file, line.pid_file,         line.program ? line.program[0] : NULL};
    for (size_t i = 0; i < COUNT(parts); i++) {
        buf_separate(out, " ");
        buf_puts(out, parts[i] ? parts[i] : "-");
    }
}

static void command_lines_read_as_engines_write_them(void **state)
{
    /* The root, subcommand, container, process file, internal pid file and program. */
    static const char *const cases[][2] = {
        {"--root R --log F --log-format json --systemd-cgroup exec --process P --detach --pid-file F ID",
         "R exec ID P - -"},
        {"--root=R --debug=true exec --internal-pid-file I --process P --console-socket S --detach ID",
         "R exec ID P I -"},
        {"-root R exec --pid-file F --process P --detach --tty --console-socket S ID", "R exec ID P - -"},
        {"--network none exec -cwd / -env A=1 ID ls --process x", "- exec ID - - ls"},
        {"--root exec --debug-command exec kill exec", "exec kill - - - -"},
        {"exec -- ID -x", "- exec ID - - -x"},
        {"exec --help", "- exec - - - -"},
        {"exec --process", "- exec - - - -"},
        {"--version", "- - - - - -"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(buf_done) struct buf found = {0};
        describe(cases[i][0], &found);
        assert_string_equal(buf_text(&found), cases[i][1]);
    }
}

static void only_a_valid_traceparent_names_a_call(void **state)
{
    assert_str(call_id_of_traceparent(STR("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")),
               "4bf92f3577b34da6a3ce929d0e0e4736");
    assert_null(call_id_of_traceparent(STR("00-00000000000000000000000000000000-00f067aa0ba902b7-01")).ptr);
    assert_null(call_id_of_traceparent(STR("00-4bf92f35-00f067aa0ba902b7-01")).ptr);
    assert_null(call_id_of_traceparent(STR_NONE).ptr);
}

static void labels_are_trimmed_and_bounded(void **state)
{
    JSON_AUTO json_t *labels = json_object();
    struct error error;
    assert_int_equal(call_add_label(labels, STR(" user = a=b "), "", &error) +
                         call_add_label(labels, STR("empty="), "", &error),
                     0);
    assert_str(json_str_at(labels, "user"), "a=b");
    assert_true(json_is_string(json_at(labels, "empty")));
    assert_true(call_add_label(labels, STR("k=\xff"), "", &error) < 0);
    char label[] = "a=1";
    while (call_add_label(labels, str_of(label), "", &error) == 0)
        label[0]++;
    assert_non_null(strstr(error.text, "at most 16 labels"));
}

int test_wrapper(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(command_lines_read_as_engines_write_them),
        cmocka_unit_test(only_a_valid_traceparent_names_a_call),
        cmocka_unit_test(labels_are_trimmed_and_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
