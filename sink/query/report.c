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

/* Letters of other scripts can look like ours, so such a name is spelled out as well. */
static void add_name(struct page *page, struct str name)
{
    CLEANUP(buf_done) struct buf spelled = {0};
    buf_add(&page->line, name);
    if (text_add_spelled(&spelled, name))
        buf_printf(&page->line, " (%s)", buf_text(&spelled));
}

static void end_with_program(struct page *page, const json_t *row)
{
    if (json_str_at(row, "exe").ptr) {
        buf_puts(&page->line, "  by ");
        add_name(page, json_str_at(row, "exe"));
    }
    end_line(page, PLAIN);
}

static void add_rest(struct page *page, const json_t *story, const char *list, size_t shown,
                     const char *command)
{
    int64_t rest = json_int_at(json_at(story, "counts"), list) - (int64_t)shown;
    if (rest > 0)
        LINE(page, FAINT, "  and %" PRId64 " more; see `sandwatch %s`", rest, command);
}

static struct formatted clock_at(const json_t *object, const char *path)
{
    return time_local(json_int_at(object, path), "%T", 3);
}

/* An object, or one as text. */
static void add_labels(struct page *page, const char *title, json_t *given)
{
    JSON_AUTO json_t *labels = json_is_string(given) ? json_parse(json_str(given)) : json_incref(given);
    const char *key;
    const json_t *value;
    if (!json_object_size(labels))
        return;
    buf_puts(&page->line, title);
    json_object_foreach (labels, key, value)
        buf_printf(&page->line, "%s=%.*s  ", key, STR_ARG(json_str(value)));
    end_line(page, PLAIN);
}

static void add_text(struct page *page, const char *heading, struct str text)
{
    if (text.ptr)
        LINE(page, HEADING, "%s", heading);
    for (struct str line; str_split(&text, '\n', &line);)
        LINE(page, PLAIN, "  %.*s", STR_ARG(line));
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
    add_labels(page, "  Labels     ", json_at(sandbox, "labels"));
    if (json_str_at(sandbox, "policy").ptr)
        LINE(page, PLAIN, "  Policy     %.*s, which matches %.*s", TEXT(sandbox, "policy"),
             TEXT(sandbox, "policy_match"));
    if (json_str_at(sandbox, "profile").ptr)
        LINE(page, PLAIN, "  Anomalies  judged by %.*s, %.*s", TEXT(sandbox, "profile_note"),
             TEXT(sandbox, "profile"));
    else if (json_str_at(sandbox, "profile_note").ptr)
        LINE(page, PLAIN, "  Anomalies  not judged: %.*s", TEXT(sandbox, "profile_note"));
    json_array_foreach (json_at(story, "containers"), i, container)
        LINE(page, PLAIN, "  Container  %.*s  %.*s  %.*s", TEXT(container, "container_id"),
             TEXT(container, "name"), TEXT(container, "image"));
    buf_printf(&page->line, "  Started    %s, and ", time_local(started, "%F %T %Z", 0).text);
    if (ended)
        LINE(page, PLAIN, "ran for %s", duration_format(ended - started).text);
    else
        LINE(page, PLAIN, "%s",
             json_is_true(json_at(sandbox, "running")) ? "is still running"
                                                       : "had not ended where this record stops");
    if (str_is(json_str_at(sandbox, "network"), network_view_names[VIEW_WITNESSED]))
        LINE(page, PLAIN, "  Sent       %s to the network",
             size_format(json_int_at(sandbox, "bytes_sent")).text);
    if (json_at(story, "unseen"))
        LINE(page, PLAIN, "  Not seen   %.*s", TEXT(story, "unseen"));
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
    LINE(page, FAINT, "    Uuid:     %.*s", TEXT(alert, "uuid"));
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
    struct str cmdline = json_str_at(process, "command");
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
        struct str command = json_str_at(call, "command");
        int64_t ended = json_int_at(call, "ended_ns");
        buf_printf(&page->line, "  %s  %.*s  %.*s%s", clock_at(call, "started_ns").text, TEXT(call, "call"),
                   STR_ARG(str_head(command, COMMAND_SHOWN)), command.len > COMMAND_SHOWN ? "..." : "");
        end_line(page, PLAIN);
        buf_printf(&page->line, "    %.*s", TEXT(call, "outcome"));
        if (json_str_at(call, "why").ptr)
            buf_printf(&page->line, ": %.*s", TEXT(call, "why"));
        if (ended)
            buf_printf(&page->line, "  [ran for %s]",
                       duration_format(ended - json_int_at(call, "started_ns")).text);
        if (json_is_integer(json_at(call, "exit_status")))
            buf_printf(&page->line, "  [exit %" PRId64 "]", json_int_at(call, "exit_status"));
        end_line(page, str_is(json_str_at(call, "verdict"), "clean") ? FAINT : ALARM);
        add_labels(page, "    ", json_at(call, "labels"));
    }
}

static void add_connection(struct page *page, const json_t *connection)
{
    buf_printf(&page->line, "  %s  %-7.*s ", clock_at(connection, "time_ns").text,
               TEXT(connection, "direction"));
    add_name(page, json_str_at(connection, "address"));
    if (json_is_integer(json_at(connection, "port")))
        buf_printf(&page->line, ":%" PRId64, json_int_at(connection, "port"));
    if (json_str_at(connection, "host").ptr)
        buf_printf(&page->line, " (%.*s)", TEXT(connection, "host"));
    if (json_at(connection, "bytes"))
        buf_printf(&page->line, "  about %s", size_format(json_int_at(connection, "bytes")).text);
    else
        buf_printf(&page->line, "  x%" PRId64 "  %.*s", json_int_at(connection, "count"),
                   TEXT(connection, "result"));
    end_with_program(page, connection);
}

static void add_lookup(struct page *page, const json_t *lookup)
{
    bool is_trusted = json_is_true(json_at(lookup, "is_trusted"));
    struct str outcome = str_or(json_str_at(lookup, "rcode"), STR("no answer"));
    buf_printf(&page->line, "  %s  %-5.*s %.*s  x%" PRId64 "  %.*s", clock_at(lookup, "time_ns").text,
               TEXT(lookup, "type"), TEXT(lookup, "name"), json_int_at(lookup, "count"),
               STR_ARG(json_str_at(lookup, "answers").len ? json_str_at(lookup, "answers") : outcome));
    if (!is_trusted)
        buf_printf(&page->line, "  at the untrusted resolver %.*s", TEXT(lookup, "resolver"));
    end_line(page, is_trusted ? PLAIN : ALARM);
}

static void add_network_rows(struct page *page, const json_t *story, const char *list,
                             void (*add)(struct page *page, const json_t *row))
{
    const json_t *rows = json_at(story, list);
    size_t shown = MIN(json_array_size(rows), page->html ? SIZE_MAX : CONNECTIONS_SHOWN);
    for (size_t i = 0; i < shown; i++)
        add(page, json_array_get(rows, i));
    add_rest(page, story, list, shown, "events");
}

static void add_file(struct page *page, const json_t *file, int64_t bytes)
{
    buf_printf(&page->line, "  %7s  ", size_format(bytes).text);
    add_name(page, json_str_at(file, "path"));
    end_with_program(page, file);
}

/* An object with a member for each text in the alerts' fields. */
static json_t *texts_in_alerts(const json_t *alerts)
{
    json_t *texts = json_object(), *value;
    const char *name;
    for (size_t i = 0; i < json_array_size(alerts); i++)
        json_object_foreach (json_at(json_array_get(alerts, i), "alert.output_fields"), name, value)
            if (json_is_string(value))
                json_object_set(texts, json_string_value(value), json_true());
    return texts;
}

/* A file that an alert names is never cut, since a cooldown may have hidden who else touched it. */
static void add_files(struct page *page, const json_t *story, bool written)
{
    JSON_AUTO json_t *named = texts_in_alerts(json_at(story, "alerts"));
    const json_t *file;
    size_t i, shown = 0, routine = 0, hidden = 0;
    LINE(page, HEADING, "Files %s", written ? "written" : "read");
    json_array_foreach (json_at(story, "files"), i, file) {
        int64_t bytes = json_int_at(file, written ? "bytes_written" : "bytes_read");
        if (!bytes && !json_int_at(file, written ? "writes" : "reads"))
            continue;
        if (!written && json_is_true(json_at(file, "routine")))
            routine++;
        else if (shown++ >= FILES_SHOWN && !page->html &&
                 !json_object_get(named, json_str_at(file, "path").ptr))
            hidden++;
        else
            add_file(page, file, bytes);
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
    add_rest(page, story, "alerts", json_array_size(alerts), "alerts");
    add_calls(page, json_at(story, "calls"));
    add_rest(page, story, "calls", json_array_size(json_at(story, "calls")), "calls");
    add_text(page, "Input", json_str_at(story, "input"));
    add_text(page, "Standard input", json_str_at(story, "stdin"));
    LINE(page, HEADING, "Processes");
    add_tree(page, json_at(story, "processes"), "  ", page->html ? SIZE_MAX : PROCESSES_SHOWN);
    if (json_is_true(json_at(story, "has_more_processes")))
        LINE(page, FAINT,
             "  and later ones that raised no alert; see the view `processes`, or one call's report");
    LINE(page, HEADING, "Connections%s", json_array_size(json_at(story, "connections")) ? "" : ": none");
    add_network_rows(page, story, "connections", add_connection);
    if (json_array_size(json_at(story, "lookups")))
        LINE(page, HEADING, "Lookups");
    add_network_rows(page, story, "lookups", add_lookup);
    add_files(page, story, true);
    add_files(page, story, false);
    if (json_int_at(story, "omitted"))
        LINE(page, FAINT,
             "  %" PRId64 " more files, connections or lookups are not listed; see `sandwatch events`",
             json_int_at(story, "omitted"));
    LINE(page, HEADING, "Gaps%s", json_array_size(json_at(story, "gaps")) ? "" : ": none");
    json_array_foreach (json_at(story, "gaps"), i, item) {
        buf_printf(&page->line, "  %s to %s  %.*s", clock_at(item, "from_ns").text,
                   clock_at(item, "to_ns").text, TEXT(item, "cause"));
        if (json_int_at(item, "lost"))
            buf_printf(&page->line, ", %" PRId64 " lost", json_int_at(item, "lost"));
        end_line(page, ALARM);
    }
    if (json_int_at(story, "sandbox.gaps") > (int64_t)i)
        LINE(page, FAINT, "  and %" PRId64 " more; see `sandwatch sql blind-spots`",
             json_int_at(story, "sandbox.gaps") - (int64_t)i);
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
