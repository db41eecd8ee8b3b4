#include "cli/forensics.h"

#include <poll.h>
#include <signal.h>

#include "cli/table.h"
#include "http/exchange.h"
#include "http/routes.h"
#include "query/exception.h"
#include "query/learn.h"
#include "query/sql.h"
#include "query/story.h"
#include "store/export.h"
#include "store/lookup.h"

#define USUAL_TABLE_ROWS 100
#define FOLLOW_INTERVAL_MS 200
#define AUDIT_FIGURES "would=action sandboxes calls alerts last=last_ns example=output"
#define CONSOLE_ADDRESS "127.0.0.1:8077"

int open_store(struct invocation *invocation, sqlite3 **ret)
{
    const char *path = invocation->config->db;
    int r = store_file_inspect(path, invocation->error);
    if (r == -ENOENT)
        error_format(invocation->error, "%s: there is no store here; name one with --db", path);
    TRY(r);
    TRY(database_open_reader(path, ret, invocation->error));
    /* Scans are a quarter faster for it. The daemon goes without, since a disk error would be a SIGBUS. */
    return database_run(*ret, "PRAGMA mmap_size = 2147418112", invocation->error);
}

int open_filter(struct invocation *invocation, sqlite3 *db, struct filter *ret)
{
    const struct config *config = invocation->config;
    struct rulebook *rulebook = invocation->rulebook;
    if (config->labels.count > 1)
        return usage_error(invocation, "give one --label");
    if (config->where && !rulebook->rules)
        TRY(ruleset_load_without_policies(config, &rulebook->files, &rulebook->rules, invocation->error));
    TRY(filter_init(
        ret, db,
        &(struct filter_text){.sandbox = config->sandbox,
                              .where = config->where,
                              .since = config->since,
                              .until = config->until,
                              .picks = {.call = config->call,
                                        .rule = config->rule,
                                        .priority = config->priority,
                                        .policy = config->policy,
                                        .outcome = config->outcome,
                                        .label = config->labels.count ? config->labels.items[0] : NULL}},
        rulebook->rules, invocation->error));
    if (ret->caveat.len)
        log_info("%s", buf_text(&ret->caveat));
    ret->limit = MAX(config->limit, 0);
    return 0;
}

/* False once nobody is reading. */
static bool wait_for_more(void)
{
    return poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = 0, .revents = 0}, 1, FOLLOW_INTERVAL_MS) <= 0;
}

static int show_list(struct invocation *invocation, enum list list, const char *for_people)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    CLEANUP(filter_done) struct filter filter = {0};
    CLEANUP(table_done) struct table table = {0};
    struct row_sink sink = {.row = table_add, .pause = table_pause, .context = &table};
    int64_t cursor = 0;
    TRY(table_init(&table, invocation, for_people, list_columns[list]));
    TRY(open_store(invocation, &db));
    TRY(open_filter(invocation, db, &filter));
    bool shortened = invocation->config->limit < 0 && table.format == FORMAT_TABLE;
    filter.limit = shortened ? USUAL_TABLE_ROWS : filter.limit;
    table.json_part = list == LIST_ALERTS ? "alert" : NULL;
    do {
        if (invocation->config->follow && database_is_frozen(db)) {
            sqlite3_close_v2(STEAL(db));
            TRY(open_store(invocation, &db));
            filter.db = db;
        }
        TRY(list_rows(&filter, list, &cursor, &sink, invocation->error));
        TRY(table_flush(&table));
        filter.limit = 0;
    } while (invocation->config->follow && wait_for_more());
    if (shortened && table.rows >= USUAL_TABLE_ROWS)
        log_info("these are the newest %d; --limit 0 shows all", USUAL_TABLE_ROWS);
    return 0;
}

int command_sandboxes(struct invocation *invocation)
{
    return show_list(
        invocation, LIST_SANDBOXES,
        "key=sandbox id verified started=started_ns ended=ended_ns received alerts gaps pod image");
}

int command_events(struct invocation *invocation)
{
    return show_list(invocation, LIST_EVENTS, "event time=time_ns sandbox=id pid exe type detail");
}

int command_alerts(struct invocation *invocation)
{
    return show_list(invocation, LIST_ALERTS,
                     "time=time_ns uuid sandbox=id priority rule action status=action_status count output");
}

int command_calls(struct invocation *invocation)
{
    return show_list(invocation, LIST_CALLS,
                     "started=started_ns sandbox=id call outcome why exit=exit_status command");
}

int command_audit(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    CLEANUP(filter_done) struct filter filter = {0};
    CLEANUP(table_done) struct table table = {0};
    JSON_AUTO json_t *groups = NULL;
    const char *by = arguments_have(invocation->arguments, "by") ? invocation->config->by : NULL;
    TRY(table_init(&table, invocation,
                   str_starts(str_of(by), STR("label:")) ? "label rule policy " AUDIT_FIGURES
                                                         : "rule policy " AUDIT_FIGURES,
                   AUDIT_COLUMNS));
    TRY(open_store(invocation, &db));
    TRY(open_filter(invocation, db, &filter));
    filter.picks.by = by;
    TRY(rows_audit(db, &filter.range, &filter.picks, &groups, invocation->error));
    for (size_t i = 0; i < json_array_size(groups); i++)
        TRY(table_add(&table, json_array_get(groups, i)));
    if (!json_array_size(groups))
        log_info("audit mode has held back no action, and would have withheld nothing");
    return table_flush(&table);
}

int command_rules_except(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    CLEANUP(buf_done) struct buf out = {0};
    TRY(open_store(invocation, &db));
    TRY(exception_write(db, invocation->rulebook->rules, true, invocation->operands.items[0], &out,
                        invocation->error));
    return print(&out, invocation->error);
}

/* With no name, it is the sandbox of --call. */
static int find_sandbox(struct invocation *invocation, sqlite3 *db, const char *name, int64_t *ret_key)
{
    size_t count;
    if (!name && !invocation->config->call)
        return usage_error(invocation, "usage: give a sandbox's id, or --call ID");
    TRY(name ? sandbox_resolve(db, name, ret_key, &count, invocation->error)
             : call_resolve(db, invocation->config->call, ret_key, &count, invocation->error));
    if (count > 1)
        log_info("%zu sandboxes have that name, and this is the newest; choose another by @KEY from "
                 "`sandwatch sandboxes`",
                 count);
    return 0;
}

/* The operand may be an alert's uuid, whose row is then in `*ret_alerts` and holds the subject's texts. */
static int open_subject(struct invocation *invocation, sqlite3 **ret_db, json_t **ret_alerts,
                        struct story_subject *ret)
{
    const char *name = invocation->operands.count ? invocation->operands.items[0] : NULL;
    *ret = (struct story_subject){.call = invocation->config->call};
    if (name || ret->call)
        TRY(open_store(invocation, ret_db));
    int r = find_sandbox(invocation, *ret_db, name, &ret->sandbox);
    if (r != -ENOENT || !name)
        return r;
    TRY(lookup_alerts_named(*ret_db, name, ret_alerts, invocation->error));
    const json_t *alert = json_array_get(*ret_alerts, 0);
    if (json_array_size(*ret_alerts) != 1 || !json_int_at(alert, "sandbox"))
        return r;
    *ret = (struct story_subject){.sandbox = json_int_at(alert, "sandbox"),
                                  .call = ret->call ? ret->call : json_str_at(alert, "call").ptr,
                                  .alert = json_str_at(alert, "uuid").ptr};
    return 0;
}

int command_tree(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    JSON_AUTO json_t *processes = NULL, *alerts = NULL;
    CLEANUP(table_done) struct table table = {0};
    struct story_subject subject;
    TRY(table_init(&table, invocation,
                   "depth pid ppid container_id exe cmdline uid started_ns ended_ns exit_status call command",
                   NULL));
    TRY(open_subject(invocation, &db, &alerts, &subject));
    int is_cut = story_processes(db, subject.sandbox, subject.call, &processes, invocation->error);
    TRY(is_cut);
    if (is_cut)
        log_warning("of the later processes, only those that raised an alert are shown; the view `processes` "
                    "has all");
    if (table.format == FORMAT_TABLE) {
        report_add_tree(&table.out, processes);
        return print(&table.out, invocation->error);
    }
    for (size_t i = 0; i < json_array_size(processes); i++)
        TRY(table_add(&table, json_array_get(processes, i)));
    return table_flush(&table);
}

int command_report(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    JSON_AUTO json_t *story = NULL, *alerts = NULL;
    CLEANUP(buf_done) struct buf out = {0};
    enum format format;
    struct story_subject subject;
    TRY(read_format(invocation, FORMAT_HTML, &format));
    TRY(open_subject(invocation, &db, &alerts, &subject));
    TRY(story_load(db, subject, NULL, &story, invocation->error));
    if (format == FORMAT_JSON)
        return print_json(story, invocation->error);
    (format == FORMAT_HTML ? report_add_html : report_add_text)(&out, story);
    return print(&out, invocation->error);
}

int command_export(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    CLEANUP(buf_done) struct buf keys = {0};
    CLEANUP(map_done) struct map seen = {0};
    const struct strings *operands = &invocation->operands;
    size_t named = operands->count - 1;
    if (named || invocation->config->call)
        TRY(open_store(invocation, &db));
    for (size_t i = 0; i < MAX(named, 1); i++) {
        int64_t key;
        TRY(find_sandbox(invocation, db, named ? operands->items[i] : NULL, &key));
        if (!map_get(&seen, (uint64_t)key))
            BUF_PUSH(&keys, key);
        if (keys.failed || map_put_number(&seen, (uint64_t)key, 1) < 0)
            return error_errno(invocation->error, ENOMEM, "export");
    }
    struct export export = {.sandboxes = BUF_ITEMS(&keys, int64_t),
                            .count = BUF_COUNT(&keys, int64_t),
                            .call = invocation->config->call};
    return export_to_file(db, &export, operands->items[named], invocation->error);
}

struct sql_output {
    struct table table;
    int64_t limit;
};

static int stream_row(void *context, json_t *row)
{
    struct sql_output *output = context;
    if (output->limit > 0 && (int64_t)output->table.rows == output->limit)
        return -ECANCELED;
    TRY(table_add(&output->table, row));
    return table_pause(&output->table);
}

static void sql_output_done(struct sql_output *output)
{
    table_done(&output->table);
}

int command_sql(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    CLEANUP(sql_output_done) struct sql_output output = {.limit = invocation->config->limit};
    struct table *table = &output.table;
    const struct strings *operands = &invocation->operands;
    TRY(table_init(table, invocation, "query=name parameter description", NULL));
    if (!operands->count) {
        JSON_AUTO json_t *saved = sql_saved_queries();
        for (size_t i = 0; i < json_array_size(saved); i++)
            TRY(table_add(table, json_array_get(saved, i)));
        return table_flush(table);
    }
    TRY(open_store(invocation, &db));
    json_decref(STEAL(table->columns));
    table->plain_names = true;
    int r = sql_run(db, operands->items[0], &(struct strings){operands->items + 1, operands->count - 1},
                    &table->columns, &(struct row_sink){.row = stream_row, .context = &output},
                    invocation->error);
    return r < 0 && r != -ECANCELED ? r : table_flush(table);
}

int command_learn(struct invocation *invocation)
{
    const struct config *config = invocation->config;
    const char *extend = config->extend;
    DATABASE_AUTO sqlite3 *db = NULL;
    CLEANUP(filter_done) struct filter filter = {0};
    CLEANUP(profiles_done) struct profiles existing = {0};
    CLEANUP(buf_done) struct buf out = {0};
    TRY(profiles_load(&existing, &(struct strings){&extend, extend != NULL}, &invocation->rulebook->files,
                      invocation->error));
    TRY(open_store(invocation, &db));
    TRY(open_filter(invocation, db, &filter));
    TRY(learn(&filter,
              &(struct learning){.by = config->by,
                                 .include_suspect = config->include_suspect,
                                 .existing = &existing,
                                 .only = &config->only},
              &out, invocation->error));
    return print(&out, invocation->error);
}

int command_console(struct invocation *invocation)
{
    const struct config *config = invocation->config;
    DATABASE_AUTO sqlite3 *db = NULL;
    CLEANUP(buf_done) struct buf link = {0};
    struct http_server *server = NULL;
    char generated[TOKEN_SIZE];
    const char *token = generated;
    sigset_t endings;
    TRY(open_store(invocation, &db));
    exchange_use_rules(invocation->arguments, -1);
    token_generate(generated);
    if (config->token_file)
        TRY(token_read(&invocation->rulebook->files, config->token_file, &token, invocation->error));
    /* The config file's address is the daemon's, and in use. */
    int fd = tcp_listen(arguments_have(invocation->arguments, "listen") ? config->listen : CONSOLE_ADDRESS,
                        invocation->error),
        number;
    TRY(fd);
    buf_printf(&link, "http://%s/%s%s\n", tcp_address(fd).text,
               config->token_file ? "" : "?token=", config->token_file ? "" : token);
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    struct http_options options = {.fd = fd, .routes = console_routes, .db = config->db, .token = token};
    TRY(http_start(&options, &server, invocation->error));
    int r = print(&link, invocation->error);
    if (r == 0)
        sigwait(&endings, &number);
    http_stop(server);
    return r;
}
