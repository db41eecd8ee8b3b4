#include <stdio.h>

#include "store/job.h"
#include "unit.h"

#define ROWS 3000

/* The disk fills at each page in turn, and then is freed. */
static void a_job_is_stored_whole_or_not_at_all(void **state)
{
    CLEANUP(statements_done) struct statements connection = {0};
    CLEANUP(job_done) struct job job = {.chunk.sandbox = 1};
    char path[] = "/tmp/sandwatch-unit-XXXXXX", sql[64];
    struct error error;
    int64_t pages, count, failures = 0;
    close(mkstemp(path));
    assert_int_equal(database_open_writer(path, &connection.db, &error), 0);
    assert_int_equal(database_run(connection.db, "PRAGMA journal_mode = MEMORY", &error), 0);
    for (uint32_t i = 1; i <= ROWS; i++) {
        struct row row = {.type = EVT_OPENAT, .path = i};
        BUF_PUSH(&job.rows, row);
        job_add(&job, PUT_PHRASE, CELLS(cell_int(object_id(1, i)), cell_text(STR("/a\xff"))));
    }
    database_integers(connection.db, "PRAGMA page_count", NO_CELLS, &pages, 1, &error);
    for (int r = -1; r < 0; failures += r < 0) {
        snprintf(sql, sizeof sql, "PRAGMA max_page_count = %" PRId64 "; BEGIN", pages++);
        assert_int_equal(database_run(connection.db, sql, &error), 0);
        r = job_apply(&job, &connection, &(int64_t){0}, &error);
        database_run(connection.db, r < 0 ? "ROLLBACK" : "COMMIT", &error);
        database_integers(connection.db, "SELECT count(*) FROM events WHERE path = '/a\xef\xbf\xbd'",
                          NO_CELLS, &count, 1, &error);
        assert_int_equal(count, r < 0 ? 0 : ROWS);
    }
    assert_true(failures > 5);
    unlink(path);
}

int test_store(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_job_is_stored_whole_or_not_at_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
