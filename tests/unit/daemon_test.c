#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/units.h"
#include "supervisor/limit.h"
#include "unit.h"
#include "worker/confine.h"
#include "workload/spec.h"

/* Returns a bit for each thing that went otherwise than it should. */
static int probe_confinement(const char *state_folder, const char *inside, const char *outside)
{
    struct error error;
    if (confine(NULL, state_folder, &error) < 0)
        return 1;
    bool wrong[] = {
        open(inside, O_WRONLY | O_CREAT, 0600) < 0,
        landlock_version() && open(outside, O_WRONLY | O_CREAT, 0600) >= 0,
        kill(getppid(), 0) == 0,
        socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
        execl("/bin/false", "false", NULL) == 0 || errno != EPERM,
    };
    int bits = 0;
    for (size_t i = 0; i < COUNT(wrong); i++)
        bits |= wrong[i] << (i + 1);
    return bits;
}

static void the_worker_can_write_its_state_and_little_else(void **state)
{
    char folder[] = "/tmp/sandwatch-unit-XXXXXX", inside[64], outside[64];
    int status;
    assert_non_null(mkdtemp(folder));
    snprintf(inside, sizeof inside, "%s/file", folder);
    snprintf(outside, sizeof outside, "%s.outside", folder);
    pid_t child = fork();
    if (child == 0)
        _exit(probe_confinement(folder, inside, outside));
    assert_int_equal(waitpid(child, &status, 0), child);
    unlink(inside);
    unlink(outside);
    rmdir(folder);
    assert_int_equal(status, 0);
}

static void the_kill_limit_slides(void **state)
{
    static struct kill_limit limit;
    assert_true(kill_limit_admits(&limit, 2, 0) && kill_limit_admits(&limit, 2, 30 * SECOND));
    assert_false(kill_limit_admits(&limit, 2, 59 * SECOND));
    assert_true(kill_limit_admits(&limit, 2, 61 * SECOND));
    assert_false(kill_limit_admits(&limit, 2, 62 * SECOND));
}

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

int test_daemon(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_worker_can_write_its_state_and_little_else),
                                       cmocka_unit_test(the_kill_limit_slides),
                                       cmocka_unit_test(facts_split_the_image_and_leave_out_the_environment)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
