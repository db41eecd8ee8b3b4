#include <fnmatch.h>
#include <stdio.h>
#include <time.h>

#include "base/glob.h"
#include "base/ip.h"
#include "base/json.h"
#include "base/map.h"
#include "base/moment.h"
#include "base/path.h"
#include "base/text.h"
#include "unit.h"

static void random_text(char *out, size_t size, const char *const *pieces, uint32_t count)
{
    size_t len = 0;
    for (uint32_t left = random_below(7); left; left--)
        len += (size_t)snprintf(out + len, size - len, "%s", pieces[random_below(count)]);
    out[len] = '\0';
}

static bool is_odd(void *value, void *context)
{
    return (uintptr_t)value % 2;
}

static void map_agrees_with_an_array(void **state)
{
    CLEANUP(map_done) struct map map = {0};
    uintptr_t model[300] = {0};
    for (uintptr_t step = 1; step < 50000; step++) {
        uint32_t key = random_below(COUNT(model));
        assert_int_equal(map_get_number(&map, key), model[key]);
        model[key] = random_below(3) ? step : 0;
        if (model[key])
            assert_int_equal(map_put_number(&map, key, step), 0);
        else
            map_remove(&map, key);
        if (step % 1000)
            continue;
        map_prune(&map, is_odd, NULL);
        for (size_t i = 0; i < COUNT(model); i++)
            model[i] = model[i] % 2 ? 0 : model[i];
    }
}

static void glob_agrees_with_fnmatch(void **state)
{
    static const char *const elements[] = {"a",    "b",    "/",     "*",   "*",           "?",
                                           "[ab]", "[!a]", "[a-c]", "\\*", "[[:digit:]]", "[]a]"};
    static const char *const letters[] = {"a", "b", "/", "*", "1", "]", "c"};
    char pattern[96], text[16];
    for (int i = 0; i < 100000; i++) {
        CLEANUP(buf_done) struct buf literal = {0};
        random_text(pattern, sizeof pattern, elements, COUNT(elements));
        random_text(text, sizeof text, letters, COUNT(letters));
        assert_int_equal(glob_match(str_of(pattern), str_of(text), false), fnmatch(pattern, text, 0) == 0);
        if (fnmatch(pattern, text, 0) == 0)
            assert_int_equal(glob_bytes_needed(str_of(pattern)) & ~glob_bytes_in(str_of(text)), 0);
        glob_add_literal(&literal, str_of(pattern));
        assert_true(glob_match(buf_str(&literal), str_of(pattern), false));
    }
}

static void paths_are_tidied(void **state)
{
    char room[PATH_LIMIT], huge[PATH_LIMIT + 2];
    assert_str(path_resolve(STR("/etc/alternatives"), STR(".././/shadow"), room), "/etc/shadow");
    assert_str(path_resolve(STR_NONE, STR("/../../a/.b/"), room), "/a/.b");
    assert_str(path_resolve(STR("/a"), STR(".."), room), "/");
    assert_null(path_resolve(STR_NONE, STR("relative"), room).ptr);
    memset(huge, 'x', sizeof huge);
    assert_null(path_resolve(STR("/"), (struct str){huge, sizeof huge}, room).ptr);
}

static void any_bytes_make_valid_json_and_safe_text(void **state)
{
    for (int i = 0; i < 20000; i++) {
        CLEANUP(buf_done) struct buf dumped = {0}, printable = {0};
        char bytes[8];
        for (size_t at = 0; at < sizeof bytes; at++)
            bytes[at] = (char)(random_below(2) ? random_below(256) : 0x80 + random_below(0x44));
        JSON_AUTO json_t *original = json_pack("[o]", json_text((struct str){bytes, sizeof bytes}));
        json_add(&dumped, original);
        JSON_AUTO json_t *parsed = json_parse(buf_str(&dumped));
        assert_true(json_equal(original, parsed));
        text_add_printable(&printable, (struct str){bytes, sizeof bytes});
        assert_true(text_is_clean(buf_str(&printable)));
        assert_null(strpbrk(buf_text(&printable), "\x1b\n\r\x7f"));
    }
}

static void quantities_parse(void **state)
{
    int64_t value;
    assert_true(duration_parse(STR("1h30m"), &value) == 0 && value == 90 * MINUTE);
    assert_true(duration_parse(STR("10"), &value) < 0 && duration_parse(STR("1e9d"), &value) < 0);
    assert_true(size_parse(STR("1.5 MB"), &value) == 0 && value == 1500000);
    assert_true(time_parse(STR("1970-01-02T01:00:00.25+01:00"), 0, &value) == 0 && value == DAY + SECOND / 4);
    assert_true(time_parse(STR("10m"), HOUR, &value) == 0 && value == 50 * MINUTE);
}

static void quantities_read_as_systemd_and_kubernetes_write_them(void **state)
{
    static const struct {
        int (*parse)(struct str text, int64_t *ret);
        const char *text;
        int64_t value;
    } cases[] = {
        {size_parse, "2Gi", INT64_C(2) << 30}, {size_parse, "512Mi", 512 << 20},
        {size_parse, "2G", INT64_C(2) << 30},  {size_parse, "2GB", 2000000000},
        {duration_parse, "14 days", 14 * DAY}, {duration_parse, "1h 30m", 90 * MINUTE},
        {duration_parse, "2 weeks", 14 * DAY}, {duration_parse, "1y", 365 * DAY + 6 * HOUR},
        {duration_parse, "5M", 5 * MINUTE},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        int64_t value = 0;
        if (cases[i].parse(str_of(cases[i].text), &value) < 0 || value != cases[i].value)
            fail_msg("%s is %" PRId64, cases[i].text, value);
    }
}

static void times_read_as_journalctl_takes_them(void **state)
{
    static const struct {
        const char *text;
        int64_t time;
    } cases[] = {
        {"yesterday", 9 * DAY - 2 * HOUR},
        {"today", 10 * DAY - 2 * HOUR},
        {"10:00", 10 * DAY + 8 * HOUR},
        {"2 hours ago", 10 * DAY + 10 * HOUR},
        {"@86400", DAY},
        {"10:00 UTC", 10 * DAY + 10 * HOUR},
        {"1970-01-03 10:00 +01:00", 2 * DAY + 9 * HOUR},
        {"1970-01-03 10:00 Asia/Tokyo", 2 * DAY + HOUR},
    };
    setenv("TZ", "<+02>-2", true);
    tzset();
    for (size_t i = 0; i < COUNT(cases); i++) {
        int64_t time = 0;
        if (time_parse(str_of(cases[i].text), 10 * DAY + 12 * HOUR, &time) < 0 || time != cases[i].time)
            fail_msg("%s is %" PRId64, cases[i].text, time);
    }
    assert_true(time_parse(STR("25:00"), DAY, &(int64_t){0}) < 0 &&
                time_parse(STR("10:00 Nowhere/City"), DAY, &(int64_t){0}) < 0);
    unsetenv("TZ");
    tzset();
}

static void networks_hold_their_addresses(void **state)
{
    struct ip network, inside, outside;
    assert_int_equal(ip_parse(STR("172.16.0.0/12"), &network) +
                         ip_parse(STR("::ffff:172.31.255.1"), &inside) +
                         ip_parse(STR("172.32.0.1"), &outside),
                     0);
    assert_true(ip_within(&inside, &network) && !ip_within(&outside, &network));
    assert_true(ip_parse(STR("10.0.0.0/33"), &network) < 0);
}

int test_base(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(glob_agrees_with_fnmatch),
        cmocka_unit_test(paths_are_tidied),
        cmocka_unit_test(any_bytes_make_valid_json_and_safe_text),
        cmocka_unit_test(quantities_parse),
        cmocka_unit_test(quantities_read_as_systemd_and_kubernetes_write_them),
        cmocka_unit_test(times_read_as_journalctl_takes_them),
        cmocka_unit_test(networks_hold_their_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
