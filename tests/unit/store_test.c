#include <stdio.h>

#include "base/io.h"
#include "link/store_file.h"
#include "store/job.h"
#include "store/read_index.h"
#include "store/writer.h"
#include "trial.h"
#include "unit.h"
#include <zlib.h>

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
    assert_int_equal(database_open_writer(path, NULL, &connection.db, &error), 0);
    assert_int_equal(database_run(connection.db, "PRAGMA journal_mode = MEMORY", &error), 0);
    for (uint32_t i = 1; i <= ROWS; i++) {
        struct row row = {.type = EVT_OPENAT, .path = i};
        BUF_PUSH(&job.rows, row);
        job_add(&job, PUT_STRING, CELLS(cell_int(object_id(1, i)), cell_text(STR("/a\xff"))));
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

/* Fails SQLite's Nth read, write or truncation, and with `lasts` every one after it. */
static struct {
    int countdown, code;
    bool lasts, fired;
} fault;

static bool strikes(void)
{
    if (!(fault.fired && fault.lasts) && (fault.countdown <= 0 || --fault.countdown > 0))
        return false;
    errno = fault.code;
    return fault.fired = true;
}

static ssize_t faulty_pread(int fd, void *bytes, size_t len, off_t offset)
{
    return strikes() ? -1 : pread(fd, bytes, len, offset);
}

static ssize_t faulty_pwrite(int fd, const void *bytes, size_t len, off_t offset)
{
    return strikes() ? -1 : pwrite(fd, bytes, len, offset);
}

static int faulty_ftruncate(int fd, off_t size)
{
    return strikes() ? -1 : ftruncate(fd, size);
}

static int hook_io(void **state)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    return vfs->xSetSystemCall(vfs, "pread64", (sqlite3_syscall_ptr)faulty_pread) |
           vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)faulty_pwrite) |
           vfs->xSetSystemCall(vfs, "ftruncate", (sqlite3_syscall_ptr)faulty_ftruncate);
}

static int unhook_io(void **state)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    return vfs->xSetSystemCall(vfs, NULL, NULL);
}

/* Returns whether it struck. */
static bool disarm(void)
{
    bool fired = fault.fired;
    fault.countdown = 0;
    fault.fired = false;
    return fired;
}

/* `attempt` sets the countdown to the step that is to fail, and returns false if it was never reached. */
static void sweep(bool (*attempt)(const char *path, int step))
{
    static const int codes[] = {EIO, ENOSPC};
    for (size_t kind = 0; kind < 2 * COUNT(codes); kind++) {
        int step = 0;
        fault.code = codes[kind / 2];
        fault.lasts = kind % 2;
        for (bool fired = true; fired;) {
            CLEANUP(scratch_store_done) struct scratch_store scratch;
            scratch_store_init(&scratch);
            fired = attempt(scratch.path, ++step);
        }
        assert_true(step > 10);
    }
}

static void assert_sound(sqlite3 *db)
{
    assert_int_equal(query_number(db, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    assert_int_equal(query_number(db, "PRAGMA user_version"), STORE_FORMAT);
}

static bool attempt_commit(const char *path, int step)
{
    CLEANUP(job_done) struct job job = {.chunk.sandbox = 1};
    struct counters counters = {0};
    struct writer writer = {.path = path, .counters = &counters};
    struct store_limits limits = {.max_size = 4 * MIB};
    sqlite3 *reader;
    struct error error;
    for (uint32_t i = 1; i <= 300; i++) {
        struct row row = {.type = EVT_OPENAT, .path = i};
        BUF_PUSH(&job.rows, row);
        job_add(&job, PUT_STRING, CELLS(cell_int(object_id(1, i)), cell_text(STR("/a"))));
    }
    writer_init(&writer);
    assert_int_equal(writer_connect(&writer, &error), 0);
    writer.waiting[LANE_EVENTS] = &job;
    fault.countdown = step;
    writer_round(&writer, &limits);
    bool fired = disarm();
    const char *count = "SELECT count(path) FROM events";
    assert_true(fired || !writer.waiting[LANE_EVENTS]);
    assert_int_equal(database_open_reader(path, &reader, &error), 0);
    assert_int_equal(query_number(reader, count), writer.waiting[LANE_EVENTS] ? 0 : 300);
    sqlite3_close_v2(reader);
    /* After a full disk, one round is for alerts alone. */
    writer_round(&writer, &limits);
    writer_round(&writer, &limits);
    assert_int_equal(query_number(writer.statements.db, count), 300);
    assert_sound(writer.statements.db);
    assert_int_equal(writer.generation, 1);
    writer_done(&writer);
    return fired;
}

static void unpack_fixture(const char *path)
{
    static char bytes[MIB];
    gzFile packed = gzopen(TRACES "/../fixtures/format-1.db.gz", "rb");
    int len = gzread(packed, bytes, sizeof bytes);
    gzclose(packed);
    assert_in_range(len, 1, sizeof bytes - 1);
    assert_int_equal(replace_file(path, (struct str){bytes, (size_t)len}, 0600), 0);
}

/* The same steps make a new file, and bring an old one up to date. */
static bool attempt_opening(const char *path, int step, int64_t alerts)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    struct error error;
    fault.countdown = step;
    int r = database_open_writer(path, NULL, &db, &error);
    sqlite3_close_v2(STEAL(db));
    bool fired = disarm();
    assert_true(fired || r == 0);
    assert_int_not_equal(r, -EUCLEAN); /* which would have the file set aside */
    assert_int_equal(database_open_writer(path, NULL, &db, &error), 0);
    assert_sound(db);
    assert_int_equal(query_number(db, "SELECT count(*) FROM alerts"), alerts);
    assert_int_equal(query_number(db, "SELECT count(*) FROM event_type"), event_type_count());
    return fired;
}

static bool attempt_creation(const char *path, int step)
{
    return attempt_opening(path, step, 0);
}

static bool attempt_migration(const char *path, int step)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    unpack_fixture(path);
    assert_int_equal(sqlite3_open(path, &db), 0);
    int64_t alerts = query_number(db, "SELECT count(*) FROM alerts");
    sqlite3_close_v2(STEAL(db));
    return attempt_opening(path, step, alerts);
}

static void a_long_migration_shows_that_it_is_alive(void **state)
{
    CLEANUP(scratch_store_done) struct scratch_store scratch;
    DATABASE_AUTO sqlite3 *db = NULL;
    struct error error;
    counter beat = 0;
    scratch_store_init(&scratch);
    unpack_fixture(scratch.path);
    assert_int_equal(sqlite3_open(scratch.path, &db), 0);
    assert_int_equal(database_run(db,
                                  "WITH n (i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)"
                                  " INSERT INTO alert (place) SELECT i FROM n",
                                  &error),
                     0);
    sqlite3_close_v2(STEAL(db));
    assert_int_equal(database_open_writer(scratch.path, &beat, &db, &error), 0);
    assert_true(beat > 0);
}

static void a_commit_survives_a_fault_at_each_step(void **state)
{
    sweep(attempt_commit);
}

static void creation_and_migration_survive_a_fault_at_each_step(void **state)
{
    sweep(attempt_creation);
    sweep(attempt_migration);
}

static void the_read_index_covers_each_read_and_little_else(void **state)
{
    static struct row rows[700];
    for (int round = 0; round < 2000; round++) {
        CLEANUP(buf_done) struct buf index = {0};
        uint32_t count = 1 + random_below(COUNT(rows)), base = random_below(100000),
                 paths = 1 + random_below(round % 2 ? 1000 : 3000), lowest = base + random_below(paths),
                 highest = lowest + random_below(round % 3 ? 1 : paths - (lowest - base));
        for (uint32_t i = 0; i < count; i++)
            rows[i] = (struct row){.path = base + random_below(paths),
                                   .traits = random_below(3) ? 0 : EVENT_READS_FILE << ROW_EVENT_SHIFT};
        read_index_add(&index, rows, count);
        struct row_span span = read_index_search(buf_str(&index), lowest, highest);
        bool is_read = false;
        for (uint32_t i = 0; i < count; i++)
            if (rows[i].traits && rows[i].path >= lowest && rows[i].path <= highest) {
                assert_in_range(i, span.first, span.last);
                is_read = true;
            }
        if (paths <= 1000)
            assert_int_equal(span.first <= span.last, is_read);
    }
}

int test_store(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_stored_whole_or_not_at_all),
        cmocka_unit_test(a_long_migration_shows_that_it_is_alive),
        cmocka_unit_test(the_read_index_covers_each_read_and_little_else),
        cmocka_unit_test_setup_teardown(a_commit_survives_a_fault_at_each_step, hook_io, unhook_io),
        cmocka_unit_test_setup_teardown(creation_and_migration_survive_a_fault_at_each_step, hook_io,
                                        unhook_io),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
