#include "query/sql.h"

#include <stdio.h>

#include "base/assets.h"
#include "query/sql_functions.h"

#define QUERIES "schema/queries/"

json_t *sql_saved_queries(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < asset_count; i++) {
        struct str name = str_of(assets[i].name), text = str_skip(asset_text(&assets[i]), strlen("-- ")),
                   parameter, description;
        /* Each starts with "-- PARAMETER: description". */
        if (str_starts(name, STR(QUERIES)) && str_split(&text, '\n', &description) &&
            str_split(&description, ':', &parameter))
            json_array_append_new(
                list,
                json_pack("{so,so,so}", "name",
                          json_text(str_skip(str_head(name, name.len - strlen(".sql")), strlen(QUERIES))),
                          "parameter", json_text(parameter), "description",
                          json_text(str_trim(description))));
    }
    return list;
}

static int authorise(void *context, int action, const char *first, const char *second, const char *database,
                     const char *view)
{
    static const char *const harmless[] = {"table_info", "table_xinfo",     "table_list",
                                           "index_list", "integrity_check", "quick_check"};
    static const char *const readable[] = {"user_version", "application_id", "page_count",
                                           "page_size",    "freelist_count", "journal_mode"};
    if (action == SQLITE_PRAGMA)
        return str_index(str_of(first), harmless, COUNT(harmless)) >= 0 ||
                       (!second && str_index(str_of(first), readable, COUNT(readable)) >= 0)
                   ? SQLITE_OK
                   : SQLITE_DENY;
    /* One hands out, and takes, a pointer; the other runs a file. */
    if (action == SQLITE_FUNCTION &&
        str_index(str_of(second), (const char *[]){"fts3_tokenizer", "load_extension"}, 2) >= 0)
        return SQLITE_DENY;
    /* SQLite announces its first use of a table-valued function such as json_each as a change of schema. */
    bool declares_function = action == SQLITE_UPDATE && str_is(str_of(first), "sqlite_master");
    return action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_FUNCTION ||
                   action == SQLITE_RECURSIVE || declares_function
               ? SQLITE_OK
               : SQLITE_DENY;
}

static int prepare(sqlite3 *db, const char *query, sqlite3_stmt **ret, struct error *error)
{
    STATEMENT_AUTO sqlite3_stmt *second = NULL;
    const char *rest;
    sqlite3_set_authorizer(db, authorise, NULL);
    int code = sqlite3_prepare_v2(db, query, -1, ret, &rest);
    if (code != SQLITE_OK && strstr(sqlite3_errmsg(db), "not authorized to use function"))
        return error_set(error, "%s", sqlite3_errmsg(db));
    if (code == SQLITE_AUTH || (*ret && !sqlite3_stmt_readonly(*ret) && !sqlite3_column_count(*ret)) ||
        (code != SQLITE_OK && strstr(sqlite3_errmsg(db), "cannot modify")))
        return error_set(error, "the store is read-only here: only SELECT is allowed");
    if (code != SQLITE_OK)
        return error_set(error, "%s", sqlite3_errmsg(db));
    if (!*ret || sqlite3_prepare_v2(db, rest, -1, &second, NULL) != SQLITE_OK || second)
        return error_set(error, "give exactly one statement");
    return 0;
}

/* A JSON object cannot hold a name twice. */
static json_t *column_names(sqlite3_stmt *statement)
{
    JSON_AUTO json_t *seen = json_object();
    json_t *names = json_array();
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        json_t *name = json_text(str_of(sqlite3_column_name(statement, i)));
        if (json_object_get(seen, json_string_value(name))) {
            JSON_AUTO json_t *plain = name;
            name = json_sprintf("%s:%d", json_string_value(plain), i + 1);
        }
        json_object_set_new(seen, json_string_value(name), json_true());
        json_array_append_new(names, name);
    }
    return names;
}

static bool is_plain_number(const char *text, int64_t *ret)
{
    struct str digits = str_trim(str_of(text));
    return digits.len && digits.ptr[0] != '+' && (digits.ptr[0] != '0' || digits.len == 1) &&
           str_to_int(digits, ret) == 0;
}

/* A quoted text, a comment, or else one character. */
static size_t token_length(const char *at)
{
    const char *end = NULL;
    if (strchr("'\"`", *at))
        end = strchr(at + 1, *at);
    else if (str_starts(str_of(at), STR("--")))
        end = strchr(at, '\n');
    else if (str_starts(str_of(at), STR("/*")) && (end = strstr(at + 2, "*/")))
        end++;
    return end ? (size_t)(end - at) + 1 : 1;
}

/* Digits may be a port or an id, and SQLite converts neither way for a computed column. So "= ?" is made to
 * take both. */
static void add_with_either_type(struct buf *out, const char *query)
{
    static const char name_characters[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
                      spaces[] = " \t\r\n";
    while (*query) {
        struct str sign = {query, strspn(query, "<>!=")};
        const char *mark = query + sign.len + (sign.len ? strspn(query + sign.len, spaces) : 0);
        bool negates = str_is(sign, "<>") || str_is(sign, "!=");
        bool is_test = (negates || str_is(sign, "=") || str_is(sign, "==")) && *mark && strchr("?:@$", *mark);
        const char *end = is_test ? mark + 1 + strspn(mark + 1, name_characters)
                                  : query + (sign.len ? sign.len : token_length(query));
        if (is_test && !strspn(end + strspn(end, spaces), "+-*/%|&<>"))
            buf_printf(out, " %s (SELECT value FROM json_each(either_type(%.*s)))", negates ? "NOT IN" : "IN",
                       (int)(end - mark), mark);
        else
            buf_add_bytes(out, query, (size_t)(end - query));
        query = end;
    }
}

static void bind_parameter(sqlite3_stmt *statement, int at, const char *text)
{
    int64_t number;
    if (is_plain_number(text, &number))
        sqlite3_bind_int64(statement, at, number);
    else
        sqlite3_bind_text(statement, at, text, -1, SQLITE_STATIC);
}

int sql_run(sqlite3 *db, const char *query, const struct strings *parameters, json_t **ret_columns,
            const struct row_sink *sink, struct error *error)
{
    CLEANUP(files_done) struct files no_files = {.sealed = true};
    CLEANUP(ruleset_freep) struct ruleset *built_in = NULL;
    CLEANUP(buf_done) struct buf rewritten = {0};
    STATEMENT_AUTO sqlite3_stmt *statement = NULL;
    char name[96];
    int more;
    snprintf(name, sizeof name, QUERIES "%s.sql", query);
    if (!asset_find(name).ptr && !query[strspn(query, "abcdefghijklmnopqrstuvwxyz-")] && strchr(query, '-'))
        return error_set(error, "there is no saved query '%s'; `sandwatch sql` lists them", query);
    TRY(ruleset_load(&(struct config){.no_default_rules = true}, &no_files, &built_in, error));
    sql_functions_define(db, &built_in->reserved);
    for (size_t i = 0; i < parameters->count && !rewritten.len; i++)
        if (is_plain_number(parameters->items[i], &(int64_t){0}))
            add_with_either_type(&rewritten, query);
    TRY(prepare(db, str_or(asset_find(name), rewritten.len ? buf_str(&rewritten) : str_of(query)).ptr,
                &statement, error));
    if ((size_t)sqlite3_bind_parameter_count(statement) != parameters->count)
        return error_set(error,
                         "the query needs a value for each of its parameters: it has %d, and was given %zu",
                         sqlite3_bind_parameter_count(statement), parameters->count);
    for (size_t i = 0; i < parameters->count; i++)
        bind_parameter(statement, (int)i + 1, parameters->items[i]);
    *ret_columns = column_names(statement);
    while ((more = statement_step(statement, error)) > 0) {
        JSON_AUTO json_t *row = json_object();
        for (size_t i = 0; i < json_array_size(*ret_columns); i++)
            json_object_set_new(row, json_string_value(json_array_get(*ret_columns, i)),
                                column_json(statement, (int)i));
        TRY(sink->row(sink->context, row));
    }
    return more;
}
