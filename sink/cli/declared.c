/* `call begin`, `call end`, `screen` and `secrets`: for a server that runs its calls by some way of its own.
 */
#include "track/declared.h"
#include "base/io.h"
#include "cli/asker.h"
#include "cli/exec_result.h"
#include "cli/table.h"
#include "link/call.h"
#include "secrets/values.h"

static int ask(const struct invocation *invocation, struct question *question)
{
    CLEANUP(asker_done) struct asker asker = {0};
    TRY(asker_init(&asker, invocation));
    return asker_ask(&asker, question, invocation->error);
}

/* "-" is stdin. */
static int read_input(const char *path, size_t limit, struct buf *out, struct error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    out->limit = limit + 1;
    int r = is_stdin ? read_all(STDIN_FILENO, out) : read_file(path, out);
    if (r == -EFBIG)
        return error_set(error, "%s is larger than the limit of %s", is_stdin ? "stdin" : path,
                         size_format((int64_t)limit).text);
    return r < 0 ? error_errno(error, r, "%s", is_stdin ? "stdin" : path) : 0;
}

int command_call_begin(struct invocation *invocation)
{
    const struct config *config = invocation->config;
    CLEANUP(buf_done) struct buf input = {0}, line = {0};
    CLEANUP(question_done) struct question question = {.part_count = 1};
    TRY(asker_make_begin(config, invocation->operands.items[0], &question.request, invocation->error));
    if (config->input)
        TRY(read_input(config->input, DECLARED_INPUT_LIMIT, &input, invocation->error));
    question.body[0] = buf_str(&input);
    TRY(ask(invocation, &question));
    buf_printf(&line, "%.*s\n", STR_ARG(json_str_at(question.answer, "call")));
    TRY(print(&line, invocation->error));
    if (!json_at(question.answer, "refusal"))
        return 0;
    log_info("%.*s", STR_ARG(json_str_at(question.answer, "reason")));
    return json_int_at(question.answer, "exit_status") == EXIT_DENIED ? EXIT_DENIED : EXIT_STOPPED;
}

static json_t *request_about_call(const char *kind, const struct config *config, bool ends)
{
    return json_pack("{ss,so,sb}", "ask", kind, "call", json_text(str_of(config->call)), "end", ends);
}

int command_call_end(struct invocation *invocation)
{
    if (!invocation->config->call)
        return usage_error(invocation, "give --call ID");
    CLEANUP(question_done)
    struct question question = {.request = request_about_call("verdict", invocation->config, true)};
    TRY(ask(invocation, &question));
    TRY(print_json(question.answer, invocation->error));
    return json_is_true(json_at(question.answer, "release_if_screened")) ? 0 : EXIT_NOT_RELEASED;
}

static int screen(struct invocation *invocation)
{
    const struct config *config = invocation->config;
    CLEANUP(buf_done) struct buf output = {0};
    CLEANUP(question_done)
    struct question question = {.request = request_about_call("screen", config, config->end),
                                .part_count = 1};
    TRY(read_input("-", (size_t)config->max_output, &output, invocation->error));
    question.body[0] = buf_str(&output);
    json_put(question.request, "json", json_boolean(config->json));
    TRY(ask(invocation, &question));
    if (!json_is_true(json_at(question.answer, "release_if_screened"))) {
        log_info("%.*s", STR_ARG(json_str_at(question.answer, "reason")));
        return EXIT_WITHHELD;
    }
    if (json_is_true(json_at(question.answer, "audit")))
        log_info(AUDIT_NOTICE);
    int r = write_all(STDOUT_FILENO, question_screened_part(&question, 0));
    return r < 0 ? error_errno(invocation->error, r, "stdout") : 0;
}

int command_screen(struct invocation *invocation)
{
    if (!invocation->config->call)
        return usage_error(invocation, "give --call ID");
    int r = screen(invocation);
    if (r >= 0 || r == -EUSERS)
        return r;
    log_info("The output is withheld, because it could not be screened: %s", invocation->error->text);
    return EXIT_WITHHELD;
}

int command_secrets_add(struct invocation *invocation)
{
    const char **operands = invocation->operands.items;
    CLEANUP(buf_done) struct buf value = {0};
    CLEANUP(question_done)
    struct question question = {.request = json_pack("{ss,so,so}", "ask", "add", "sandbox",
                                                     json_text(str_of(operands[0])), "name",
                                                     json_text(str_of(operands[1]))),
                                .part_count = 1};
    TRY(read_input("-", VALUE_SIZE_LIMIT, &value, invocation->error));
    question.body[0] = buf_str(&value);
    return ask(invocation, &question);
}

int command_secrets_list(struct invocation *invocation)
{
    CLEANUP(table_done) struct table table = {0};
    CLEANUP(question_done)
    struct question question = {.request = json_pack("{ss,so}", "ask", "list", "sandbox",
                                                     json_text(str_of(invocation->operands.items[0]))),
                                .part_count = 1,
                                .body = {STR("")}};
    TRY(table_init(&table, invocation, "name source status", NULL));
    TRY(ask(invocation, &question));
    JSON_AUTO json_t *rows = json_parse(question_screened_part(&question, 0));
    for (size_t i = 0; i < json_array_size(rows); i++)
        TRY(table_add(&table, json_array_get(rows, i)));
    return table_flush(&table);
}
