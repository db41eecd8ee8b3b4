#include "query/sql_functions.h"

#include "base/glob.h"
#include "base/ip.h"
#include "store/read_index.h"
#include "track/command_line.h"

static struct str text_of(sqlite3_value *value)
{
    const char *bytes = sqlite3_value_blob(value); /* as text, it would be copied to gain a NUL */
    if (!bytes)
        return sqlite3_value_type(value) == SQLITE_NULL ? STR_NONE : STR("");
    return (struct str){bytes, (size_t)sqlite3_value_bytes(value)};
}

static bool fits(struct str pattern, struct str text)
{
    return str_equal(pattern, text) || glob_match(pattern, text, false);
}

static void path_fits(sqlite3_context *call, int count, sqlite3_value **values)
{
    struct str path = text_of(values[0]), typed = text_of(values[1]), pattern = str_trim(typed), part;
    pattern = str_skip(pattern, str_starts(pattern, STR("./")) || str_starts(pattern, STR("~/")) ? 2 : 0);
    bool found = path.len && (str_equal(path, typed) || fits(pattern, path));
    while (!found && pattern.len && !path_is_absolute(pattern) && str_split(&path, '/', &part))
        found = fits(pattern, path);
    sqlite3_result_int(call, found);
}

static struct row_span span_of_reads(sqlite3_value **values)
{
    enum { INDEX, LOWEST, HIGHEST };
    return read_index_search(text_of(values[INDEX]), (uint32_t)sqlite3_value_int64(values[LOWEST]),
                             (uint32_t)sqlite3_value_int64(values[HIGHEST]));
}

static void first_read(sqlite3_context *call, int count, sqlite3_value **values)
{
    sqlite3_result_int64(call, span_of_reads(values).first);
}

static void last_read(sqlite3_context *call, int count, sqlite3_value **values)
{
    sqlite3_result_int64(call, span_of_reads(values).last);
}

/* Yields 0 if there is no port. */
static struct str host_in(struct str typed, int64_t *ret_port)
{
    struct str rest = str_trim(typed), host = rest;
    const char *scheme_end = rest.len ? memmem(rest.ptr, rest.len, "://", 3) : NULL;
    if (scheme_end) {
        rest = str_skip(rest, (size_t)(scheme_end - rest.ptr) + 3);
        str_split(&rest, '/', &host);
    }
    const char *colon = host.len ? memrchr(host.ptr, ':', host.len) : NULL;
    struct str before = str_head(host, colon ? (size_t)(colon - host.ptr) : 0);
    bool may_have_port = colon && (str_ends(before, STR("]")) || !str_contains(before, STR(":")));
    if (may_have_port && str_to_int(str_skip(host, before.len + 1), ret_port) == 0)
        host = before;
    if (str_starts(host, STR("[")) && str_ends(host, STR("]")))
        host = str_skip(str_head(host, host.len - 1), 1);
    return str_head(host, host.len - str_ends(host, STR(".")));
}

static void peer_fits(sqlite3_context *call, int count, sqlite3_value **values)
{
    enum { ADDRESS, HOSTS, PORT, TYPED };
    struct str address = text_of(values[ADDRESS]), names = text_of(values[HOSTS]), name;
    struct ip network, ip;
    int64_t port = 0;
    struct str wanted = host_in(text_of(values[TYPED]), &port);
    bool is_address = ip_parse(wanted, &network) == 0;
    bool is_that_peer = is_address ? ip_parse(address, &ip) == 0 && ip_within(&ip, &network)
                                   : glob_match(wanted, address, true);
    while (!is_address && !is_that_peer && str_split(&names, ' ', &name))
        is_that_peer = glob_match(wanted, name, true);
    sqlite3_result_int(call, is_that_peer && (!port || sqlite3_value_type(values[PORT]) == SQLITE_NULL ||
                                              sqlite3_value_int64(values[PORT]) == port));
}

static void find_script(sqlite3_context *call, int count, sqlite3_value **values)
{
    enum { NAME, ARGS, CWD };
    const struct reserved *reserved = sqlite3_user_data(call);
    CLEANUP(buf_done) struct buf list = {0};
    struct program program = {.name = text_of(values[NAME])};
    char room[PATH_LIMIT];
    if (!reserved_fits(reserved, RESERVED_SHELLS, program.name) &&
        !reserved_fits(reserved, RESERVED_INTERPRETERS, program.name))
        return;
    for (struct str rest = text_of(values[ARGS]), word; str_split(&rest, ' ', &word);) {
        buf_add(&list, word);
        buf_add_char(&list, '\0');
    }
    program.arg_list = buf_str(&list);
    struct str script =
        script_of(reserved, &(struct process){.program = &program, .cwd = text_of(values[CWD])}, room);
    if (path_is_absolute(script))
        sqlite3_result_text(call, script.ptr, (int)script.len, SQLITE_TRANSIENT);
}

static void either_type(sqlite3_context *call, int count, sqlite3_value **values)
{
    CLEANUP(buf_done) struct buf text = {0};
    JSON_AUTO json_t *both = json_pack("[o]", json_text(text_of(values[0])));
    if (sqlite3_value_type(values[0]) == SQLITE_INTEGER)
        json_array_append_new(both, json_integer(sqlite3_value_int64(values[0])));
    json_add(&text, both);
    sqlite3_result_text(call, buf_text(&text), (int)text.len, SQLITE_TRANSIENT);
}

void sql_functions_define(sqlite3 *db, const struct reserved *reserved)
{
    static const struct {
        const char *name;
        int count;
        void (*run)(sqlite3_context *call, int count, sqlite3_value **values);
    } functions[] = {
        {.name = "path_fits", .count = 2, .run = path_fits},
        {.name = "first_read", .count = 3, .run = first_read},
        {.name = "last_read", .count = 3, .run = last_read},
        {.name = "peer_fits", .count = 4, .run = peer_fits},
        {.name = "script_of", .count = 3, .run = find_script},
        {.name = "either_type", .count = 1, .run = either_type},
    };
    for (size_t i = 0; i < COUNT(functions); i++)
        sqlite3_create_function(db, functions[i].name, functions[i].count, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                (void *)reserved, functions[i].run, NULL, NULL);
}
