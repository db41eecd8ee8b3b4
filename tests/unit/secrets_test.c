#include <ctype.h>
#include <sodium.h>

#include "secrets/finding.h"
#include "secrets/screener.h"
#include "trial.h"
#include "unit.h"

#define SECRET "Zk83hQ0pLm27vBx9"

static void add_random(struct buf *out, size_t len, struct str alphabet)
{
    while (len--)
        buf_add_char(out, alphabet.ptr[random_below((uint32_t)alphabet.len)]);
}

/* Each writes a value in one form. */
static void as_plain(struct buf *out, struct str text)
{
    buf_add(out, text);
}

static void as_coloured(struct buf *out, struct str text)
{
    size_t at = 1 + random_below((uint32_t)text.len - 1);
    buf_printf(out, "%.*s\033[31m\033[K%.*s", STR_ARG(str_head(text, at)), STR_ARG(str_skip(text, at)));
}

static void as_json(struct buf *out, struct str text)
{
    JSON_AUTO json_t *string = json_text(text);
    json_add(out, string);
}

static void as_json_twice(struct buf *out, struct str text)
{
    CLEANUP(buf_done) struct buf once = {0};
    as_json(&once, text);
    as_json(out, buf_str(&once));
}

static void escape(struct buf *out, struct str text, const char *before, bool in_hex, const char *after)
{
    for (size_t i = 0; i < text.len; i++)
        if (isalnum((unsigned char)text.ptr[i]))
            buf_add_char(out, text.ptr[i]);
        else
            buf_printf(out, in_hex ? "%s%02X%s" : "%s%c%s", before, text.ptr[i], after);
}

static void as_url(struct buf *out, struct str text)
{
    escape(out, text, "%", true, "");
}

static void as_xml(struct buf *out, struct str text)
{
    escape(out, text, "&#x", true, ";");
}

static void as_shell(struct buf *out, struct str text)
{
    escape(out, text, "\\", false, "");
}

static void as_hex(struct buf *out, struct str text)
{
    bool is_upper = random_below(2);
    for (size_t i = 0; i < text.len; i++)
        buf_printf(out, is_upper ? "%02X" : "%02x", text.ptr[i]);
}

/* At any alignment, in either alphabet, and wrapped at any place. */
static void as_base64(struct buf *out, struct str text)
{
    CLEANUP(buf_done) struct buf plain = {0};
    char encoded[256];
    add_random(&plain, random_below(3), STR("abc"));
    buf_add(&plain, text);
    sodium_bin2base64(encoded, sizeof encoded, (const unsigned char *)plain.data, plain.len,
                      random_below(2) ? sodium_base64_VARIANT_ORIGINAL : sodium_base64_VARIANT_URLSAFE);
    int at = (int)random_below((uint32_t)strlen(encoded));
    buf_printf(out, "%.*s\n%s", at, encoded, encoded + at);
}

static void as_part(struct buf *out, struct str text)
{
    buf_add(out, str_head(str_skip(text, random_below((uint32_t)text.len - 15)), 16));
}

static void no_form_of_a_value_survives_and_all_else_does(void **state)
{
    static void (*const forms[])(struct buf *, struct str) = {
        as_plain, as_coloured, as_json, as_json_twice, as_url, as_xml, as_shell, as_hex, as_base64, as_part};
    /* So that a form lies across each place where a reader might cut. */
    static const size_t boundaries[] = {128, 4 * KIB, 64 * KIB};
    for (size_t round = 0; round < 6000; round++) {
        CLEANUP(buf_done) struct buf value = {0}, text = {0}, room = {0};
        add_random(&value, round % 3 || forms[round % COUNT(forms)] == as_part ? 16 + random_below(48) : 13,
                   STR("abcdefghijklmnopqrstuvwxyzABCDEFXYZ0123456789/+\"'<>&$ \\%"));
        struct secret secret = {.name = STR("N"), .text = buf_str(&value), .secret_end = value.len};
        CLEANUP(screener_freep)
        struct screener *screener =
            screener_new((struct value_list){.items = &(const struct secret *){&secret}, .count = 1},
                         random_below(2) ? SCREEN_OUTPUT : SCREEN_RECORDS);
        size_t before = boundaries[round % 97 ? round % 7 == 0 : 2] - random_below(128),
               after = random_below(40);
        add_random(&text, before, STR("(),.:!?*\t\xff\0~"));
        assert_true(str_equal(screener_hide(screener, buf_str(&text), &room), buf_str(&text)));
        forms[round % COUNT(forms)](&text, secret.text);
        add_random(&text, after, STR("(),.:!?*"));
        struct str screened = screener_hide(screener, buf_str(&text), &room);
        struct str middle = str_skip(str_head(screened, screened.len - after), before);
        /* Quotes may be left, and the characters of base64 that the value shares with its neighbours. */
        if (!str_contains(middle, STR("[hidden: N]")) || middle.len > strlen("[hidden: N]") + 10)
            fail_msg("form %zu of %s left %.*s", round % COUNT(forms), value.data, STR_ARG(middle));
        assert_memory_equal(screened.ptr, text.data, before);
        assert_memory_equal(screened.ptr + screened.len - after, text.data + text.len - after, after);
    }
}

static void note_value(void *found, const struct secret *value)
{
    for (struct str rest = buf_str(found), known; str_split(&rest, ' ', &known);)
        if (str_equal(known, value->text))
            return;
    buf_separate(found, " ");
    buf_add(found, value->text);
}

static void only_the_secret_part_of_a_file_is_a_value(void **state)
{
    static const struct {
        const char *path, *contents, *values;
    } cases[] = {
        {"/etc/shadow", "root:*:19000:0:::::\nme:!:1::::::\n", ""},
        {"/etc/shadow", "root:$6$salt$" SECRET ":19000:0:::::\n", "$6$salt$" SECRET},
        {"/root/.netrc", "machine host.test\n  login someone\n  password " SECRET "\n", SECRET},
        {"/root/.npmrc", "# a comment\nfund=false\n", ""},
        {"/root/.npmrc", "//host.test/:_authToken=" SECRET "\r\n", SECRET},
        {"/app/.env",
         "\xef\xbb\xbf"
         "export DB_PASSWORD=\"" SECRET "\" # ours\nDB_HOST=localhost\n",
         SECRET},
        {"/root/.aws/credentials", "[default]\nregion = eu-west-1\naws_secret_access_key = " SECRET "\n",
         SECRET},
        {"/root/.git-credentials", "https://me:" SECRET "@host.test\n", SECRET},
        {"/app/key.json", "{\"type\": \"service_account\", \"a\": [{\"clientSecret\": \"" SECRET "\"}]}",
         SECRET},
        {"/root/.kube/config", "users:\n- name: admin\n  user:\n    token: " SECRET "\n", SECRET},
        {"/run/secrets/db", SECRET "\n", SECRET},
        {"/run/secrets/empty", "", ""},
        {"/root/.m2/settings.xml", "<server><id>a</id><password>" SECRET "</password></server>\n", SECRET},
        {"/app/nuget.xml",
         "<add key=\"ClearTextPassword\" value=\"" SECRET "\" />\n<user name=\"a\" password=\"b" SECRET
         "\"/>",
         SECRET " b" SECRET},
        {"/app/.env", "URLS=https://a.test,https://b.test,https://me:" SECRET "@c.test\n", SECRET},
        {"/app/.env", "URL=https://a.test/?token=x?sig=" SECRET "\n", "x?sig=" SECRET " " SECRET},
        {"/app/.env", "LINK=sig=a,sig=b,sig=c,sig=d,pwd=Short1pw9,x\n",
         "a,sig=b,sig=c,sig=d,pwd=Short1pw9,x b,sig=c,sig=d,pwd=Short1pw9,x c,sig=d,pwd=Short1pw9,x "
         "d,pwd=Short1pw9,x Short1pw9"},
        {"/app/.env", "passPhrase=" SECRET "\n", SECRET},
        {"/app/.env", "export A=x PGPASSWORD=" SECRET " B=y\n", SECRET},
        {"/app/.env", "API_KEY=${API_KEY:-" SECRET "}\nTOKEN=${TOKEN}\n", SECRET},
        {"/app/.env", "# it starts with -----BEGIN CERTIFICATE\nTOKEN=" SECRET "\n", SECRET},
        {"/app/.env", "MY_COOKIE=\"id=b" SECRET "; csrf_token=" SECRET "\"\n", SECRET " b" SECRET},
        {"/app/a.yaml", "password: >-\n  " SECRET "\nhost: db-server-1\ntokens:\n- b" SECRET "\n",
         SECRET " b" SECRET},
        {"/app/a.yaml", "passwords:\n  db: " SECRET "\n  user: someone-1\nother: db-server-1\n", SECRET},
        {"/app/a.json", "{\"passwords\": {\"db\": \"" SECRET "\", \"region\": \"eu-west-1\"}}", SECRET},
    };
    CLEANUP(trial_done) struct trial trial = {0};
    assert_int_equal(trial_load(&trial, "[]"), 0);
    for (size_t i = 0; i < COUNT(cases); i++) {
        CLEANUP(buf_done) struct buf found = {0};
        struct finder finder = {.reserved = trial.piped.tracked.reserved,
                                .source = str_of(cases[i].path),
                                .on_value = note_value,
                                .context = &found};
        bool is_understood = finding_in_file(&finder, str_of(cases[i].contents));
        if (strcmp(buf_text(&found), cases[i].values) != 0)
            fail_msg("'%s' was found in %s", buf_text(&found), cases[i].contents);
        assert_true(is_understood || strstr(cases[i].contents, "-----BEGIN"));
    }
}

static void note_key_file(void *found, struct str path)
{
    buf_printf(found, "<%.*s>", STR_ARG(path));
}

static void a_list_of_paths_names_key_files_and_is_no_value(void **state)
{
    CLEANUP(trial_done) struct trial trial = {0};
    CLEANUP(buf_done) struct buf found = {0};
    assert_int_equal(trial_load(&trial, "[]"), 0);
    struct finder finder = {.reserved = trial.piped.tracked.reserved,
                            .on_value = note_value,
                            .on_key_file = note_key_file,
                            .context = &found};
    finding_in_variable(&finder, STR("KUBECONFIG=/etc/kube/first:/etc/kube/second"));
    assert_string_equal(buf_text(&found), "</etc/kube/first></etc/kube/second>");
}

static void a_number_that_holds_a_value_becomes_a_string(void **state)
{
    const struct secret secret = {.name = STR("N"), .text = STR("918273645501"), .secret_end = 12};
    const struct str text = STR("{\"a\": -7918273645501.5, \"b\": \"918273645501\"}");
    CLEANUP(buf_done) struct buf spans = {0}, out = {0};
    CLEANUP(screener_freep)
    struct screener *screener = screener_new(
        (struct value_list){.items = &(const struct secret *){&secret}, .count = 1}, SCREEN_OUTPUT);
    assert_int_equal(screener_find(screener, text, &spans), 0);
    assert_int_equal(spans_fit_to_json(&spans, text), 0);
    spans_hide(&spans, text, &out);
    assert_string_equal(buf_text(&out), "{\"a\": \"[hidden: N]\", \"b\": \"[hidden: N]\"}");
}

static void taint_that_would_take_too_long_to_follow_withholds_all(void **state)
{
    static const char *const crowds[] = {"5x spawn", "500x spawn"};
    for (size_t i = 0; i < COUNT(crowds); i++) {
        CLEANUP(trial_done) struct trial trial = {0};
        CLEANUP(buf_done) struct buf script = {0};
        buf_printf(&script, "tool /bin/true; 1000x open /r{n}; %s; 100x open /w{n} O_WRONLY; open /secret",
                   crowds[i]);
        assert_int_equal(trial_load_rule(&trial, "condition: file.read = /secret, withhold: true"), 0);
        assert_int_equal(trial_play(&trial, buf_text(&script)), 1);
        assert_int_equal((trial.piped.tracked.milestones & MILESTONE_LOST_COPIES) != 0, i);
    }
}

static void a_file_that_is_written_outside_calls_is_unread_for_the_next_worker_too(void **state)
{
    CLEANUP(trial_done) struct trial first = {0}, next = {0};
    const char *rules = "- {list: screened_paths, items: [/app/.env]}";
    assert_int_equal(trial_load(&first, rules) + trial_load(&next, rules), 0);
    struct holdings *holdings = &first.piped.holdings;
    holdings->memory.is_kept = holdings->can_ask = true;
    trial_play(&first, "open /app/.env");
    struct secret_file *file = map_next(&holdings->files, &(uint32_t){0});
    file->standing = STANDING_HARMLESS;
    holdings_remember_file(holdings, file);
    trial_play(&first, "open /app/.env O_WRONLY");
    holdings_read_lines(&next.piped.holdings, buf_str(&holdings->memory.lines), STR(""));
    file = map_next(&next.piped.holdings.files, &(uint32_t){0});
    assert_int_equal(file->standing, STANDING_UNREAD);
}

int test_secrets(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_form_of_a_value_survives_and_all_else_does),
        cmocka_unit_test(only_the_secret_part_of_a_file_is_a_value),
        cmocka_unit_test(a_list_of_paths_names_key_files_and_is_no_value),
        cmocka_unit_test(a_number_that_holds_a_value_becomes_a_string),
        cmocka_unit_test(taint_that_would_take_too_long_to_follow_withholds_all),
        cmocka_unit_test(a_file_that_is_written_outside_calls_is_unread_for_the_next_worker_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
