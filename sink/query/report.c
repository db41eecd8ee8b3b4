/* A story as text or HTML. Both are made of the same lines, each of which is escaped as it is written. */
#include "base/assets.h"
#include "base/text.h"
#include "base/units.h"
#include "query/story.h"

#define FILES_SHOWN 60
#define CONNECTIONS_SHOWN 40
#define PROCESSES_SHOWN 300
#define INDENT_LIMIT 40
#define COMMAND_SHOWN 200

#define TEXT(object, path) STR_ARG(json_str_at((object), (path)))

enum style { TITLE, HEADING, PLAIN, ALARM, FAINT };

struct page {
    struct buf *out;
    bool html;
    struct buf line;
};

static void end_line(struct page *page, enum style style)
{
    static const char *const tags[][2] = {{"<h1>", "</h1>"},
                                          {"<h2>", "</h2>"},
                                          {"<p>", "</p>"},
                                          {"<p class=alarm>", "</p>"},
                                          {"<p class=faint>", "</p>"}};
    while (str_ends(buf_str(&page->line), STR(" ")))
        buf_truncate(&page->line, page->line.len - 1);
    if (page->html)
        buf_puts(page->out, tags[style][0]);
    else if (style == HEADING)
        buf_add_char(page->out, '\n');
    (page->html ? text_add_html : text_add_printable)(page->out, buf_str(&page->line));
    buf_printf(page->out, "%s\n", page->html ? tags[style][1] : "");
    buf_done(&page->line);
}

#define LINE(page, style, ...) (buf_printf(&(page)->line, __VA_ARGS__), end_line((page), (style)))

static struct formatted clock_at(const json_t *object, const char *path)
{
    return time_local(json_int_at(object, path), "%T", 3);
}

static void add_summary(struct page *page, const json_t *story)
{
    const json_t *sandbox = json_at(story, "sandbox"), *container;
    int64_t started = json_int_at(sandbox, "started_ns"), ended = json_int_at(sandbox, "ended_ns");
    size_t gaps = json_array_size(json_at(story, "gaps")), i;
    LINE(page, TITLE, "Sandbox %.*s (@%" PRId64 ")", TEXT(sandbox, "id"), json_int_at(sandbox, "sandbox"));
    LINE(page, PLAIN, "  Identity   %s",
         json_int_at(sandbox, "verified") ? "verified by runsc's state"
                                          : "not verified: the id is the sandbox's own claim");
    if (json_str_at(sandbox, "pod").ptr)
        LINE(page, PLAIN, "  Pod        %.*s/%.*s", TEXT(sandbox, "namespace"), TEXT(sandbox, "pod"));
    if (json_str_at(sandbox, "policy").ptr)
        LINE(page, PLAIN, "  Policy     %.*s, which matches %.*s", TEXT(sandbox, "policy"),
             TEXT(sandbox, "policy_match"));
    json_array_foreach (json_at(story, "containers"), i, container)
        LINE(page, PLAIN, "  Container  %.*s  %.*s  %.*s", TEXT(container, "container_id"),
             TEXT(container, "name"), TEXT(container, "image"));
    LINE(page, PLAIN, "  Started    %s, and %s%s", time_local(started, "%F %T %Z", 0).text,
         ended ? "ran for " : "is still running", ended ? duration_format(ended - started).text : "");
    if (json_int_at(story, "offender.kills") > 1)
        LINE(page, ALARM,
             "  Repeats    its engine starts it again: it has been killed %" PRId64 " times since %s",
             json_int_at(story, "offender.kills"),
             time_local(json_int_at(story, "offender.first_ns"), "%F %T %Z", 0).text);
    if (json_at(story, "call"))
        LINE(page, PLAIN, "  Call       %.*s, to which all below but gaps and lead-ups is limited",
             TEXT(story, "call"));
    LINE(page, gaps ? ALARM : PLAIN, "  Record     %" PRId64 " trace points, %" PRId64 " alert%s, %s",
         json_int_at(sandbox, "received"), json_int_at(sandbox, "alerts"),
         json_int_at(sandbox, "alerts") == 1 ? "" : "s", gaps ? "INCOMPLETE: see the gaps below" : "no gaps");
}

static void add_response(struct page *page, const json_t *action)
{
    if (str_is(json_str_at(action, "type"), "alert"))
        return;
    buf_printf(&page->line, "    Response: %.*s, %.*s", TEXT(action, "type"), TEXT(action, "status"));
    if (json_at(action, "method"))
        buf_printf(&page->line, " by %.*s after %.1f ms", TEXT(action, "method"),
                   json_number_value(json_at(action, "delay_ms")));
    if (json_at(action, "detail"))
        buf_printf(&page->line, " (%.*s)", TEXT(action, "detail"));
    end_line(page, ALARM);
}

static void add_alert(struct page *page, const json_t *alert)
{
    const json_t *ancestry = json_at(alert, "alert.ancestry"), *item;
    struct str message = json_str_at(alert, "output"), word;
    size_t i;
    str_split(&message, ' ', &word); /* the time and priority are shown already */
    str_split(&message, ' ', &word);
    buf_printf(&page->line, "  %s  %.*s  %.*s", clock_at(alert, "time_ns").text, TEXT(alert, "priority"),
               TEXT(alert, "rule"));
    if (json_str_at(alert, "call").ptr)
        buf_printf(&page->line, "  in call %.*s", TEXT(alert, "call"));
    if (json_int_at(alert, "count") > 1)
        buf_printf(&page->line, "  (%" PRId64 " times)", json_int_at(alert, "count"));
    end_line(page, ALARM);
    LINE(page, PLAIN, "    %.*s", STR_ARG(message));
    add_response(page, json_at(alert, "alert.action"));
    json_array_foreach (ancestry, i, item)
        LINE(page, PLAIN, "    %-9s %" PRId64 " %.*s", i ? "  from" : "Process:", json_int_at(item, "pid"),
             STR_ARG(json_str_at(item, "cmdline").ptr ? str_head(json_str_at(item, "cmdline"), COMMAND_SHOWN)
                                                      : STR("(unknown)")));
    json_array_foreach (json_at(alert, "lead_up"), i, item)
        LINE(page, FAINT, "    %-9s %s %5" PRId64 " %-9.*s %.*s",
             i ? "" : "Lead-up:", clock_at(item, "time_ns").text, json_int_at(item, "pid"),
             TEXT(item, "type"), STR_ARG(str_head(json_str_at(item, "detail"), COMMAND_SHOWN)));
}

static void add_process(struct page *page, const json_t *process)
{
    struct str cmdline = json_str_at(process, "cmdline");
    const json_t *item;
    size_t i;
    buf_printf(&page->line, "%" PRId64 " ", json_int_at(process, "pid"));
    json_array_foreach (json_at(process, "earlier"), i, item)
        buf_printf(&page->line, "%.*s  =>  ", STR_ARG(str_head(json_str(item), COMMAND_SHOWN)));
    buf_add(&page->line, cmdline.ptr ? str_head(cmdline, COMMAND_SHOWN) : STR("(unknown)"));
    if (cmdline.len > COMMAND_SHOWN)
        buf_puts(&page->line, "...");
    else if (json_is_true(json_at(process, "forked")))
        buf_puts(&page->line, " (fork)");
    if (json_str_at(process, "call").ptr && !json_int_at(process, "ppid"))
        buf_printf(&page->line, "  [call %.*s]", TEXT(process, "call"));
    if (json_str_at(process, "stdio_socket").ptr)
        buf_printf(&page->line, "  [stdio %.*s]", TEXT(process, "stdio_socket"));
    if (json_is_integer(json_at(process, "exit_status")))
        buf_printf(&page->line, "  [exit %" PRId64 "]", json_int_at(process, "exit_status"));
    json_array_foreach (json_at(process, "alerts"), i, item) {
        buf_printf(&page->line, "  !! %.*s", TEXT(item, "rule"));
        if (!str_is(json_str_at(item, "action"), "alert"))
            buf_printf(&page->line, " (%.*s: %.*s)", TEXT(item, "action"), TEXT(item, "status"));
    }
    end_line(page, json_array_size(json_at(process, "alerts")) ? ALARM : PLAIN);
}

static void add_tree(struct page *page, const json_t *processes, const char *margin, size_t most)
{
    bool continues[INDENT_LIMIT + 1] = {0};
    const json_t *process;
    size_t i, hidden = 0;
    json_array_foreach (processes, i, process) {
        int64_t depth = MIN(json_int_at(process, "depth"), INDENT_LIMIT);
        continues[depth] = !json_is_true(json_at(process, "last"));
        if (i >= most && !json_array_size(json_at(process, "alerts"))) {
            hidden++;
            continue;
        }
        buf_puts(&page->line, margin);
        for (int64_t level = 1; level < depth; level++)
            buf_puts(&page->line, continues[level] ? "│  " : "   ");
        if (depth)
            buf_puts(&page->line, continues[depth] ? "├─ " : "└─ ");
        add_process(page, process);
    }
    if (hidden)
        LINE(page, FAINT, "  and %zu more; see `sandwatch tree`", hidden);
}

static void add_calls(struct page *page, const json_t *calls)
{
    const json_t *call;
    size_t i;
    if (json_array_size(calls))
        LINE(page, HEADING, "Latest calls");
    json_array_foreach (calls, i, call) {
        buf_printf(&page->line, "  %s  %.*s  %-10.*s %.*s", clock_at(call, "started_ns").text,
                   TEXT(call, "call"), TEXT(call, "verdict"),
                   STR_ARG(str_head(json_str_at(call, "cmdline"), COMMAND_SHOWN)));
        if (json_is_integer(json_at(call, "exit_status")))
            buf_printf(&page->line, "  [exit %" PRId64 "]", json_int_at(call, "exit_status"));
        end_line(page, str_is(json_str_at(call, "verdict"), "clean") ? PLAIN : ALARM);
    }
}

static void add_connections(struct page *page, const json_t *connections)
{
    const json_t *connection;
    size_t i;
    LINE(page, HEADING, "Connections%s", json_array_size(connections) ? "" : ": none");
    json_array_foreach (connections, i, connection) {
        if (i == CONNECTIONS_SHOWN && !page->html) {
            LINE(page, FAINT, "  and %zu more", json_array_size(connections) - i);
            break;
        }
        buf_printf(&page->line, "  %s  %-7.*s %.*s", clock_at(connection, "time_ns").text,
                   TEXT(connection, "direction"), TEXT(connection, "address"));
        if (json_is_integer(json_at(connection, "port")))
            buf_printf(&page->line, ":%" PRId64, json_int_at(connection, "port"));
        LINE(page, PLAIN, "  x%" PRId64 "  %.*s  by %.*s", json_int_at(connection, "count"),
             TEXT(connection, "result"), TEXT(connection, "exe"));
    }
}

static void add_files(struct page *page, const json_t *files, bool written)
{
    const json_t *file;
    size_t i, shown = 0, routine = 0, hidden = 0;
    LINE(page, HEADING, "Files %s", written ? "written" : "read");
    json_array_foreach (files, i, file) {
        int64_t bytes = json_int_at(file, written ? "bytes_written" : "bytes_read");
        if (!bytes && !json_int_at(file, written ? "writes" : "reads"))
            continue;
        if (!written && json_is_true(json_at(file, "routine")))
            routine++;
        else if (shown++ >= FILES_SHOWN && !page->html)
            hidden++;
        else
            LINE(page, PLAIN, "  %7s  %.*s  by %.*s", size_format(bytes).text, TEXT(file, "path"),
                 TEXT(file, "exe"));
    }
    if (routine || hidden)
        LINE(page, FAINT, "  and %zu more, of which %zu are libraries and the like", routine + hidden,
             routine);
    else if (!shown)
        LINE(page, FAINT, "  none");
}

static void add_story(struct page *page, const json_t *story)
{
    const json_t *alerts = json_at(story, "alerts"), *item;
    size_t i;
    add_summary(page, story);
    LINE(page, HEADING, "Alerts%s", json_array_size(alerts) ? "" : ": none");
    json_array_foreach (alerts, i, item)
        add_alert(page, item);
    if (!json_at(story, "call") && json_int_at(story, "sandbox.alerts") > (int64_t)json_array_size(alerts))
        LINE(page, FAINT, "  and more; see `sandwatch alerts`");
    add_calls(page, json_at(story, "calls"));
    LINE(page, HEADING, "Processes");
    add_tree(page, json_at(story, "processes"), "  ", page->html ? SIZE_MAX : PROCESSES_SHOWN);
    add_connections(page, json_at(story, "connections"));
    add_files(page, json_at(story, "files"), true);
    add_files(page, json_at(story, "files"), false);
    if (json_int_at(story, "omitted"))
        LINE(page, FAINT,
             "  %" PRId64
             " more events concern files or connections that are not listed; see `sandwatch events`",
             json_int_at(story, "omitted"));
    LINE(page, HEADING, "Gaps%s", json_array_size(json_at(story, "gaps")) ? "" : ": none");
    json_array_foreach (json_at(story, "gaps"), i, item) {
        buf_printf(&page->line, "  %s to %s  %.*s", clock_at(item, "from_ns").text,
                   clock_at(item, "to_ns").text, TEXT(item, "cause"));
        if (json_int_at(item, "lost"))
            buf_printf(&page->line, ", %" PRId64 " lost", json_int_at(item, "lost"));
        end_line(page, ALARM);
    }
}

void report_add_tree(struct buf *out, const json_t *processes)
{
    add_tree(&(struct page){.out = out}, processes, "", SIZE_MAX);
}

void report_add_text(struct buf *out, const json_t *story)
{
    add_story(&(struct page){.out = out}, story);
}

void report_add_html(struct buf *out, const json_t *story)
{
    buf_puts(out, "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
                  "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
                  "'unsafe-inline'\">\n<title>sandwatch report: ");
    text_add_html(out, json_str_at(story, "sandbox.id"));
    buf_printf(out, "</title>\n<style>\n%s</style>\n", asset_find("dashboards/report.css").ptr);
    add_story(&(struct page){.out = out, .html = true}, story);
    buf_puts(out, "</html>\n");
}
