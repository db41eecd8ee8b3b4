/* The commands that show and correct baselines. */
#include "store/baselines.h"

#include "cli/forensics.h"
#include "cli/table.h"
#include "link/question.h"

int command_baselines(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    CLEANUP(table_done) struct table table = {0};
    JSON_AUTO json_t *rows = NULL;
    const char *name = invocation->operands.count ? invocation->operands.items[0] : NULL;
    TRY(table_init(&table, invocation,
                   name ? "standing kind name sandboxes of=out_of"
                        : "baseline state sandboxes calls flagged used=used_ns",
                   name ? BEHAVIOUR_COLUMNS : BASELINE_COLUMNS));
    TRY(open_store(invocation, &db));
    TRY(name ? baselines_list_behaviours(db, name, &rows, invocation->error)
             : baselines_list(db, &rows, invocation->error));
    for (size_t i = 0; i < json_array_size(rows); i++)
        TRY(table_add(&table, json_array_get(rows, i)));
    if (!name && !json_array_size(rows))
        log_info("there is no baseline yet; one begins with the first sandbox that has an image");
    return table_flush(&table);
}

/* Takes the request. */
static int ask_for_change(struct invocation *invocation, json_t *request)
{
    CLEANUP(question_done) struct question question = {.request = request};
    CLEANUP(buf_done) struct buf out = {0};
    TRY(question_ask(invocation->config, &question, invocation->error));
    if (json_at(question.answer, "failure"))
        return error_set(invocation->error, "%s", json_str_at(question.answer, "failure").ptr);
    text_add_printable(&out, json_str_at(question.answer, "done"));
    buf_add_char(&out, '\n');
    return print(&out, invocation->error);
}

int command_baselines_accept(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    json_t *request = NULL;
    TRY(open_store(invocation, &db));
    TRY(baselines_find_finding(db, invocation->operands.items[0], &request, invocation->error));
    json_put(request, "ask", json_string("accept"));
    return ask_for_change(invocation, request);
}

int command_baselines_reset(struct invocation *invocation)
{
    DATABASE_AUTO sqlite3 *db = NULL;
    JSON_AUTO json_t *name = NULL;
    TRY(open_store(invocation, &db));
    TRY(baselines_resolve(db, invocation->operands.items[0], &name, invocation->error));
    struct str rest = json_str(name), repository;
    str_split(&rest, '@', &repository);
    if (!str_is(json_str(name), invocation->operands.items[0]) &&
        !str_is(repository, invocation->operands.items[0]))
        return error_set(invocation->error, "give the whole name, such as %s", json_string_value(name));
    return ask_for_change(invocation, json_pack("{ss,sO}", "ask", "reset", "name", name));
}
